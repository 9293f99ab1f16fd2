//! The life of a task: one request of another agent, over as many turns as it pauses for.
//!
//! Invariant: another user's task is never found.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Cursor, Engine, Following, Refusal, Update};
use crate::{
    domain::{
        approval::Recheck,
        ids::{ConversationKey, SessionId, UserId},
        record::{TaskFilter, TurnRecord},
        report::TurnState,
        request::{Input, TurnRequest},
    },
    ports::{StoreError, StoreResult},
};

/// An approved call runs to its end, and a cancel does not wait for that.
const CANCEL_WAIT: Duration = Duration::from_secs(2);
/// The answer to a paused task may reach any replica, so the store is asked.
const PAUSED_POLL: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error("Task not found.")]
    NotFound,
    #[error("contextId is not this task's.")]
    WrongContext,
    #[error("The task is {} and takes no message.", .0.name())]
    TakesNoMessage(TurnState),
    #[error("A task may have {} push addresses.", super::pushes::MOST_PUSHES)]
    TooManyPushes,
    #[error("The task has ended.")]
    Ended,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Where a message goes.
pub enum Destination {
    /// A paused task, and the session that the caller believes it to be in.
    Task {
        id: String,
        session: Option<String>,
    },
    /// The task that last paused in this session, or else a new one.
    PausedOrNew(SessionId),
    New(SessionId),
}

pub struct Started {
    pub task: String,
    pub session: SessionId,
    pub following: Following,
}

/// A task's turns, oldest first.
pub struct TaskRecord {
    pub turns: Vec<TurnRecord>,
    pub last: TurnRecord,
}

/// One user's tasks.
#[derive(Clone)]
pub struct Tasks {
    pub engine: Arc<Engine>,
    pub user: UserId,
}

impl Tasks {
    pub async fn read(&self, id: &str) -> Result<TaskRecord, TaskError> {
        let turns = self.engine.for_user(self.engine.ports.archive.task(&self.user, id).await?);
        Ok(TaskRecord { last: turns.last().cloned().ok_or(TaskError::NotFound)?, turns })
    }

    /// The same, once its cards that have expired are ended. An older release's have no timer, nor do any on AgentBase Memory.
    pub async fn look_at(&self, id: &str) -> Result<TaskRecord, TaskError> {
        let task = self.read(id).await?;
        if self.end_expired(&task.last).await { self.read(id).await } else { Ok(task) }
    }

    /// The latest turn of each task on the page, newest first, and the count of all that match.
    pub async fn list(&self, filter: &TaskFilter) -> StoreResult<(Vec<TurnRecord>, u64)> {
        let (archive, mut has_changed) = (&self.engine.ports.archive, false);
        let listed = archive.tasks(&self.user, filter).await?;
        for last in &listed.0 {
            has_changed |= self.end_expired(last).await;
        }
        let (turns, total) = if has_changed { archive.tasks(&self.user, filter).await? } else { listed };
        Ok((self.engine.for_user(turns), total))
    }

    async fn end_expired(&self, last: &TurnRecord) -> bool {
        let cards =
            last.report.iter().filter(|_| last.state == TurnState::InputRequired).flat_map(|report| &report.approvals);
        // What another agent holds outlasts its expiry, and one look at it is enough.
        let is_due = |at| at <= self.engine.now() && at > last.ticket.request.received_at;
        let Some(card) = cards.into_iter().find(|card| is_due(card.expires_at)) else { return false };
        let input = Input::Recheck(Box::new(Recheck { id: card.id.clone(), approval: None, receipt: None }));
        let TurnRequest { task, caller, .. } = last.ticket.request.clone();
        let request = TurnRequest { task, continues_task: true, caller, detached: true, ..self.engine.request(input) };
        let Ok(mut following) = self.engine.submit(last.key.clone(), request).await else { return false };
        timeout(CANCEL_WAIT, following.outcome()).await.is_ok()
    }

    pub async fn start(&self, to: Destination, mut request: TurnRequest) -> Result<Started, TaskError> {
        let (key, paused) = self.place(to).await?;
        if let Some(task) = paused {
            (request.task, request.continues_task) = (task, true);
        }
        let (task, session, id) = (request.task.clone(), key.session.clone(), request.id.clone());
        let mut started = Started { task, session, following: self.engine.submit(key, request).await? };
        // A repeated decision joins the turn that first made it.
        if started.following.id != id
            && let Some(first) = self.engine.turn(&self.user, &started.following.id).await?
        {
            (started.task, started.session) = (first.ticket.request.task, first.key.session);
        }
        Ok(started)
    }

    /// The conversation that a message belongs to, and the paused task that it answers.
    async fn place(&self, to: Destination) -> Result<(ConversationKey, Option<String>), TaskError> {
        let key = |session| ConversationKey { user: self.user.clone(), session };
        match to {
            Destination::New(session) => Ok((key(session), None)),
            Destination::PausedOrNew(session) => {
                let key = key(session);
                let latest = self.engine.turns(&key, u64::MAX, 1).await?.pop();
                let paused = latest.filter(|turn| turn.state == TurnState::InputRequired);
                Ok((key, paused.map(|turn| turn.ticket.request.task)))
            }
            Destination::Task { id, session } => match self.read(&id).await?.last {
                last if session.is_some_and(|session| session != *last.key.session) => Err(TaskError::WrongContext),
                last if last.state == TurnState::InputRequired => Ok((last.key, Some(id))),
                last => Err(TaskError::TakesNoMessage(last.state)),
            },
        }
    }

    pub async fn follow(&self, turn: &TurnRecord) -> StoreResult<Option<Following>> {
        self.engine.follow(&self.user, &turn.ticket.request.id, Cursor::default()).await
    }

    /// Waits until the task has more than `seen` turns. `None` if it is deleted first, or the server stops.
    pub async fn next_turn(self, id: String, seen: usize) -> Option<Following> {
        while !self.engine.is_draining() {
            sleep(PAUSED_POLL).await;
            match self.look_at(&id).await {
                Ok(task) if task.turns.len() > seen => return self.follow(&task.last).await.ok()?,
                Ok(_) | Err(TaskError::Store(StoreError::Unavailable(_))) => {}
                Err(_) => break,
            }
        }
        None
    }

    /// Stops its running turn, and withdraws what it was waiting for.
    pub async fn cancel(&self, id: &str) -> Result<TaskRecord, TaskError> {
        let last = self.read(id).await?.last;
        let mut is_paused = last.state == TurnState::InputRequired;
        if last.state.is_open() {
            self.engine.cancel(&self.user, &last.ticket.request.id).await?;
            if let Some(mut following) = self.follow(&last).await? {
                let ended = timeout(CANCEL_WAIT, following.outcome()).await;
                is_paused = matches!(ended, Ok(Update::Ended(report)) if report.state == TurnState::InputRequired);
            }
        } else if !is_paused {
            return Err(TaskError::Ended);
        }
        if is_paused {
            let (task, caller, blank) =
                (id.to_owned(), last.ticket.request.caller, self.engine.request(Input::Withdrawal));
            let withdrawal = TurnRequest { task, continues_task: true, caller, detached: true, ..blank };
            let _ = timeout(CANCEL_WAIT, self.engine.submit(last.key, withdrawal).await?.outcome()).await;
        }
        let task = self.read(id).await?;
        let was_too_late = matches!(task.last.state, TurnState::Completed | TurnState::Failed | TurnState::Interrupted);
        if was_too_late { Err(TaskError::Ended) } else { Ok(task) }
    }
}
