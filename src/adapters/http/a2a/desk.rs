//! The protocol's operations for one caller, whatever the binding. Another user's task is never found.

use std::time::Duration;

use actix_web::{HttpRequest, http::StatusCode};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use super::{
    error::A2aError,
    streaming::{Stream, next_turn},
    view,
};
use crate::{
    adapters::{
        SESSION_HEADER,
        a2a::{
            APPROVAL_EXTENSION, EXTENSION_HEADERS, VERSION_HEADER, VIA_HEADER,
            model::{Event, Message, Method, Part, State, Status, Task, TaskRef, Version, code, text_of},
            read::{self, field},
        },
        http::{
            Site, access,
            frames::why_unanswered,
            problem::{Problem, STORE_IS_DOWN},
            reading::{self, header},
        },
    },
    app::{Cursor, Following, Update},
    domain::{
        approval::Decision,
        ids::{ConversationKey, UserId},
        report::TurnState,
        request::{Caller, Input, MOST_DECISIONS, MOST_HOPS, TurnRequest},
        text::clip,
    },
    ports::TurnRecord,
};

/// An approved call runs to its end, and a cancel does not wait for that.
const CANCEL_WAIT: Duration = Duration::from_secs(2);
const LONGEST_MESSAGE_ID: usize = 256;

pub type Outcome<T> = Result<T, A2aError>;

pub enum Answer {
    Json(Value),
    Stream(Box<Stream>),
}

pub struct Desk<'a> {
    pub site: &'a Site,
    pub user: UserId,
    pub version: Version,
    /// The caller activated the approval extension.
    pub relays: bool,
    http: &'a HttpRequest,
}

/// A whole number that is not negative. Protobuf and query strings may write it as text.
pub fn count(params: &Value, name: &str) -> Outcome<Option<usize>> {
    let value = field(params, name);
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.parse().ok())
        .filter(|number| *number >= 0.0 && number.fract() == 0.0);
    match number {
        None if !value.is_null() => Err(A2aError::invalid(format!("{name} must be a whole number, 0 or above."))),
        number => Ok(number.map(|number| number as usize)),
    }
}

pub fn check_content_type(http: &HttpRequest, version: Version) -> Outcome<()> {
    if version == Version::V1 && header(http, "Content-Type").is_some_and(|kind| !kind.contains("json")) {
        return Err(A2aError::new(code::CONTENT_TYPE, "Content-Type must be application/json."));
    }
    Ok(())
}

impl<'a> Desk<'a> {
    pub fn open(site: &'a Site, http: &'a HttpRequest, version: Version) -> Outcome<Self> {
        let user = access::user(http, None)?;
        if header(http, VERSION_HEADER).is_some_and(|asked| Version::parse(asked).is_none()) {
            return Err(A2aError::new(code::VERSION, "This agent speaks A2A 0.3 and 1.0."));
        }
        check_content_type(http, version)?;
        let lists = EXTENSION_HEADERS
            .iter()
            .flat_map(|name| http.headers().get_all(*name))
            .filter_map(|list| list.to_str().ok());
        let relays = lists.flat_map(|list| list.split(',')).any(|uri| uri.trim() == APPROVAL_EXTENSION);
        Ok(Self { site, user, version, relays, http })
    }

    pub async fn serve(mut self, method: Method, params: &Value) -> Outcome<Answer> {
        let id = || read::text(params, "id").ok_or_else(|| A2aError::invalid("id must name a task."));
        Ok(match method {
            Method::Send => Answer::Json(self.version.event(&self.send(params).await?)),
            Method::Stream => Answer::Stream(Box::new(self.stream(params).await?)),
            Method::Get => Answer::Json(self.version.task(&self.task(id()?, count(params, "historyLength")?).await?)),
            Method::Cancel => Answer::Json(self.version.task(&self.cancel(id()?).await?)),
            Method::Subscribe => Answer::Stream(Box::new(self.subscribe(id()?).await?)),
            Method::List => Answer::Json(self.list(params).await?),
            Method::Push => return Err(A2aError::new(code::NO_PUSH, "Push notifications are not supported.")),
            Method::ExtendedCard => return Err(A2aError::unsupported("There is no extended card.")),
        })
    }

    /// The samples' clients expect a Message, and a stream with no Task.
    fn keeps_sample_shapes(&self) -> bool {
        self.version == Version::V0_3 && !self.site.a2a_strict
    }

    /// All of a task's turns, and the last of them.
    async fn turns(&self, id: &str) -> Outcome<(Vec<TurnRecord>, TurnRecord)> {
        let turns = self.site.engine.ports.archive.task(&self.user, id).await?;
        let last = turns.last().cloned().ok_or_else(|| A2aError::new(code::TASK_NOT_FOUND, "Task not found."))?;
        Ok((turns, last))
    }

    pub async fn task(&self, id: &str, history_length: Option<usize>) -> Outcome<Task> {
        let (turns, last) = self.turns(id).await?;
        Ok(view::task(&turns, &last, self.relays, history_length))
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
                    return Ok(Event::Message(Message {
                        task: None,
                        ..view::agent_message(&of, &id, vec![Part::Text(report.response())])
                    }));
                }
                Update::Ended(report) if wants_message && report.state == TurnState::Failed => {
                    return Err(
                        Problem::of_turn(StatusCode::INTERNAL_SERVER_ERROR, why_unanswered(&report), &id).into()
                    );
                }
                Update::StoreDown => {
                    return Err(Problem::of_turn(StatusCode::SERVICE_UNAVAILABLE, STORE_IS_DOWN, &id).into());
                }
                _ => {}
            }
        }
        // The turn has begun, so no error from here may read as a refusal.
        let task = self.task(&of.id, history_length).await;
        task.map(Event::Task).map_err(|error| A2aError { code: code::INTERNAL, ..error })
    }

    async fn stream(&mut self, params: &Value) -> Outcome<Stream> {
        let (of, following) = self.start(params, true).await?;
        let status = |state| Status { state, message: None, at: Some(self.site.engine.ports.clock.now()) };
        let task = Event::Task(Task { of: of.clone(), status: status(State::Submitted), ..Task::default() });
        let working = Event::Status { of: of.clone(), status: status(State::Working) };
        let opening = if self.keeps_sample_shapes() { vec![working] } else { vec![task, working] };
        Ok(Stream { opening, following: Some(following), resumption: None, of, relays: self.relays })
    }

    async fn start(&mut self, params: &Value, detached: bool) -> Outcome<(TaskRef, Following)> {
        let message = read::message(&params["message"]);
        self.relays |= message.extensions.iter().any(|uri| uri == APPROVAL_EXTENSION);
        let mut request = TurnRequest {
            caller: if self.relays { Caller::Relay } else { Caller::PlainAgent },
            detached,
            message_id: Some(clip(&message.id, LONGEST_MESSAGE_ID).to_owned()).filter(|id| !id.is_empty()),
            via: self.via(),
            trace_parent: reading::trace_parent(self.http),
            ..self.site.engine.request(input(&message.parts)?)
        };
        let (key, paused) = self.place(&message, &request.id).await?;
        if let Some(task) = paused {
            (request.task, request.continues_task) = (task, true);
        }
        let (mut of, id) = (TaskRef { id: request.task.clone(), context: key.session.to_string() }, request.id.clone());
        let following = self.site.engine.submit(key, request).await?;
        // A repeated decision joins the turn that first made it.
        if following.id != id {
            of = self
                .site
                .engine
                .ports
                .archive
                .turn(&self.user, &following.id)
                .await?
                .map_or(of, |turn| view::task_ref(&turn));
        }
        Ok((of, following))
    }

    fn via(&self) -> Vec<String> {
        let trail = header(self.http, VIA_HEADER).into_iter().flat_map(|trail| trail.split(','));
        trail.take(MOST_HOPS + 1).map(|hop| clip(hop.trim(), 64).to_owned()).collect()
    }

    /// The conversation that a message belongs to, and the paused task that it answers.
    async fn place(&self, message: &Message, request_id: &str) -> Outcome<(ConversationKey, Option<String>)> {
        if let Some(id) = &message.task {
            let (_, last) = self.turns(id).await?;
            return match last.state {
                _ if message.context.as_deref().is_some_and(|context| context != &*last.key.session) => {
                    Err(A2aError::invalid("contextId is not this task's."))
                }
                TurnState::InputRequired => Ok((last.key, Some(id.clone()))),
                state => Err(A2aError::unsupported(format!("The task is {} and takes no message.", state.name()))),
            };
        }
        let named = message.context.as_deref().or(header(self.http, SESSION_HEADER));
        let session = named.map_or_else(|| format!("a2a-{request_id}"), str::to_owned).try_into();
        let key = ConversationKey {
            user: self.user.clone(),
            session: session.map_err(|rule| A2aError::invalid(format!("contextId {rule}.")))?,
        };
        // The samples' clients answer a question with the context alone.
        let latest = if self.version == Version::V0_3 && named.is_some() {
            self.site.engine.ports.archive.turns(&key, u64::MAX, 1).await?.pop()
        } else {
            None
        };
        Ok((key, latest.filter(|turn| turn.state == TurnState::InputRequired).map(|turn| turn.ticket.request.task)))
    }

    async fn subscribe(&self, id: &str) -> Outcome<Stream> {
        let (turns, last) = self.turns(id).await?;
        let task = view::task(&turns, &last, self.relays, None);
        if task.status.state.is_terminal() {
            return Err(A2aError::unsupported("The task has ended."));
        }
        let (of, status) = (task.of.clone(), task.status.clone());
        let mut stream = Stream {
            opening: vec![Event::Task(task)],
            following: None,
            resumption: None,
            of: of.clone(),
            relays: self.relays || last.ticket.request.caller == Caller::Relay,
        };
        if last.state.is_open() {
            stream.following = self.site.engine.follow(&self.user, &last.ticket.request.id, Cursor::default()).await?;
        } else if self.version == Version::V1 {
            let next = next_turn(self.site.engine.clone(), self.user.clone(), id.to_owned(), turns.len());
            stream.resumption = Some(Box::pin(next));
        } else {
            stream.opening.push(Event::Status { of, status });
        }
        Ok(stream)
    }

    async fn cancel(&self, id: &str) -> Outcome<Task> {
        let (engine, (_, last)) = (&self.site.engine, self.turns(id).await?);
        let has_ended = || A2aError::new(code::TASK_NOT_CANCELABLE, "The task has ended.");
        if view::state_of(last.state).is_terminal() {
            return Err(has_ended());
        }
        let mut is_paused = !last.state.is_open();
        if !is_paused {
            engine.cancel(&self.user, &last.ticket.request.id).await?;
            if let Some(mut following) = engine.follow(&self.user, &last.ticket.request.id, Cursor::default()).await? {
                let ended = timeout(CANCEL_WAIT, following.outcome()).await;
                is_paused = matches!(ended, Ok(Update::Ended(report)) if report.state == TurnState::InputRequired);
            }
        }
        if is_paused {
            let (task, caller) = (id.to_owned(), last.ticket.request.caller);
            let withdrawal =
                TurnRequest { task, continues_task: true, caller, detached: true, ..engine.request(Input::Withdrawal) };
            let _ = timeout(CANCEL_WAIT, engine.submit(last.key, withdrawal).await?.outcome()).await;
        }
        let task = self.task(id, None).await?;
        if matches!(task.status.state, State::Completed | State::Failed) { Err(has_ended()) } else { Ok(task) }
    }
}

fn input(parts: &[Part]) -> Outcome<Input> {
    let decisions = parts.iter().find_map(|part| match part {
        Part::Data(data) => data.get("decisions"),
        Part::Text(_) | Part::File { .. } => None,
    });
    let Some(decisions) = decisions else {
        return Input::message(&text_of(parts)).map_err(|error| A2aError::invalid(error.to_string()));
    };
    let decisions = Vec::<Decision>::deserialize(decisions)
        .ok()
        .filter(|decisions| (1..=MOST_DECISIONS).contains(&decisions.len()));
    decisions.map(Input::Decisions).ok_or_else(|| {
        A2aError::invalid(format!("decisions must be 1 to {MOST_DECISIONS} objects with id and approve."))
    })
}
