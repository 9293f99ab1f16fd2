//! One request to a remote agent, followed until its task ends or pauses.
//!
//! Invariant: a message is sent again only after an error which says that nothing ran.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::{
    Remote,
    discovery::Route,
    progress::Progress,
    transport::{Fault, Response},
};
use crate::{
    adapters::{
        USER_HEADER,
        a2a::{
            APPROVAL_EXTENSION, adk,
            card::Binding,
            model::{Event, Message, Method, Part, State, Version, code},
            read,
        },
        wire,
    },
    domain::{
        call::{CallError, CallResult},
        notice::PushTarget,
    },
    ports::{Address, DiscoveryError, Listener, Payload},
};

const FIRST_POLL: Duration = Duration::from_millis(20);
/// A subscription may have missed the end, so after this much silence the task is read.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const USUAL_POLL: Duration = Duration::from_secs(1);
/// A long task is polled at this share of its age.
const POLLS_SO_FAR: u32 = 60;
const SLOWEST_POLL: Duration = Duration::from_secs(30);
/// For a cancel, or one look at a task.
const ERRAND_TIMEOUT: Duration = Duration::from_secs(3);
const NOTHING_RAN: [i64; 11] = [
    code::PARSE_ERROR,
    code::INVALID_REQUEST,
    code::METHOD_NOT_FOUND,
    code::INVALID_PARAMS,
    code::TASK_NOT_FOUND,
    code::TASK_NOT_CANCELABLE,
    code::NO_PUSH,
    code::UNSUPPORTED_OPERATION,
    code::CONTENT_TYPE,
    code::EXTENSION_REQUIRED,
    code::VERSION,
];

pub struct Exchange {
    pub(super) remote: Arc<Remote>,
    pub(super) route: Route,
    pub(super) to: Address,
    pub(super) trace_parent: Option<String>,
    pub(super) progress: Progress,
    /// The agent has answered in this version, or the other was tried already.
    version_is_settled: bool,
    /// False once the agent has refused the context that we named.
    names_context: bool,
}

impl Fault {
    fn is_refusal(&self) -> bool {
        match self {
            Self::Rpc { code, status, .. } => NOTHING_RAN.contains(code) || (400..500).contains(status),
            Self::Http { status, .. } => (300..500).contains(status) && *status != 408,
            Self::NotConnected | Self::NoToken(_) | Self::Broken(_) | Self::Unreadable => false,
        }
    }
}

impl Exchange {
    pub fn new(remote: Arc<Remote>, route: Route, to: Address, trace_parent: Option<String>) -> Self {
        let progress = Progress::new(to.thread.clone());
        Self { progress, remote, route, to, trace_parent, version_is_settled: false, names_context: true }
    }

    pub async fn send(mut self, content: Payload, listener: Listener) -> CallResult {
        self.progress.report_to(listener, self.remote.streaming);
        if let Payload::Decision(decision) = &content {
            self.progress.confirmations.expect(decision);
        }
        let limit = self.to.patience.unwrap_or(self.remote.timeout);
        if let Ok(outcome) = timeout(limit, self.deliver(&content)).await {
            return outcome.and_then(|()| self.reply());
        }
        // The task may have finished just now, and then the cancel returns its result.
        if !self.to.keeps_approvals && self.cancel().await.is_ok() && self.progress.state == State::Completed {
            return self.reply();
        }
        Err(CallError::Unknown(format!("it did not answer within {} s", limit.as_secs())))
    }

    pub async fn inquire(mut self, patient: bool) -> CallResult {
        let limit = if patient { self.to.patience.unwrap_or(self.remote.timeout) } else { ERRAND_TIMEOUT };
        let asked = timeout(limit, async {
            if patient { self.take_up().await } else { self.ask_about_task(Method::Get).await }
        })
        .await;
        match asked {
            Ok(Err(fault)) => Err(self.unknown(&fault)),
            // It may have been waiting since before our message. An agent with the extension says so in its receipts.
            Ok(Ok(()))
                if self.progress.state == State::InputRequired
                    && !self.route.card.card.relays
                    && self.to.patience.is_none()
                    && self.progress.confirmations.receipts().next().is_none() =>
            {
                Err(CallError::Unknown("its task is waiting for an answer, and may not have got ours".into()))
            }
            Ok(Ok(())) if !self.progress.state.is_running() => self.reply(),
            _ => Err(CallError::Unknown("it is still running".into())),
        }
    }

    pub async fn cancel(&mut self) -> Result<(), CallError> {
        let cancelled = timeout(ERRAND_TIMEOUT, async {
            match self.ask_about_task(Method::Cancel).await {
                Err(Fault::Rpc { code: code::TASK_NOT_CANCELABLE, .. }) => self.ask_about_task(Method::Get).await,
                outcome => outcome,
            }
        });
        cancelled.await.unwrap_or(Err(Fault::Broken("no answer in time"))).map_err(|fault| self.unknown(&fault))
    }

    pub async fn ask_for_push(self, url: String) -> Result<(), CallError> {
        let Some(task) = self.to.thread.task.clone().filter(|_| self.route.card.pushes) else { return Ok(()) };
        let target = PushTarget { task, id: "concierge".into(), url, token: None, authorization: None, is_0_3: false };
        let asked = timeout(ERRAND_TIMEOUT, async {
            self.call(Method::SetPush, self.version().push_target(&target)).await?.json().await
        });
        asked.await.unwrap_or(Err(Fault::Broken("no answer in time"))).map(drop).map_err(|fault| self.unknown(&fault))
    }

    pub async fn probe(mut self) -> Result<(), DiscoveryError> {
        self.progress.thread.task = Some(Uuid::new_v4().to_string());
        let remote = self.remote.clone();
        match timeout(remote.timeout, self.ask_about_task(Method::Get)).await {
            Err(_) => Err(DiscoveryError(format!(
                "it did not answer within {:?}; check it, or raise A2A_TIMEOUT_SECONDS",
                remote.timeout
            ))),
            Ok(Err(fault)) if fault.to_string().contains(USER_HEADER) => Err(DiscoveryError(format!(
                "{USER_HEADER} did not reach it; check that no proxy on the way drops that header"
            ))),
            Ok(Ok(()) | Err(Fault::Rpc { .. })) => Ok(()),
            Ok(Err(fault)) => Err(remote.advise("it refused a request", &fault)),
        }
    }

    fn reply(self) -> CallResult {
        let mut reply = self.progress.into_reply(self.route.card.card.relays);
        let credentials = &self.remote.config.credentials;
        reply.content.set_text(credentials.redact(&reply.content.text()));
        reply.receipts.iter_mut().for_each(|receipt| receipt.result = credentials.redact(&receipt.result));
        Ok(reply)
    }

    fn unknown(&self, fault: &Fault) -> CallError {
        CallError::Unknown(self.remote.config.credentials.redact(&fault.to_string()))
    }

    async fn deliver(&mut self, content: &Payload) -> Result<(), CallError> {
        let (first, response) = self.open(content).await.map_err(|fault| match fault {
            Fault::NotConnected | Fault::NoToken(_) => CallError::NotConnected,
            Fault::Http { status: 429, retry_after, .. } => CallError::Throttled(retry_after),
            fault if fault.is_refusal() => {
                CallError::Refused(self.remote.config.credentials.redact(&fault.to_string()))
            }
            fault => self.unknown(&fault),
        })?;
        // From here on the agent has the message, so no error can mean that nothing ran.
        self.follow(first, response).await.map_err(|fault| self.unknown(&fault))
    }

    async fn open(&mut self, content: &Payload) -> Result<(Event, Response), Fault> {
        loop {
            let fault = match self.post_message(content).await {
                Err(fault) if fault.is_refusal() => fault,
                outcome => {
                    self.version_is_settled = true;
                    return outcome;
                }
            };
            if self.switch_version(&fault) {
                continue;
            }
            // The paused task is gone or over, so the message opens a new one.
            if matches!(fault, Fault::Rpc { .. }) && self.progress.thread.task.take().is_some() {
                continue;
            }
            // Some agents take only the contexts that they have issued, and still know.
            let blames_context =
                fault.to_string().to_lowercase().contains("context") && matches!(content, Payload::Text(..));
            if !(blames_context && std::mem::take(&mut self.names_context)) {
                return Err(fault);
            }
        }
    }

    /// Takes up the other version, once, if the error says that the card's is wrong.
    fn switch_version(&mut self, fault: &Fault) -> bool {
        match (fault, self.route.card.binding) {
            (Fault::Rpc { code: code::METHOD_NOT_FOUND | code::VERSION, .. }, Binding::JsonRpc(version))
                if !self.version_is_settled =>
            {
                self.route.card.binding = Binding::JsonRpc(version.pick(Version::V1, Version::V0_3));
                self.version_is_settled = true;
                true
            }
            _ => false,
        }
    }

    async fn post_message(&self, content: &Payload) -> Result<(Event, Response), Fault> {
        let (version, thread) = (self.version(), &self.progress.thread);
        let parts = match content {
            Payload::Text(text, files) => {
                [Part::Text(text.clone())].into_iter().chain(files.iter().cloned().map(Part::File)).collect()
            }
            Payload::Decision(decision) => vec![
                adk::answer(decision)
                    .unwrap_or_else(|| Part::Data(json!({ "decisions": [wire::Decision::from(decision.clone())] }))),
            ],
        };
        let message = Message {
            id: Uuid::new_v4().to_string(),
            from_user: true,
            parts,
            context: self.names_context.then(|| thread.context.clone()),
            task: thread.task.clone(),
            // In the body too, where no proxy can drop it and so turn a model's yes into the user's.
            extensions: self.route.card.card.relays.then(|| APPROVAL_EXTENSION.to_owned()).into_iter().collect(),
        };
        let mut params = json!({ "message": version.message(&message) });
        if self.to.keeps_approvals {
            params["metadata"] = json!({ "keep_approvals": true });
        }
        let streams = self.remote.streaming && self.route.card.streams;
        if !streams {
            // Not waiting gives us the task's id early. A paused task would still read as paused, so its answer waits.
            params["configuration"] = version.pick(
                json!({ "blocking": thread.task.is_some(), "acceptedOutputModes": ["text/plain"] }),
                json!({ "returnImmediately": thread.task.is_none() }),
            );
        }
        let mut response = self.call(if streams { Method::Stream } else { Method::Send }, params).await?;
        let first = next_event(&mut response).await?.ok_or(Fault::Unreadable)?;
        Ok((first, response))
    }

    async fn follow(&mut self, first: Event, mut response: Response) -> Result<(), Fault> {
        // A stream may open with the task as it was before our message.
        let is_stale = response.is_stream && matches!(&first, Event::Task(task) if !task.status.state.is_terminal());
        self.progress.take(first);
        if is_stale {
            self.progress.state = State::Submitted;
        }
        let mut broke = None;
        while self.progress.state.is_running() {
            match next_event(&mut response).await {
                Ok(Some(event)) => self.progress.take(event),
                Ok(None) => break,
                Err(fault) => {
                    broke = Some(fault);
                    break;
                }
            }
        }
        drop(response);
        if !self.progress.state.is_running() {
            return Ok(());
        }
        self.wait_for_end().await.map_err(|fault| broke.unwrap_or(fault))
    }

    async fn take_up(&mut self) -> Result<(), Fault> {
        match self.ask_about_task(Method::Get).await {
            Ok(()) if !self.progress.state.is_running() => Ok(()),
            _ => self.wait_for_end().await,
        }
    }

    /// Until the task stops running, or its stream ends, breaks or falls silent.
    async fn subscribe(&mut self) -> Result<(), Fault> {
        let id = self.progress.thread.task.clone().ok_or(Fault::Unreadable)?;
        let Ok(opened) = timeout(LONGEST_SILENCE, self.call(Method::Subscribe, json!({ "id": id }))).await else {
            return Ok(());
        };
        let mut response = opened?;
        while self.progress.state.is_running()
            && let Some(event) = timeout(LONGEST_SILENCE, next_event(&mut response)).await.unwrap_or(Ok(None))?
        {
            self.progress.take(event);
        }
        Ok(())
    }

    /// It ends with a look at the whole task, since a subscription lacks what came before it.
    async fn wait_for_end(&mut self) -> Result<(), Fault> {
        let (mut pause, mut subscribes, began) = (FIRST_POLL, self.route.card.streams, Instant::now());
        loop {
            if subscribes {
                subscribes = !self.subscribe().await.is_err_and(|fault| fault.is_refusal());
            }
            if self.progress.state.is_running() {
                sleep(pause).await;
                pause = pause.mul_f32(1.5).min((began.elapsed() / POLLS_SO_FAR).clamp(USUAL_POLL, SLOWEST_POLL));
            }
            match self.ask_about_task(Method::Get).await {
                Ok(()) if !self.progress.state.is_running() => return Ok(()),
                // Reading is safe to repeat, and the agent may be restarting.
                Ok(())
                | Err(
                    Fault::NotConnected
                    | Fault::Broken(_)
                    | Fault::Http { status: 429 | 500.., .. }
                    | Fault::Rpc { status: 500.., .. },
                ) => {}
                Err(_) if !self.progress.state.is_running() => return Ok(()),
                Err(fault) => return Err(fault),
            }
        }
    }

    async fn ask_about_task(&mut self, method: Method) -> Result<(), Fault> {
        let id = self.progress.thread.task.clone().ok_or(Fault::Unreadable)?;
        let event = match self.read_task(method, &id).await {
            Err(fault) if self.switch_version(&fault) => self.read_task(method, &id).await,
            outcome => outcome,
        }?;
        self.progress.take(event);
        Ok(())
    }

    async fn read_task(&self, method: Method, id: &str) -> Result<Event, Fault> {
        let mut response = self.call(method, json!({ "id": id })).await?;
        next_event(&mut response).await?.ok_or(Fault::Unreadable)
    }
}

async fn next_event(response: &mut Response) -> Result<Option<Event>, Fault> {
    while let Some(value) = response.next().await? {
        if let Some(event) = read::event(value.get("result").unwrap_or(&value)) {
            return Ok(Some(event));
        }
    }
    Ok(None)
}
