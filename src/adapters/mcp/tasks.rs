//! The tasks extension: a server answers a call with a task, and we ask for its result until it has one.

use std::time::Duration;

use rmcp::model::{CancelTaskParams, GetTaskParams, UpdateTaskParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{
    asking::{Resume, Round, pause, reply_to},
    calling::Calling,
    failure::Failure,
};
use crate::domain::{
    call::{CallError, CallResult, Reply, ReplyKind},
    text::one_line,
    thread::Thread,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const USUAL_POLL: Duration = Duration::from_secs(1);
const POLL_LIMITS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(300));
const LONGEST_ID: usize = 512;

impl Calling<'_> {
    /// `created` is the result that named the task.
    pub(super) async fn begin_task(&self, created: &Value) -> CallResult {
        let id = created["taskId"].as_str().filter(|id| (1..=LONGEST_ID).contains(&id.len()));
        let id = id.ok_or(CallError::Unknown("it began a task that cannot be followed".into()))?;
        if created["status"] == "working" {
            self.note_task(id);
            sleep(poll_of(created).min(self.patience.for_the_server)).await;
        }
        self.follow_task(id, &[]).await
    }

    /// The questions in `answered` may still be listed for a while.
    pub(super) async fn follow_task(&self, id: &str, answered: &[String]) -> CallResult {
        let (began, mut pause) = (Instant::now(), USUAL_POLL);
        loop {
            match self
                .ask(|peer| async move { peer.get_task(GetTaskParams::new(id)).await.map(|task| json!(task)) })
                .await
            {
                Ok(task) => match self.end_of(id, &task, answered) {
                    Some(end) => return end,
                    None => pause = poll_of(&task),
                },
                Err(failure) if may_pass(&failure) => {}
                Err(failure) => return Err(self.lost(&failure)),
            }
            let Some(left) = self.patience.for_the_server.checked_sub(began.elapsed()) else {
                // With no patience it was only a look, and the task may yet end well.
                if !self.patience.for_the_server.is_zero() {
                    let _ = self.cancel_task(id).await;
                }
                return Err(CallError::Unknown("it did not end in time".into()));
            };
            sleep(pause.min(left)).await;
        }
    }

    pub(super) async fn answer_task(
        &self,
        id: &str,
        mut answered: Vec<String>,
        question: (String, Value),
        answer: Option<Value>,
    ) -> CallResult {
        let responses = &[(question.0.clone(), json!(reply_to(&question.1, answer)))];
        self.note_task(id);
        let update = || UpdateTaskParams::new(id, responses.iter().cloned().collect());
        self.ask(|peer| async move { peer.update_task(update()).await })
            .await
            .map_err(|failure| self.lost(&failure))?;
        answered.push(question.0);
        self.follow_task(id, &answered).await
    }

    pub(super) async fn cancel_task(&self, id: &str) -> CallResult {
        let cancelled = self.ask(|peer| async move { peer.cancel_task(CancelTaskParams::new(id)).await }).await;
        cancelled.map(|()| Reply::default()).map_err(|failure| self.lost(&failure))
    }

    fn note_task(&self, id: &str) {
        (self.listener.task)(Thread { context: String::new(), task: Some(id.to_owned()) });
    }

    fn end_of(&self, id: &str, task: &Value, answered: &[String]) -> Option<CallResult> {
        let said = |text: &Value| one_line(&self.link.credentials.redact_error(text.as_str().unwrap_or_default()), 300);
        let stopped =
            |how: &str, why: &Value| Ok(Reply::new(ReplyKind::Stopped, format!("its task {how}. {}", said(why))));
        match task["status"].as_str() {
            Some("completed") => Some(self.read(&task["result"])),
            Some("failed") => Some(stopped("failed", &task["error"]["message"])),
            Some("cancelled") => Some(stopped("was cancelled", &task["statusMessage"])),
            Some("input_required") => match Round::of(task) {
                Ok(round) => {
                    let question = round.questions.into_iter().find(|(key, _)| !answered.contains(key))?;
                    let resume = Resume::Task { id: id.into(), answered: answered.into(), question: question.clone() };
                    Some(pause(&question.1, &resume, &self.link.credentials))
                }
                Err(error) => Some(Err(error)),
            },
            _ => {
                task["statusMessage"].as_str().into_iter().for_each(|progress| self.sink()(progress, false));
                None
            }
        }
    }

    async fn ask<T, F>(&self, request: impl Fn(rmcp::Peer<rmcp::RoleClient>) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, rmcp::ServiceError>>,
    {
        let request = &request;
        let asking =
            self.link.request(REQUEST_TIMEOUT, |session| async move { Ok(request(session.peer.clone()).await?) });
        timeout(REQUEST_TIMEOUT, asking).await.unwrap_or(Err(Failure::NotStarted))
    }

    /// The task exists, so no failure can mean that nothing ran.
    fn lost(&self, failure: &Failure) -> CallError {
        CallError::Unknown(format!("its task could not be followed: {}", failure.for_the_model(&self.link.credentials)))
    }
}

/// The server may be restarting, or busy.
fn may_pass(failure: &Failure) -> bool {
    !matches!(failure, Failure::Rpc(_) | Failure::Status { status: 400..=428 | 430..500, .. })
        && failure.wants_token().is_none()
}

fn poll_of(task: &Value) -> Duration {
    task["pollIntervalMs"].as_u64().map_or(USUAL_POLL, Duration::from_millis).clamp(POLL_LIMITS.0, POLL_LIMITS.1)
}
