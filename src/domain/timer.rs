//! What waits for the clock. A turn's timers are stored with its entries, so none is lost and none outlives its cause.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    approval::{Approval, Recheck},
    call::Job,
    conversation::{Conversation, Pending},
    language::Language,
    notice::{Notice, PushTarget, Subscription},
    reminder::Reminder,
    request::{Caller, Input, TurnRequest},
    thread::Thread,
};

const CARDS: &str = "cards";
const WHILE_QUEUED: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, PartialEq)]
pub struct Timer {
    /// Unique in its conversation.
    pub id: String,
    pub at: Timestamp,
    pub alarm: Alarm,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Alarm {
    /// The `first` of a conversation's cards expires, or is due to be sent.
    Cards {
        first: String,
        task: String,
        caller: Caller,
        scheduled: Vec<Approval>,
    },
    Reminder(Reminder),
    /// The process that follows a call keeps putting this off. When it rings, another must take over.
    Work(Work),
    Webhook {
        to: String,
        notice: Notice,
    },
    /// It rests until a turn of its task ends.
    Push(PushTarget),
    /// A turn's answer for a chat service, from this part on. Those of one conversation leave in order.
    Chat {
        request_id: String,
        turn: u64,
        part: usize,
    },
}

/// A call in the background.
#[derive(Debug, Clone, PartialEq)]
pub struct Work {
    pub job: Job,
    /// Without a task in it, no other process can pick the call up.
    pub thread: Option<Thread>,
    pub since: Timestamp,
}

/// A slow receiver of notices must not hold up a reminder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Turns,
    Deliveries,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TimerChange {
    Set(Box<Timer>),
    Clear(String),
    /// In whichever of the user's conversations.
    CancelReminder(String),
    /// Rings the pushes of this task.
    Push(String),
}

impl Alarm {
    pub fn queue(&self) -> Queue {
        match self {
            Self::Cards { .. } | Self::Reminder(_) | Self::Work(_) => Queue::Turns,
            Self::Webhook { .. } | Self::Push(_) | Self::Chat { .. } => Queue::Deliveries,
        }
    }

    /// How much of its user's limit it takes.
    pub fn count(&self) -> usize {
        match self {
            Self::Cards { scheduled, .. } => scheduled.len(),
            Self::Reminder(_) => 1,
            Self::Work(_) | Self::Webhook { .. } | Self::Push(_) | Self::Chat { .. } => 0,
        }
    }
}

impl From<Reminder> for Timer {
    fn from(reminder: Reminder) -> Self {
        Self { id: reminder.id.clone(), at: reminder.due, alarm: Alarm::Reminder(reminder) }
    }
}

impl From<Timer> for TimerChange {
    fn from(timer: Timer) -> Self {
        Self::Set(timer.into())
    }
}

impl Timer {
    pub fn is_for_cards(&self) -> bool {
        self.id == CARDS
    }

    /// The turn that it begins, and the timer that takes its place. `None` if it begins none by itself.
    pub fn ring(&self, random: uuid::Uuid, now: Timestamp) -> Option<(TurnRequest, Option<Self>)> {
        let request = |input| TurnRequest::new(input, random, now);
        match self.alarm.clone() {
            Alarm::Cards { first, task, caller, scheduled } => {
                // Scheduled actions are listed from it, so it stays until its turn has set it anew.
                let kept = (!scheduled.is_empty()).then(|| Self { at: now + WHILE_QUEUED, ..self.clone() });
                let input = Input::Recheck(Box::new(Recheck { id: first, approval: None, receipt: None }));
                Some((TurnRequest { task, continues_task: true, caller, ..request(input) }, kept))
            }
            Alarm::Reminder(reminder) => {
                let (identity, accept_language) = (reminder.identity.clone(), Language::detect(&reminder.message));
                let (occurrence, next) = reminder.occur(now);
                let input = Input::Reminder(occurrence.into());
                Some((TurnRequest { identity, accept_language, ..request(input) }, next.map(Self::from)))
            }
            Alarm::Work(_) | Alarm::Webhook { .. } | Alarm::Push(_) | Alarm::Chat { .. } => None,
        }
    }
}

impl Conversation {
    /// Those that its cards and its work need. The cards share one, so that they end or leave together, in order.
    pub fn timers(&self) -> Vec<Timer> {
        let own = || self.pending.iter().filter(|pending| !pending.is_held_elsewhere());
        let is_scheduled = |pending: &&Pending| pending.approval.scheduled_for().is_some();
        let time_of = |pending: &Pending| {
            pending.approval.scheduled_for().filter(|_| !pending.is_queued()).unwrap_or(pending.approval.expires_at)
        };
        let cards = own().min_by_key(|pending| time_of(pending)).map(|first| Timer {
            id: CARDS.into(),
            at: time_of(first),
            alarm: Alarm::Cards {
                first: first.approval.id.clone(),
                task: first.task.clone(),
                caller: self.last_asked.map_or(Caller::Person, |(_, caller)| caller),
                scheduled: own().filter(is_scheduled).map(|pending| pending.approval.clone()).collect(),
            },
        });
        let work = self.background.iter().filter_map(|suspended| {
            let (call, id) = (&suspended.call, suspended.id.clone());
            let work = Work { job: call.job.clone()?, thread: call.thread.clone(), since: call.sent?.1 };
            Some(Timer { id, at: suspended.followed_until, alarm: Alarm::Work(work) })
        });
        cards.into_iter().chain(work).collect()
    }
}

/// What turns the stored timers into the wanted ones.
pub fn changes(stored: &[Timer], wanted: &[Timer]) -> Vec<TimerChange> {
    let gone = stored.iter().filter(|old| wanted.iter().all(|timer| timer.id != old.id));
    let set = wanted.iter().filter(|timer| !stored.contains(timer)).cloned().map(Into::into);
    gone.map(|timer| TimerChange::Clear(timer.id.clone())).chain(set).collect()
}

/// One for each notice and each webhook that wants it. Its id is the delivery's `webhook-id`.
pub fn deliveries(notices: &[Notice], subscriptions: &[Subscription], seq: u64) -> Vec<TimerChange> {
    let pairs = notices.iter().flat_map(|notice| subscriptions.iter().map(move |hook| (notice, hook)));
    let wanted = pairs.filter(|(notice, hook)| notice.news.topic().is_some_and(|topic| hook.topics.contains(&topic)));
    let timer = |(place, (notice, hook)): (usize, (&Notice, &Subscription))| Timer {
        id: format!("msg_{}_{seq}_{place}", notice.request_id),
        at: notice.at,
        alarm: Alarm::Webhook { to: hook.key.clone(), notice: notice.clone() },
    };
    wanted.enumerate().map(timer).map(Into::into).collect()
}
