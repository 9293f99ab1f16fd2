//! A user's reminders and scheduled actions, outside a turn.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use uuid::Uuid;

use super::{Engine, Refusal, Update};
use crate::{
    domain::{
        approval::{Approval, Decision},
        ids::{ConversationKey, SessionId, UserId},
        reminder::{Reminder, Wish},
        request::{Input, TurnRequest, request_id},
        rules::Identity,
        schedule,
        thread::sha256_hex,
        timer::{Alarm, Queue},
    },
    ports::{StoreError, StoreResult},
};

/// The withdrawal is stored by then, and comes before the turn of an action that is not yet due.
const WITHDRAWAL_WAIT: Duration = Duration::from_secs(5);

/// For a reminder that has come already. A minute later, its time is refused as past.
const TURNS_SEARCHED: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum ReminderError {
    #[error("This agent has no reminders. Its file needs [reminders].")]
    Off,
    #[error("No such reminder.")]
    NotFound,
    #[error("It was not set: {0}.")]
    Invalid(String),
    #[error("This user has {0} reminders and scheduled actions already. Cancel one first.")]
    TooMany(usize),
    #[error("It was too late to withdraw it. Its conversation says what became of it.")]
    TooLate,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Each with its session, earliest first.
#[derive(Default)]
pub struct Upcoming {
    pub reminders: Vec<(SessionId, Reminder)>,
    pub actions: Vec<(SessionId, Approval)>,
}

impl Engine {
    pub fn keeps_time(&self) -> bool {
        self.ports.timers.is_some()
    }

    pub async fn upcoming(&self, user: &UserId) -> StoreResult<Upcoming> {
        let mut all = Upcoming::default();
        let Some(timers) = &self.ports.timers else { return Ok(all) };
        for stored in timers.upcoming(user).await? {
            let session = stored.key.session;
            match stored.timer.alarm {
                Alarm::Reminder(reminder) => all.reminders.push((session, reminder)),
                Alarm::Cards { scheduled, .. } => {
                    all.actions.extend(scheduled.into_iter().map(|one| (session.clone(), one)))
                }
                _ => {}
            }
        }
        all.actions.sort_by_key(|(_, action)| action.send_at);
        Ok(all)
    }

    /// The same `retry_key` with the same wish gives the same reminder.
    pub async fn remind(
        &self,
        key: &ConversationKey,
        wish: &Wish,
        identity: Identity,
        retry_key: Option<&str>,
    ) -> Result<Reminder, ReminderError> {
        let (profile, now) = (self.profile(), self.now());
        let (policy, timers) = profile.reminders.zip(self.ports.timers.as_ref()).ok_or(ReminderError::Off)?;
        let reminder =
            Reminder::read(wish, &profile.timezone, policy.for_user(&key.user), now).map_err(ReminderError::Invalid)?;
        schedule::check_ahead(reminder.due, &reminder.zone(), now).map_err(ReminderError::Invalid)?;
        let repeatable = |retry_key| sha256_hex(&format!("{retry_key} {} {wish}", key.session))[..12].to_owned();
        let id = format!("rem-{}", retry_key.map_or_else(|| request_id(Uuid::new_v4()), repeatable));
        if let Some((_, first)) = self.upcoming(&key.user).await?.reminders.into_iter().find(|(_, one)| one.id == id) {
            return Ok(first);
        }
        // A store in front of AgentBase Memory reads an older conversation in when it is asked for it.
        let latest = self.turns(key, u64::MAX, if retry_key.is_some() { TURNS_SEARCHED } else { 1 }).await?;
        let reminder = Reminder { id, identity, ..reminder };
        let is_its_turn = |input: &Input| matches!(input, Input::Reminder(occurrence) if occurrence.id == reminder.id);
        if latest.iter().any(|turn| is_its_turn(&turn.ticket.request.input)) {
            return Ok(reminder);
        }
        // It may ring at once, so it counts as a message.
        { self.rate.lock().take(&key.user, &Input::Message(Default::default()), now) }.map_err(Refusal::TooFast)?;
        if !timers.add(key, reminder.clone().into(), policy.per_user).await? {
            return Err(ReminderError::TooMany(policy.per_user));
        }
        self.wakeup(Queue::Turns).by(reminder.due);
        Ok(reminder)
    }

    /// Cancels a reminder, or withdraws a scheduled action.
    pub async fn cancel_upcoming(self: &Arc<Self>, user: &UserId, id: &str) -> Result<(), ReminderError> {
        let (Upcoming { reminders, actions }, timers) = (self.upcoming(user).await?, &self.ports.timers);
        let key = |session| ConversationKey { user: user.clone(), session };
        if let Some(((session, _), timers)) = reminders.into_iter().find(|(_, one)| one.id == id).zip(timers.as_ref()) {
            return timers.remove(&key(session), id).await?.then_some(()).ok_or(ReminderError::NotFound);
        }
        let (session, action) = actions.into_iter().find(|(_, one)| one.id == id).ok_or(ReminderError::NotFound)?;
        let request = TurnRequest { detached: true, ..self.request(Input::Decisions(vec![Decision::new(id, false)])) };
        let is_due = action.send_at.is_some_and(|at| at <= request.received_at);
        let mut following = self.submit(key(session), request).await?;
        match timeout(WITHDRAWAL_WAIT, following.outcome()).await {
            Ok(Update::Ended(report)) if report.receipts.iter().any(|one| one.id == id && one.is_news()) => {
                Err(ReminderError::TooLate)
            }
            Err(_) if is_due => Err(ReminderError::TooLate),
            _ => Ok(()),
        }
    }
}
