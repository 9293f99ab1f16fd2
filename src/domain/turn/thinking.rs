//! What the model is asked, and what is done when it refuses.

use super::{Effect, Turn};
use crate::domain::{
    conversation::Room,
    event::Event,
    fitting,
    history::{self, Message, Step},
    model::{Fault, ModelError, ModelRequest, Situation},
    prompt::{self, Retreat},
    split,
};

/// A backlog of summaries is worked off over several turns, so that no user waits for all of it.
pub(super) const SUMMARIES_PER_TURN: usize = 3;
pub(super) const MOST_RETREATS: usize = 6;
/// For how many turns a conversation keeps to the size that the model took after a refusal.
const TURNS_IN_ROOM: u64 = 20;
const SMALLEST_PIECE: usize = 2_000;

impl Turn {
    pub(super) fn think(&mut self) {
        self.thinking = true;
        if self.rules().recalls && self.open().recalled.is_none() {
            return self.effects.push(Effect::Recall);
        }
        let request = self.request(self.retreat);
        self.may_split = request.reply_schema.is_some();
        let effect = self.summary_before(&request).unwrap_or(Effect::AskModel(Box::new(request)));
        self.effects.push(effect);
    }

    fn request(&self, retreat: Retreat) -> ModelRequest {
        let profile = &self.setting.profile;
        let situation = Situation {
            catalog: self.setting.catalog.clone(),
            now: self.now.to_zoned_datetime(profile.timezone.clone()),
            language: self.state.language,
            recalled: self.open().recalled.clone().unwrap_or_default(),
            user: self.setting.user.clone(),
        };
        let retreat = Retreat { room: retreat.room.or(self.known_room()), ..retreat };
        let mut request =
            prompt::conversation(&profile.prompt, profile.rules.context_tokens, &self.state, situation, retreat);
        if self.must_answer {
            prompt::for_wording(&mut request);
        }
        if self.rules().guided {
            self.guide(&mut request);
        }
        request
    }

    fn known_room(&self) -> Option<usize> {
        self.state.room.filter(|room| self.open().ticket.number <= room.until_turn).map(|room| room.tokens)
    }

    fn summary_before(&mut self, request: &ModelRequest) -> Option<Effect> {
        let (budget, room) = (self.rules().context_tokens, self.known_room().unwrap_or(usize::MAX));
        let besides_history = request.tokens() - history::tokens(&request.history);
        // Tools that take most of the budget must not leave the conversation with no past.
        let for_history = budget.min(room).saturating_sub(besides_history).max(budget.min(room) / 4);
        let piece = budget.max(SMALLEST_PIECE).min(room) * 3 / 4;
        let messages = fitting::due_for_summary(&self.state.history, for_history, piece)?;
        self.summaries_left = self.summaries_left.checked_sub(1)?;
        Some(Effect::Summarise { messages, request: Box::new(prompt::summary(&self.state, messages, piece)) })
    }

    pub(super) fn take_summary(&mut self, messages: usize, reply: Result<Step, ModelError>) {
        match reply.ok().filter(|step| !step.truncated && !step.text.trim().is_empty()) {
            Some(step) => {
                self.state.compact(messages, step.text);
                self.record_state();
            }
            None => self.summaries_left = 0,
        }
    }

    fn record_state(&mut self) {
        self.events.push(Event::Snapshot(Box::new(self.state.clone())));
    }

    pub(super) fn take_reply(&mut self, reply: Result<Step, ModelError>) {
        match reply {
            Ok(step) => {
                self.keep_retreat();
                if !(std::mem::take(&mut self.may_split) && step.calls.is_empty() && step.text.starts_with(['{', '`']))
                {
                    return self.accept(step);
                }
                // With no call in it, the model is asked again in the usual way.
                let calls = split::read(&step.text);
                self.is_split_whole = self.parts().0.len() == calls.len();
                if !calls.is_empty() {
                    self.accept(Step { text: String::new(), calls, ..step });
                }
            }
            Err(error) => match self.next_retreat(error.fault) {
                Some(retreat) => (self.retreat, self.retreats_left) = (retreat, self.retreats_left - 1),
                None => self.give_up(error.fault),
            },
        }
    }

    /// Providers word their refusals in too many ways to read them, so any refusal is answered with less.
    fn next_retreat(&self, fault: Fault) -> Option<Retreat> {
        if !fault.may_lie_in_request() || self.retreats_left == 0 {
            return None;
        }
        let (refused, plain) = (self.request(self.retreat), Retreat { is_plain: true, ..self.retreat });
        if fault != Fault::Overflow && self.request(plain).history != refused.history {
            return Some(plain);
        }
        // A first step is short, since a growing conversation is only just too large.
        let room = if self.retreat.room.is_none() { refused.tokens() * 3 / 4 } else { refused.tokens() / 2 };
        Some(Retreat { room: Some(room), ..self.retreat })
            .filter(|smaller| self.request(*smaller).tokens() < refused.tokens())
    }

    /// What helped is kept, so that the next turn does not begin with the same refusal.
    fn keep_retreat(&mut self) {
        match std::mem::take(&mut self.retreat) {
            Retreat { room: Some(tokens), is_plain } => {
                self.state.room = Some(Room { tokens, until_turn: self.open().ticket.number + TURNS_IN_ROOM });
                self.retreat.is_plain = is_plain;
            }
            Retreat { is_plain: true, .. } => fitting::make_plain(&mut self.state.history, &self.state.asides),
            Retreat { is_plain: false, .. } => return,
        }
        self.record_state();
    }

    fn accept(&mut self, mut step: Step) {
        for index in 0..step.calls.len() {
            let (earlier, id) = (&step.calls[..index], &step.calls[index].id);
            let is_taken = |id: &str| earlier.iter().any(|call| call.id == id);
            if id.is_empty() || is_taken(id) || self.is_used(id) {
                step.calls[index].id = self.fresh_call_id(is_taken);
            }
        }
        let is_answer = step.calls.is_empty();
        if is_answer && self.open().calls.is_empty() {
            // Providers want reasoning back only from a turn that called a tool.
            step.reasoning = None;
        }
        self.record(Event::Replied(step));
        if is_answer {
            self.close_with_answer();
        }
    }

    fn is_used(&self, id: &str) -> bool {
        let in_history = self.state.history.iter().flat_map(Message::calls).any(|call| call.id == id);
        let mut known = self.open().calls.iter().chain(self.state.unsettled.iter().map(|(_, call)| call));
        in_history || known.any(|call| call.id == id)
    }

    /// Nine letters and digits, the one form that every provider accepts.
    pub(super) fn fresh_call_id(&self, is_taken: impl Fn(&str) -> bool) -> String {
        let turn = self.open().ticket.number % 0x10000;
        let mut ids = (self.open().calls.len()..).map(|count| format!("c{turn:04x}{count:04x}"));
        ids.find(|id| !is_taken(id) && !self.is_used(id)).unwrap_or_default()
    }
}
