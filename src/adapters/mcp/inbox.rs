//! What a tool server sends unasked: progress, questions for the user, and news of its tools.
//!
//! Invariant: a question reaches only the call that it provably belongs to.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationCapability,
        Implementation, ProgressNotificationParam, ProgressToken, ProtocolVersion, RequestId,
    },
    service::{InboundStreamOrigin, NotificationContext, RequestContext},
};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::sleep,
};

use crate::{
    domain::{ids::UserId, text::one_line},
    ports::TextSink,
};

/// A call is entered here just after it is sent, so a very quick question could miss it.
const TIME_TO_ENTER: Duration = Duration::from_millis(25);
/// A server may ignore that we cancelled a call, and ask about it later.
const MAY_STILL_ASK: Duration = Duration::from_secs(600);

pub struct Question {
    pub request: Value,
    pub answer: oneshot::Sender<ElicitResult>,
}

pub struct Caller {
    pub user: UserId,
    pub questions: mpsc::Sender<Question>,
    /// The server waits for the answer to a question of this call.
    pub is_asked: bool,
}

pub struct Inbox {
    pub callers: Mutex<HashMap<RequestId, Caller>>,
    /// When each user last had a call given up.
    abandoned: Mutex<HashMap<UserId, Instant>>,
    pub progress: Mutex<HashMap<ProgressToken, TextSink>>,
    pub changes: watch::Sender<()>,
    follows_tasks: bool,
}

impl Inbox {
    pub fn new(changes: watch::Sender<()>, follows_tasks: bool) -> Arc<Self> {
        Arc::new(Self {
            callers: Mutex::default(),
            abandoned: Mutex::default(),
            progress: Mutex::default(),
            changes,
            follows_tasks,
        })
    }

    pub fn abandon(&self, user: UserId) {
        let mut abandoned = self.abandoned.lock();
        abandoned.retain(|_, since| since.elapsed() < MAY_STILL_ASK);
        abandoned.insert(user, Instant::now());
    }

    /// Stdio does not say which call asks, so there it must be the only one running, and no other user's may be open.
    fn asker(&self, origin: Option<&InboundStreamOrigin>) -> Option<(RequestId, mpsc::Sender<Question>)> {
        let mut callers = self.callers.lock();
        let (id, caller) = match origin {
            Some(InboundStreamOrigin::OutboundRequest(id)) => (id, callers.get_mut(id)?),
            _ => {
                let abandoned = self.abandoned.lock();
                let lately = abandoned.iter().filter(|(_, since)| since.elapsed() < MAY_STILL_ASK);
                let mut users = callers.values().map(|caller| &caller.user).chain(lately.map(|(user, _)| user));
                let first = users.next()?;
                if users.any(|user| user != first) {
                    return None;
                }
                let mut running = callers.iter_mut().filter(|(_, caller)| !caller.is_asked);
                running.next().filter(|_| running.next().is_none())?
            }
        };
        caller.is_asked = true;
        Some((id.clone(), caller.questions.clone()))
    }
}

impl ClientHandler for Inbox {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = match self.follows_tasks {
            true => ClientCapabilities::builder().enable_tasks().build(),
            false => ClientCapabilities::default(),
        };
        capabilities.elicitation =
            Some(ElicitationCapability::new().with_form(Default::default()).with_url(Default::default()));
        let mut config = ClientConfig::new(capabilities, Implementation::new("concierge", env!("CARGO_PKG_VERSION")));
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        sleep(TIME_TO_ENTER).await;
        let Some((id, questions)) = self.asker(context.extensions.get()) else {
            tracing::warn!("a tool server asked a question, and it cannot be told which of its calls it is for");
            return Err(ErrorData::invalid_request("It cannot be told which user this is for. Try again.", None));
        };
        let (answer, answered) = oneshot::channel();
        let _ = questions.try_send(Question { request: json!(request), answer });
        let answer = context.ct.run_until_cancelled(answered).await.and_then(Result::ok);
        self.callers.lock().entry(id).and_modify(|caller| caller.is_asked = false);
        Ok(answer.unwrap_or_else(|| ElicitResult::new(ElicitationAction::Cancel)))
    }

    async fn on_progress(&self, news: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let Some(sink) = self.progress.lock().get(&news.progress_token).cloned() else { return };
        let share =
            news.total.filter(|total| *total > 0.0).map(|total| format!("{:.0}%", 100.0 * news.progress / total));
        let words: Vec<_> = news.message.into_iter().chain(share).collect();
        sink(&if words.is_empty() { news.progress.to_string() } else { one_line(&words.join(" · "), 2_000) }, false);
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.send_replace(());
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.send_replace(());
    }
}
