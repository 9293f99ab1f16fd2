//! One turn, from the user's message to an answer.
//!
//! Signals go in; events and effects come out. The driver makes the events durable, then performs the effects.
//!
//! Invariant: a gated call is sent only after `Released`, which only the caller's input produces, or `Allowed`.
//! Invariant: a call is sent only as `Sent` is recorded, and that happens once. A read may run again after a crash.
//! Invariant: each call gets one result, even if refused, cancelled or interrupted.

mod asking;
mod carrying_out;
mod checking;
mod closing;
mod deciding;
mod dispatching;
#[cfg(test)]
mod examples;
mod grounding;
mod guiding;
mod holding;
mod judging;
mod looking_up;
mod opening;
mod planning;
mod previewing;
mod receiving;
mod recording;
mod relaying;
mod scheduling;
#[cfg(test)]
mod simulation;
mod suspending;
mod thinking;

use std::{borrow::Cow, sync::Arc};

use jiff::Timestamp;

use super::{
    approval::Action,
    call::{CallResult, Job},
    catalog::Catalog,
    content::Status,
    conversation::{Call, Conversation, OpenTurn},
    event::Event,
    file::{FileRef, Opened},
    ids::UserId,
    language::Language,
    ledger::Line,
    memory::Recall,
    model::{Cause, ModelError, ModelRequest},
    phrasebook::Phrases,
    profile::{Conduct, Profile},
    prompt::Retreat,
    report::TurnState,
    request::{Input, Ticket},
    showing::OpenFiles,
    spending::Spend,
    step::Step,
    thread::Thread,
    timer::{self, Timer, TimerChange},
};

#[derive(Debug)]
pub enum Signal {
    Recalled(Recall),
    /// Each by its id.
    Opened(Vec<(String, Opened)>),
    Summarised {
        turns: usize,
        reply: Result<Step, ModelError>,
    },
    Model(Result<Step, ModelError>),
    /// `None` if the ledger could not be read.
    Recent(Option<Vec<Action>>),
    Previewed {
        call: String,
        result: CallResult,
    },
    TaskOpened {
        call: String,
        thread: Thread,
    },
    Returned {
        call: String,
        result: CallResult,
    },
    /// The call is still running, and the turn is not to wait any longer.
    Outlasted {
        call: String,
    },
    /// `draft` is what the user has seen of a reply that the model is still writing.
    Stop {
        stop: Stop,
        draft: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Cancelled,
    Interrupted,
}

#[derive(Debug)]
pub enum Effect {
    Recall,
    OpenFiles(Vec<FileRef>),
    /// Summarise this many leading turns.
    Summarise {
        turns: usize,
        request: Box<ModelRequest>,
    },
    AskModel(Box<ModelRequest>),
    /// Read the user's recent actions like `job`, and count this one among them until its line is written.
    CountRecent {
        line: String,
        job: Job,
    },
    /// Ask the read-only `job` what `call` would do.
    Preview {
        call: String,
        job: Job,
    },
    /// `approved` calls run to their end whatever happens to the turn.
    Send {
        call: String,
        job: Job,
        approved: bool,
    },
    /// Ask what became of a task, and if `patient` wait for its end.
    Inquire {
        call: String,
        job: Job,
        thread: Thread,
        patient: bool,
    },
    CancelTask {
        job: Job,
        thread: Thread,
    },
    /// Wait for the end of a call that has become `work` in the background.
    KeepFollowing {
        call: String,
        work: String,
    },
}

/// What stays the same throughout a turn.
pub struct TurnSetting {
    pub profile: Arc<Profile>,
    pub catalog: Arc<Catalog>,
    pub user: UserId,
    /// Where the user's last action, in any conversation, has an unknown outcome.
    pub uncertain_targets: Vec<String>,
    /// The user's reminders, and the actions that wait for their time in their other conversations.
    pub upcoming: Vec<Timer>,
}

pub struct Turn {
    state: Conversation,
    setting: TurnSetting,
    now: Timestamp,
    stop: Option<Stop>,
    opened: OpenFiles,
    /// The model did not get the pictures of this turn.
    is_blind: bool,
    /// A recall, summary, model call or opening of files is under way.
    thinking: bool,
    summaries_left: usize,
    retreat: Retreat,
    retreats_left: usize,
    /// The model refused the request outright. A server error may have nothing to do with its size.
    was_refused: bool,
    /// The model has repeated a call whose answer it had, so it gets no more tools.
    must_answer: bool,
    may_split: bool,
    /// A split gave every part of the message its call.
    is_split_whole: bool,
    /// The message is for the model, and not only an answer to our question.
    for_model: bool,
    /// Calls of earlier turns that we are asking about.
    inquiries: Vec<Call>,
    /// A yes could have been meant for the cards or for another question.
    is_yes_unclear: bool,
    /// A card that was open when the turn began had been in a reply to the user.
    has_read_a_card: bool,
    /// The engine answers the message itself.
    own_answer: Option<String>,
    recent: judging::Recent,
    previewing: Option<previewing::Previewing>,
    events: Vec<Event>,
    lines: Vec<Line>,
    /// Those of the conversation that the store holds.
    timers: Vec<Timer>,
    timer_changes: Vec<TimerChange>,
    effects: Vec<Effect>,
    #[cfg(test)]
    removed_guard: Option<simulation::Guard>,
}

impl Turn {
    pub fn new(state: Conversation, setting: TurnSetting, now: Timestamp) -> Self {
        Self {
            timers: state.timers(),
            timer_changes: Vec::new(),
            state,
            setting,
            now,
            stop: None,
            opened: OpenFiles::new(),
            is_blind: false,
            thinking: false,
            summaries_left: thinking::SUMMARIES_PER_TURN,
            retreat: Retreat::default(),
            retreats_left: thinking::MOST_RETREATS,
            was_refused: false,
            must_answer: false,
            may_split: true,
            is_split_whole: false,
            for_model: true,
            inquiries: Vec::new(),
            is_yes_unclear: false,
            has_read_a_card: false,
            own_answer: None,
            recent: judging::Recent::Unasked,
            previewing: None,
            events: Vec::new(),
            lines: Vec::new(),
            effects: Vec::new(),
            #[cfg(test)]
            removed_guard: None,
        }
    }

    /// Starts the ticket's turn, or takes it up where a dead process left it.
    pub fn begin(&mut self, ticket: Ticket, stop: Option<Stop>) {
        self.stop = stop.or((ticket.request.input == Input::Withdrawal).then_some(Stop::Cancelled));
        if self.state.open.as_ref().is_some_and(|open| open.ticket.request.id == ticket.request.id) {
            self.recover();
        } else {
            // The timer that began this turn is gone, so it is set again if the cards still need it.
            if matches!(ticket.request.input, Input::Recheck(_)) {
                self.timers.iter_mut().filter(|timer| timer.is_for_cards()).for_each(|timer| timer.at = Timestamp::MIN);
            }
            self.record(Event::Started(Box::new(ticket)));
            self.decide();
            self.inquire_after_unsettled();
        }
        self.proceed();
    }

    pub fn handle(&mut self, signal: Signal, now: Timestamp) {
        if self.state.open.is_none() {
            return;
        }
        self.now = now;
        match signal {
            Signal::Stop { stop, draft } => self.halt(stop, draft),
            Signal::Returned { call, result } => self.receive(&call, result),
            Signal::Outlasted { call } => self.suspend(&call),
            Signal::TaskOpened { call, thread } => self.note_task(call, thread),
            Signal::Recent(actions) => self.recent.answer(actions),
            Signal::Previewed { call, result } => self.take_preview(&call, result),
            // Their effect was abandoned when the turn was stopped.
            Signal::Recalled(_) | Signal::Opened(_) | Signal::Summarised { .. } | Signal::Model(_)
                if !std::mem::take(&mut self.thinking) => {}
            Signal::Recalled(Recall { facts, pinned, is_all }) => {
                self.record(Event::Recalled { facts, pinned, is_all })
            }
            Signal::Opened(files) => self.opened.extend(files),
            Signal::Summarised { turns, reply } => self.take_summary(turns, reply),
            Signal::Model(reply) => self.take_reply(reply),
        }
        self.proceed();
    }

    /// It comes before the signal of the call that it paid for.
    pub fn count(&mut self, spend: Spend) {
        if self.state.open.is_some() && spend != Spend::default() {
            self.record(Event::Spent(spend));
        }
    }

    /// What has happened since the last call. No effect may start before the events are durable.
    pub fn take_output(&mut self) -> (Vec<Event>, Vec<Effect>) {
        (std::mem::take(&mut self.events), std::mem::take(&mut self.effects))
    }

    /// For the entry that holds those events.
    pub fn take_lines(&mut self) -> Vec<Line> {
        std::mem::take(&mut self.lines)
    }

    /// For the same entry.
    pub fn take_timers(&mut self) -> Vec<TimerChange> {
        let stored = std::mem::replace(&mut self.timers, self.state.timers());
        [timer::changes(&stored, &self.timers), std::mem::take(&mut self.timer_changes)].concat()
    }

    pub fn state(&self) -> &Conversation {
        &self.state
    }

    pub fn into_state(self) -> Conversation {
        self.state
    }

    fn record(&mut self, event: Event) {
        self.lines.extend(self.line_for(&event));
        self.state.apply(&event);
        self.events.push(event);
    }

    fn conduct(&self) -> &Conduct {
        &self.setting.profile.conduct
    }

    fn language(&self) -> Language {
        self.state.language.unwrap_or(self.setting.profile.language)
    }

    fn phrases(&self) -> &Phrases {
        self.setting.profile.phrasebook.of(self.language())
    }

    fn keeps_approvals(&self) -> bool {
        self.open().ticket.request.keep_approvals.unwrap_or(self.conduct().keep_approvals)
    }

    /// The simulation takes each guard away in turn, to show that it would notice.
    #[cfg(test)]
    fn lacks(&self, guard: simulation::Guard) -> bool {
        self.removed_guard == Some(guard)
    }

    /// Empty for a decision.
    fn message(&self) -> Cow<'_, str> {
        self.open().ticket.request.input.text().unwrap_or_default()
    }

    fn open(&self) -> &OpenTurn {
        self.state.open.as_ref().expect("`begin` opens the turn, and `handle` and `proceed` stop once it has ended")
    }

    /// The model answers a message, and words the result of what the user approved.
    fn is_for_model(&self) -> bool {
        let has_result = |call: &Call| {
            call.approval.is_some()
                && call.sent.is_some()
                && !call.has_status(Status::Awaiting)
                && !call.has_status(Status::Running)
        };
        self.for_model || self.open().ticket.request.input.is_from_user() && self.open().calls.iter().any(has_result)
    }

    /// A call waits for something that must be known before it is gated.
    fn is_held_up(&self) -> bool {
        self.recent.is_awaited() || self.awaits_preview()
    }

    fn proceed(&mut self) {
        if self.state.open.is_none() || self.thinking || self.open_files() {
            return;
        }
        self.dispatch();
        if self.open().calls.iter().any(Call::is_running) || !self.inquiries.is_empty() || self.is_held_up() {
            return;
        }
        match self.stop {
            Some(Stop::Cancelled) => self.close_unanswered(TurnState::Cancelled, None),
            Some(Stop::Interrupted) => self.close_unanswered(TurnState::Interrupted, Some(Cause::Internal)),
            None if self.open().question.is_some() || !self.is_for_model() || self.has_the_words() => {
                self.close_without_model()
            }
            None if self.open().model_calls >= self.conduct().model_calls => self.apologise(None),
            None => self.think(),
        }
    }
}
