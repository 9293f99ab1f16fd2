//! One turn, from the user's message to an answer.
//!
//! Signals go in; events and effects come out. The driver makes the events durable, then performs the effects.
//!
//! Invariant: a gated call is sent only after `Released`, which only the caller's input produces.
//! Invariant: a call is sent only as `Sent` is recorded, and that happens once.
//! Invariant: each call gets one result, even if refused, cancelled or interrupted.

mod closing;
mod deciding;
mod dispatching;
mod receiving;
#[cfg(test)]
mod simulation;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    call::{AgentRef, CallResult, Job},
    catalog::Catalog,
    conversation::{Call, Conversation, OpenTurn},
    event::Event,
    history::{self, Message, Step},
    model::ModelError,
    report::TurnState,
    request::{Input, Ticket},
    thread::Thread,
};

#[derive(Debug, Clone)]
pub struct Rules {
    pub model_calls: usize,
    pub tool_calls: usize,
    pub calls_per_agent: usize,
    pub context_tokens: usize,
    pub approval_lifetime: Duration,
    pub typed_yes: bool,
    pub recalls: bool,
    /// False on a store that cannot keep two replicas from both sending.
    pub sends_approved: bool,
}

#[derive(Debug)]
pub enum Signal {
    Recalled(Vec<String>),
    /// `None` if the summary failed.
    Summarised {
        messages: usize,
        summary: Option<String>,
    },
    Model(Result<Step, ModelError>),
    TaskOpened {
        call: String,
        thread: Thread,
    },
    Returned {
        call: String,
        result: CallResult,
    },
    Stop(Stop),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Cancelled,
    Interrupted,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Recall,
    /// Summarise this many leading messages.
    Summarise(usize),
    AskModel,
    /// `approved` calls run to their end whatever happens to the turn.
    Send {
        call: String,
        job: Job,
        approved: bool,
    },
    /// Ask what became of a task, and if `patient` wait for its end.
    Inquire {
        call: String,
        agent: AgentRef,
        thread: Thread,
        patient: bool,
    },
    CancelTask {
        agent: AgentRef,
        thread: Thread,
    },
}

pub struct Turn {
    state: Conversation,
    rules: Rules,
    catalog: Arc<Catalog>,
    now: Timestamp,
    stop: Option<Stop>,
    /// A recall, summary or model call is under way.
    thinking: bool,
    summarised: bool,
    /// The message is for the model, and not only an answer to our question.
    for_model: bool,
    /// Calls of earlier turns that we are asking about.
    inquiries: Vec<Call>,
    events: Vec<Event>,
    effects: Vec<Effect>,
    #[cfg(test)]
    removed_guard: Option<simulation::Guard>,
}

impl Turn {
    pub fn new(state: Conversation, rules: Rules, catalog: Arc<Catalog>, now: Timestamp) -> Self {
        Self {
            state,
            rules,
            catalog,
            now,
            stop: None,
            thinking: false,
            summarised: false,
            for_model: true,
            inquiries: Vec::new(),
            events: Vec::new(),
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
            Signal::Stop(stop) => self.halt(stop),
            Signal::Returned { call, result } => self.receive(&call, result),
            Signal::TaskOpened { call, thread } => self.note_task(call, thread),
            // Their effect was abandoned when the turn was stopped.
            Signal::Recalled(_) | Signal::Summarised { .. } | Signal::Model(_) if !self.thinking => {}
            Signal::Recalled(facts) => {
                self.thinking = false;
                self.record(Event::Recalled { facts });
            }
            Signal::Summarised { messages, summary } => {
                self.thinking = false;
                summary.into_iter().for_each(|summary| self.compact(messages, summary));
            }
            Signal::Model(reply) => {
                self.thinking = false;
                match reply {
                    Ok(step) => self.accept(step),
                    Err(error) => self.give_up(&error),
                }
            }
        }
        self.proceed();
    }

    /// What has happened since the last call. No effect may start before the events are durable.
    pub fn take_output(&mut self) -> (Vec<Event>, Vec<Effect>) {
        (std::mem::take(&mut self.events), std::mem::take(&mut self.effects))
    }

    pub fn state(&self) -> &Conversation {
        &self.state
    }

    pub fn into_state(self) -> Conversation {
        self.state
    }

    fn record(&mut self, event: Event) {
        self.state.apply(&event);
        self.events.push(event);
    }

    fn open(&self) -> &OpenTurn {
        self.state.open.as_ref().expect("`begin` opens the turn, and `handle` and `proceed` stop once it has ended")
    }

    fn proceed(&mut self) {
        if self.state.open.is_none() || self.thinking {
            return;
        }
        self.dispatch();
        if self.open().calls.iter().any(Call::is_running) || !self.inquiries.is_empty() {
            return;
        }
        match self.stop {
            Some(Stop::Cancelled) => self.close_unanswered(TurnState::Cancelled),
            Some(Stop::Interrupted) => self.close_unanswered(TurnState::Interrupted),
            None if self.open().question.is_some() => self.close_with_question(),
            None if !self.for_model => self.close_without_model(""),
            None if self.open().model_calls >= self.rules.model_calls => self.apologise(),
            None => self.think(),
        }
    }

    fn think(&mut self) {
        self.thinking = true;
        let effect = if self.rules.recalls && self.open().recalled.is_none() {
            Effect::Recall
        } else if let Some(messages) =
            history::due_for_summary(&self.state.history, self.rules.context_tokens).filter(|_| !self.summarised)
        {
            self.summarised = true;
            Effect::Summarise(messages)
        } else {
            Effect::AskModel
        };
        self.effects.push(effect);
    }

    fn compact(&mut self, messages: usize, summary: String) {
        self.state.history.drain(..messages);
        self.state.summary = Some(summary);
        self.events.push(Event::Snapshot(Box::new(self.state.clone())));
    }

    fn accept(&mut self, mut step: Step) {
        for index in 0..step.calls.len() {
            let (earlier, id) = (&step.calls[..index], &step.calls[index].id);
            let is_taken = |id: &str| earlier.iter().any(|call| call.id == id);
            if id.is_empty() || is_taken(id) || self.is_used(id) {
                step.calls[index].id = self.fresh_call_id(is_taken);
            }
        }
        let answer = step.calls.is_empty().then(|| step.text.clone());
        if answer.is_some() {
            // Providers want reasoning back only with tool calls.
            step.reasoning = None;
        }
        self.record(Event::Replied(step));
        if let Some(answer) = answer {
            self.close_with_answer(answer);
        }
    }

    fn is_used(&self, id: &str) -> bool {
        let in_history = self.state.history.iter().flat_map(Message::calls).any(|call| call.id == id);
        let mut known = self.open().calls.iter().chain(self.state.unsettled.iter().map(|(_, call)| call));
        in_history || known.any(|call| call.id == id)
    }

    /// Nine letters and digits, the one form that every provider accepts.
    fn fresh_call_id(&self, is_taken: impl Fn(&str) -> bool) -> String {
        let turn = self.open().ticket.number % 0x10000;
        let mut ids = (self.open().calls.len()..).map(|count| format!("c{turn:04x}{count:04x}"));
        ids.find(|id| !is_taken(id) && !self.is_used(id)).unwrap_or_default()
    }
}
