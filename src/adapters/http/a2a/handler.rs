//! The protocol's operations for one caller, whatever the binding.

use actix_web::{HttpRequest, http::StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::{
    error::{A2aError, Outcome},
    files::{self, Outputs},
    listing::{self, count},
    pushes,
    strangers::Stranger,
    streaming::Stream,
    view,
};
use crate::{
    adapters::{
        SESSION_HEADER, USER_HEADER,
        a2a::{
            APPROVAL_EXTENSION, EXTENSION_HEADERS, VERSION_HEADER, VIA_HEADER,
            model::{Event, Message, Method, Part, State, Status, Task, TaskRef, Version, code, text_of},
            read::{self, field},
        },
        http::{
            access::{self, Principal},
            problem::{Problem, STORE_IS_DOWN, UNREADABLE},
            reading::header,
            site::Shared,
        },
        wire::{self, Decision, why_unanswered},
    },
    app::{Destination, Following, TaskRecord, Tasks, Update},
    domain::{
        consent,
        file::FileRef,
        phrasebook::Phrasebook,
        report::TurnState,
        request::{Caller, Input, MOST_DECISIONS, MOST_HOPS, TurnRequest},
        text::clip,
        vocabulary::Meaning,
    },
};

const LONGEST_MESSAGE_ID: usize = 256;

pub enum Response {
    Json(Value),
    Stream(Box<Stream>),
}

pub struct A2aHandler<'a> {
    site: &'a Shared,
    tasks: Tasks,
    version: Version,
    /// The caller activated the approval extension.
    relays: bool,
    stranger: Option<Stranger>,
    http: &'a HttpRequest,
}

pub fn check_content_type(http: &HttpRequest, version: Version) -> Outcome<()> {
    if version == Version::V1 && header(http, "Content-Type").is_some_and(|kind| !kind.contains("json")) {
        return Err(A2aError::new(code::CONTENT_TYPE, "Content-Type must be application/json."));
    }
    Ok(())
}

impl<'a> A2aHandler<'a> {
    pub fn open(site: &'a Shared, http: &'a HttpRequest, version: Version, params: &Value) -> Outcome<Self> {
        let names_nobody =
            matches!(access::principal(http), Some(Principal::Trusted)) && !http.headers().contains_key(USER_HEADER);
        let stranger = (names_nobody && site.a2a_user_per_context).then(|| Stranger::of(params));
        let user = stranger.as_ref().map_or_else(|| access::user(http, None), |stranger| Ok(stranger.user()))?;
        let tasks = Tasks { engine: site.engine.clone(), user };
        if header(http, VERSION_HEADER).is_some_and(|asked| Version::parse(asked).is_none()) {
            return Err(A2aError::new(code::VERSION, "This agent speaks A2A 0.3 and 1.0."));
        }
        check_content_type(http, version)?;
        let lists = EXTENSION_HEADERS
            .iter()
            .flat_map(|name| http.headers().get_all(*name))
            .filter_map(|list| list.to_str().ok());
        let relays = lists.flat_map(|list| list.split(',')).any(|uri| uri.trim() == APPROVAL_EXTENSION);
        Ok(Self { site, tasks, version, relays, stranger, http })
    }

    pub async fn serve(mut self, method: Method, params: &Value) -> Outcome<Response> {
        let id = || read::text(params, "id").ok_or_else(|| A2aError::invalid("id must name a task."));
        Ok(match method {
            Method::Send => Response::Json(self.version.event(&self.send(params).await?)),
            Method::Stream => Response::Stream(Box::new(self.stream(params).await?)),
            Method::Get => {
                let (id, history_length) = (id()?, count(params, "historyLength")?);
                Response::Json(self.version.task(&self.view(&self.tasks.look_at(id).await?, history_length).await))
            }
            Method::Cancel => {
                Response::Json(self.version.task(&self.view(&self.tasks.cancel(id()?).await?, None).await))
            }
            Method::Subscribe => Response::Stream(Box::new(self.subscribe(id()?).await?)),
            Method::List => Response::Json(listing::list(&self.tasks, params, self.version, self.relays).await?),
            Method::SetPush | Method::GetPush | Method::ListPushes | Method::DeletePush => {
                Response::Json(pushes::serve(self.site, &self.tasks, method, params, self.version).await?)
            }
            Method::ExtendedCard => return Err(A2aError::unsupported("There is no extended card.")),
        })
    }

    /// The samples' clients expect a Message, and a stream with no Task.
    fn keeps_sample_shapes(&self) -> bool {
        self.version == Version::V0_3 && !self.site.a2a_strict
    }

    fn outputs(&self) -> Outputs {
        Outputs::new(self.site, self.http, self.tasks.user.clone())
    }

    async fn view(&self, record: &TaskRecord, history_length: Option<usize>) -> Task {
        let mut task = view::task(&record.turns, &record.last, self.relays, history_length);
        if let Some(report) = record.last.report.as_ref().filter(|report| !report.outputs.0.is_empty()) {
            task.artifacts.splice(..0, self.outputs().artifacts(&report.outputs).await);
        }
        task
    }

    async fn task(&self, id: &str, history_length: Option<usize>) -> Outcome<Task> {
        Ok(self.view(&self.tasks.read(id).await?, history_length).await)
    }

    async fn send(&mut self, params: &Value) -> Outcome<Event> {
        let settings = field(params, "configuration");
        let waits = self.version.pick(settings["blocking"] != false, *field(settings, "returnImmediately") != true);
        let history_length = count(settings, "historyLength")?;
        let (of, mut following) = self.start(params, !waits).await?;
        if waits {
            let wants_message =
                self.keeps_sample_shapes() && !self.relays && read::text(&params["message"], "taskId").is_none();
            let id = following.id.clone();
            match following.outcome().await {
                Update::Ended(report) if wants_message && report.state == TurnState::Completed => {
                    let outputs = self.outputs().artifacts(&report.outputs).await.into_iter().flat_map(|one| one.parts);
                    let parts = [Part::Text(report.response())].into_iter().chain(outputs).collect();
                    return Ok(Event::Message(Message { task: None, ..view::agent_message(&of, &id, parts) }));
                }
                Update::Ended(report) if wants_message && report.state == TurnState::Failed => {
                    return Err(
                        Problem::of_turn(StatusCode::INTERNAL_SERVER_ERROR, why_unanswered(&report), &id).into()
                    );
                }
                Update::StoreDown => {
                    return Err(Problem::of_turn(StatusCode::SERVICE_UNAVAILABLE, STORE_IS_DOWN, &id).into());
                }
                Update::Unreadable => return Err(Problem::of_turn(StatusCode::CONFLICT, UNREADABLE, &id).into()),
                _ => {}
            }
        }
        // The turn has begun, so no error from here may read as a refusal.
        let task = self.task(&of.id, history_length).await;
        task.map(Event::Task).map_err(|error| A2aError { code: code::INTERNAL, ..error })
    }

    async fn stream(&mut self, params: &Value) -> Outcome<Stream> {
        let (of, following) = self.start(params, true).await?;
        let status = |state| Status { state, message: None, at: Some(self.site.engine.now()) };
        let task = Event::Task(Task { of: of.clone(), status: status(State::Submitted), ..Task::default() });
        let working = Event::Status { of: of.clone(), status: status(State::Working) };
        let opening = if self.keeps_sample_shapes() { vec![working] } else { vec![task, working] };
        Ok(Stream {
            opening,
            following: Some(following),
            resumption: None,
            of,
            relays: self.relays,
            outputs: self.outputs(),
        })
    }

    async fn start(&mut self, params: &Value, detached: bool) -> Outcome<(TaskRef, Following)> {
        let mut message = read::message(&params["message"]);
        self.relays |= message.extensions.iter().any(|uri| uri == APPROVAL_EXTENSION);
        let push = pushes::in_message(self.site, params, self.version)?;
        let files = files::take(self.site, &self.tasks.user, &message.parts).await?;
        let said = input(&message.parts, files, self.site.engine.profile().conduct.message_chars)?;
        let mut request = TurnRequest {
            caller: if self.relays { Caller::Relay } else { Caller::PlainAgent },
            detached,
            message_id: Some(clip(&message.id, LONGEST_MESSAGE_ID).to_owned()).filter(|id| !id.is_empty()),
            via: self.via(),
            keep_approvals: [params, &params["message"]]
                .iter()
                .find_map(|of| of["metadata"]["keep_approvals"].as_bool()),
            ..access::turn_request(self.site, self.http, said)
        };
        if let Some(stranger) = &self.stranger {
            (request.task, message.context) = (stranger.new_task(), message.context.or(stranger.new_context.clone()));
        }
        let started = self.tasks.start(self.destination(message, &request.id)?, request).await?;
        if let Some(target) = push {
            // The turn has begun, so no error from here may read as a refusal.
            pushes::add(&self.tasks, &started.task, target)
                .await
                .map_err(|error| A2aError { code: code::INTERNAL, ..error })?;
        }
        Ok((TaskRef { id: started.task, context: started.session.to_string() }, started.following))
    }

    fn via(&self) -> Vec<String> {
        let trail = header(self.http, VIA_HEADER).into_iter().flat_map(|trail| trail.split(','));
        trail.take(MOST_HOPS + 1).map(|hop| clip(hop.trim(), 64).to_owned()).collect()
    }

    fn destination(&self, message: Message, request_id: &str) -> Outcome<Destination> {
        if let Some(id) = message.task {
            return Ok(Destination::Task { id, session: message.context });
        }
        let named = message.context.as_deref().or(header(self.http, SESSION_HEADER));
        let session = named.map_or_else(|| format!("a2a-{request_id}"), str::to_owned).try_into();
        let session = session.map_err(|rule| A2aError::invalid(format!("contextId {rule}.")))?;
        // The samples' clients answer a question with the context alone.
        let may_answer = self.version == Version::V0_3 && named.is_some();
        Ok(if may_answer { Destination::PausedOrNew(session) } else { Destination::New(session) })
    }

    async fn subscribe(&self, id: &str) -> Outcome<Stream> {
        let record = self.tasks.look_at(id).await?;
        let (task, last) = (self.view(&record, None).await, &record.last);
        if task.status.state.is_terminal() {
            return Err(A2aError::unsupported("The task has ended."));
        }
        let (of, status) = (task.of.clone(), task.status.clone());
        let mut stream = Stream {
            opening: vec![Event::Task(task)],
            following: None,
            resumption: None,
            outputs: self.outputs(),
            of: of.clone(),
            relays: self.relays || last.ticket.request.caller == Caller::Relay,
        };
        if last.state.is_open() {
            stream.following = self.tasks.follow(last).await?;
        } else if self.version == Version::V1 {
            stream.resumption = Some(Box::pin(self.tasks.clone().next_turn(id.to_owned(), record.turns.len())));
        } else {
            stream.opening.push(Event::Status { of, status });
        }
        Ok(stream)
    }
}

/// The user's own, and as much of the background as fits. A yes or a no must stand alone.
fn words(parts: &[Part], longest: usize) -> String {
    let (background, own): (Vec<_>, Vec<_>) =
        parts.iter().cloned().partition(|part| matches!(part, Part::Background(_)));
    let own = text_of(&own);
    if background.is_empty() || consent::read(Phrasebook::built_in(), &own, &[]) != Meaning::Other {
        return own;
    }
    let room = longest.saturating_sub(own.chars().count());
    own + clip(&format!("\n\n{}", text_of(&background)), room)
}

fn input(parts: &[Part], files: Vec<FileRef>, longest: usize) -> Outcome<Input> {
    let decisions = parts.iter().find_map(|part| match part {
        Part::Data(data) => data.get("decisions"),
        _ => None,
    });
    let Some(decisions) = decisions else {
        return Input::message(&words(parts, longest), files, longest)
            .map_err(|error| A2aError::invalid(error.to_string()));
    };
    let decisions = Vec::<Decision>::deserialize(decisions)
        .ok()
        .filter(|decisions| (1..=MOST_DECISIONS).contains(&decisions.len()));
    decisions.map(|decisions| Input::Decisions(wire::all(decisions))).ok_or_else(|| {
        A2aError::invalid(format!("decisions must be 1 to {MOST_DECISIONS} objects with id and approve."))
    })
}
