//! One call of a tool, up to its result or to a question for the user.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    model::{CallToolRequest, CallToolRequestParams, ClientRequest, RequestMetaObject},
    service::{PeerRequestOptions, RequestHandle},
};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::{
    asking::{Resume, Round, pause, reply_to},
    connection::Session,
    failure::{Failure, NO_REPLY},
    inbox::{Caller, Question},
    link::Link,
    listing::own_name,
    resources::{self, READ_RESOURCE},
    results,
};
use crate::{
    adapters::telemetry,
    domain::{
        call::{CallError, CallResult, Reply, ReplyKind},
        ids::UserId,
        text::one_line,
    },
    ports::{Listener, TextSink, ToolRequest, ToolStep},
};

/// A server may have a call repeated with no question, to shed load.
const MOST_ROUNDS: u32 = 10;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(100);
const MOST_WAITING: usize = 10_000;
const URL_ELICITATION_REQUIRED: i32 = -32042;

#[derive(Clone, Copy)]
pub struct Patience {
    pub for_the_server: Duration,
    pub for_the_user: Duration,
}

/// The open calls that wait for a user, each with the timer that gives it up.
#[derive(Default)]
pub struct Waiting(Mutex<HashMap<String, Parked>>);

type Parked = (Box<Flight>, Question, AbortOnDropHandle<()>);

/// A call that the server is working on. Dropping it cancels it.
struct Flight {
    session: Arc<Session>,
    handle: Option<RequestHandle<RoleClient>>,
    questions: mpsc::Receiver<Question>,
    has_ended: bool,
}

enum Landing {
    Result(Value),
    Asks(Box<Flight>, Question),
    Silent,
}

/// Why a call has no result.
pub enum Halt {
    /// It was turned away, or broke.
    Failed(Failure),
    Ended(CallError),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<CallError> for Halt {
    fn from(error: CallError) -> Self {
        Self::Ended(error)
    }
}

impl Flight {
    async fn start(session: Arc<Session>, params: CallToolRequestParams, user: UserId) -> Result<Self, Failure> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let sent = session.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        let handle = sent.map_err(|_| Failure::NotConnected("its session has ended".into()))?;
        let (asker, questions) = mpsc::channel(8);
        session.inbox.callers.lock().insert(handle.id.clone(), Caller { user, questions: asker, is_asked: false });
        Ok(Self { session, handle: Some(handle), questions, has_ended: false })
    }

    async fn land(mut self, progress: TextSink, patience: Duration) -> Result<Landing, Failure> {
        let handle = self.handle.as_mut().ok_or(NO_REPLY)?;
        self.session.inbox.progress.lock().insert(handle.progress_token.clone(), progress);
        tokio::select! {
            biased;
            result = &mut handle.rx => {
                self.has_ended = true;
                Ok(Landing::Result(json!(result.map_err(|_| NO_REPLY)??)))
            }
            Some(question) = self.questions.recv() => {
                self.session.inbox.progress.lock().remove(&handle.progress_token);
                Ok(Landing::Asks(self.into(), question))
            }
            () = sleep(patience) => Ok(Landing::Silent),
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let Some(handle) = self.handle.take() else { return };
        let mut callers = self.session.inbox.callers.lock();
        if let Some(caller) = callers.remove(&handle.id).filter(|_| !self.has_ended) {
            self.session.inbox.abandon(caller.user);
        }
        drop(callers);
        self.session.inbox.progress.lock().remove(&handle.progress_token);
        if let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| !self.has_ended) {
            runtime.spawn(handle.cancel(None));
        }
    }
}

pub struct Calling<'a> {
    pub link: &'a Arc<Link>,
    pub request: &'a ToolRequest,
    pub listener: Listener,
    pub patience: Patience,
    pub waiting: &'a Arc<Waiting>,
}

impl Calling<'_> {
    pub async fn run(&self) -> Result<Reply, Halt> {
        let (resume, answer) = match self.request.step.clone() {
            ToolStep::Start if self.request.tool == own_name(&self.link.config.name, READ_RESOURCE) => {
                return self.read_resource().await;
            }
            ToolStep::Start => return self.send(Round::default()).await,
            ToolStep::Follow(task) => return Ok(self.follow_task(&task, &[]).await?),
            ToolStep::Cancel(task) => return Ok(self.cancel_task(&task).await?),
            ToolStep::Answer(resume, answer) => (resume, answer),
        };
        match serde_json::from_str(&resume).map_err(|_| NO_REPLY)? {
            Resume::Open(id) => self.answer_open_call(&id, answer).await,
            Resume::Task { id, answered, question } => Ok(self.answer_task(&id, answered, question, answer).await?),
            Resume::Again if answer.is_none() => Err(CallError::Refused("the user declined".into()).into()),
            Resume::Again => self.send(Round::default()).await,
            Resume::Round(mut round) => {
                round.take(answer);
                self.send(round).await
            }
        }
    }

    async fn read_resource(&self) -> Result<Reply, Halt> {
        let patience = self.patience.for_the_server;
        let reading = self
            .link
            .request(patience, |session| async move { resources::read(&session, &self.request.arguments).await });
        let result = timeout(patience, reading).await.map_err(|_| self.timed_out())??;
        Ok(self.read(&result)?)
    }

    async fn send(&self, mut round: Round) -> Result<Reply, Halt> {
        let (mut params, patience) = (self.params().await?, self.patience.for_the_server);
        for count in 0..MOST_ROUNDS {
            if let Some((_, question)) = round.questions.first().cloned() {
                return Ok(pause(&question, &Resume::Round(round), &self.link.credentials)?);
            }
            sleep(BETWEEN_ROUNDS * count).await;
            (params.request_state, params.input_responses) =
                (round.state, Some(round.answers).filter(|all| !all.is_empty()));
            let params = &params;
            let flying = self.link.request(patience, |session| async move {
                Flight::start(session, params.clone(), self.request.user.clone())
                    .await?
                    .land(self.sink(), patience)
                    .await
            });
            round = match flying.await {
                Ok(Landing::Result(result)) if result["resultType"] == "input_required" => Round::of(&result)?,
                Ok(Landing::Result(result)) if result["resultType"] == "task" => {
                    return Ok(self.begin_task(&result).await?);
                }
                Ok(landing) => return Ok(self.reply(landing)?),
                Err(Failure::Rpc(error)) if error.code.0 == URL_ELICITATION_REQUIRED => {
                    let question = &error.data.unwrap_or_default()["elicitations"][0];
                    return Ok(pause(question, &Resume::Again, &self.link.credentials)?);
                }
                Err(failure) if count == 0 => return Err(failure.into()),
                // An earlier round has run, so this proves nothing.
                Err(_) => return Err(NO_REPLY.into()),
            };
        }
        Err(CallError::Unknown("it kept asking to be called again".into()).into())
    }

    async fn params(&self) -> Result<CallToolRequestParams, Failure> {
        let (ToolRequest { tool, arguments, user, .. }, link) = (self.request, self.link);
        let mut arguments = arguments.as_object().cloned().unwrap_or_default();
        if let Some(name) = &link.config.user_argument {
            // An approval can outlive the process that listed its tool.
            if link.personal.lock().is_none() {
                let unsent = |failure: Failure| {
                    if failure.wants_token().is_some() { failure } else { Failure::NotConnected(failure.to_string()) }
                };
                link.list().await.map_err(unsent)?;
            }
            if link.personal.lock().as_ref().is_some_and(|personal| personal.contains(tool)) {
                arguments.insert(name.clone(), user.to_string().into());
            }
        }
        let mut params = CallToolRequestParams::new(tool.clone()).with_arguments(arguments);
        if let Some(parent) = telemetry::trace_parent() {
            params.meta.insert(RequestMetaObject::new()).set_traceparent(parent);
        }
        Ok(params)
    }

    async fn answer_open_call(&self, id: &str, answer: Option<Value>) -> Result<Reply, Halt> {
        let lost = "it was waiting for the answer at a process that has stopped, or at another replica";
        let (flight, question, _) = self.waiting.0.lock().remove(id).ok_or(CallError::Unknown(lost.into()))?;
        let was_heard = question.answer.send(reply_to(&question.request, answer)).is_ok();
        let landing =
            flight.land(self.sink(), self.patience.for_the_server).await.map_err(|failure| match failure {
                Failure::Rpc(_) => {
                    CallError::Unknown(one_line(&self.link.credentials.redact_error(&failure.to_string()), 300))
                }
                _ => CallError::Unknown(NO_REPLY.to_string()),
            })?;
        Ok(match self.reply(landing)? {
            reply if !was_heard && reply.kind == ReplyKind::Answer => Reply::new(
                ReplyKind::Stopped,
                format!("it had stopped waiting for the answer, and said: {}", reply.content.text()),
            ),
            reply => reply,
        })
    }

    fn reply(&self, landing: Landing) -> CallResult {
        let (flight, question) = match landing {
            Landing::Result(result) => return self.read(&result),
            Landing::Silent => return Err(self.timed_out()),
            Landing::Asks(flight, question) => (flight, question),
        };
        let (id, mut waiting) = (Uuid::new_v4().to_string(), self.waiting.0.lock());
        if waiting.len() >= MOST_WAITING {
            return Err(CallError::Unknown("it asked a question while too many others wait".into()));
        }
        let paused = pause(&question.request, &Resume::Open(id.clone()), &self.link.credentials);
        let (all, own, patience) = (self.waiting.clone(), id.clone(), self.patience.for_the_user);
        let timer = tokio::spawn(async move {
            sleep(patience).await;
            all.0.lock().remove(&own);
        });
        waiting.insert(id, (flight, question, AbortOnDropHandle::new(timer)));
        paused
    }

    pub(super) fn read(&self, result: &Value) -> CallResult {
        let reader = self.link.config.offers_resources.then(|| own_name(&self.link.config.name, READ_RESOURCE));
        results::read(result, &self.link.credentials, reader.as_deref())
    }

    pub(super) fn sink(&self) -> TextSink {
        let (progress, link) = (self.listener.text.clone(), self.link.clone());
        Arc::new(move |text, append| progress(&one_line(&link.credentials.redact(text), 200), append))
    }

    fn timed_out(&self) -> CallError {
        self.link.check_for_hang();
        CallError::Unknown(format!("it did not answer within {} s", self.patience.for_the_server.as_secs()))
    }
}
