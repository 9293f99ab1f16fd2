//! What the model is asked, and what is done when it refuses.

use std::{borrow::Cow, collections::HashSet};

use super::{Effect, Turn};
use crate::domain::{
    approval::ReceiptStatus,
    conversation::{Call, Room},
    event::Event,
    file::FileKind,
    fitting,
    model::{Fault, ModelError, ModelRequest, Situation},
    prompt::{self, Retreat},
    split,
    step::{Finish, Step},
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
        if self.conduct().recalls && self.open().recalled.is_none() {
            return self.effects.push(Effect::Recall);
        }
        let request = self.request(self.retreat);
        let images = self.state.exchanges.last().into_iter().flat_map(|exchange| exchange.files());
        let pictures = request.rounds.last().map_or(0, |round| round.pictures().count());
        self.is_blind = pictures < images.filter(|file| file.kind == FileKind::Image).count();
        self.may_split = request.reply_schema.is_some();
        let effect = self.summary_before(&request).unwrap_or(Effect::AskModel(Box::new(request)));
        self.effects.push(effect);
    }

    fn situation(&self) -> Situation {
        Situation {
            catalog: self.setting.catalog.clone(),
            now: self.now.to_zoned_datetime(self.setting.profile.timezone.clone()),
            language: self.language(),
            recalled: self.open().recalled.clone().unwrap_or_default(),
            pinned: self.open().pinned.clone(),
            had_cards: self.had_cards(),
            is_only_consent: self.open().calls.iter().any(Call::was_released),
            user: self.setting.user.clone(),
        }
    }

    fn had_cards(&self) -> bool {
        let turn = self.open();
        self.state.pending.iter().any(|pending| !pending.approval.is_confirmed && pending.asked_in < turn.ticket.number)
            || turn.receipts.iter().any(|receipt| receipt.status == ReceiptStatus::Declined)
    }

    fn request(&self, retreat: Retreat) -> ModelRequest {
        let retreat = Retreat { room: retreat.room.or(self.known_room()), ..retreat };
        let mut request =
            prompt::conversation(&self.setting.profile, &self.state, &self.opened, self.situation(), retreat);
        if self.must_answer {
            prompt::for_wording(&mut request);
        }
        if self.conduct().guided {
            self.guide(&mut request);
        }
        request
    }

    fn known_room(&self) -> Option<usize> {
        self.state.room.filter(|room| self.open().ticket.number <= room.until_turn).map(|room| room.tokens)
    }

    fn summary_before(&mut self, request: &ModelRequest) -> Option<Effect> {
        let (budget, room) = (self.conduct().context_tokens, self.known_room().unwrap_or(usize::MAX));
        let besides_history = request.tokens_besides_rounds();
        // Tools that take most of the budget must not leave the conversation with no past.
        let for_history = budget.min(room).saturating_sub(besides_history).max(budget.min(room) / 4);
        let piece = budget.max(SMALLEST_PIECE).min(room) * 3 / 4;
        let profile = &self.setting.profile;
        let is_whole = request.rounds.len() == self.state.exchanges.len();
        let rounds = match is_whole {
            true => Cow::from(&request.rounds),
            false => prompt::rounds(&self.state.exchanges, profile, &self.situation()).into(),
        };
        let turns = fitting::due_for_summary(&rounds, for_history, piece)?;
        self.summaries_left = self.summaries_left.checked_sub(1)?;
        Some(Effect::Summarise { turns, request: Box::new(prompt::summary(&self.state, profile, turns, piece)) })
    }

    pub(super) fn take_summary(&mut self, turns: usize, reply: Result<Step, ModelError>) {
        match reply.ok().filter(|step| step.finish == Finish::Complete && !step.text().trim().is_empty()) {
            Some(step) => {
                self.state.exchanges.drain(..turns);
                self.state.summary = Some(step.text().into_owned());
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
            Ok(mut step) => {
                self.is_blind |= step.generation.as_ref().is_some_and(|generation| generation.is_blind);
                self.keep_retreat();
                if !(std::mem::take(&mut self.may_split) && step.is_answer() && step.text().starts_with(['{', '`'])) {
                    return self.accept(step);
                }
                // With no call in it, the model is asked again in the usual way.
                let calls = split::read(&step.text());
                self.is_split_whole = self.parts(&self.message()).0.len() == calls.len();
                if !calls.is_empty() {
                    step.content = Step::new(step.content.reasoning().cloned(), "", calls).content;
                    self.accept(step);
                }
            }
            Err(error) => match self.next_retreat(error.fault) {
                Some(retreat) => {
                    (self.retreat, self.retreats_left) = (retreat, self.retreats_left - 1);
                    self.was_refused |= error.fault != Fault::ServerError;
                }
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
        if fault != Fault::Overflow && self.request(plain).rounds != refused.rounds {
            return Some(plain);
        }
        // A first step is short, since a growing conversation is only just too large.
        let room = if self.retreat.room.is_none() { refused.tokens() * 3 / 4 } else { refused.tokens() / 2 };
        Some(Retreat { room: Some(room), ..self.retreat })
            .filter(|smaller| self.request(*smaller).tokens() < refused.tokens())
    }

    /// What helped is kept, so that the next turn does not begin with the same refusal.
    fn keep_retreat(&mut self) {
        if !self.was_refused {
            return;
        }
        match std::mem::take(&mut self.retreat) {
            Retreat { room: Some(tokens), is_plain } => {
                self.state.room = Some(Room { tokens, until_turn: self.open().ticket.number + TURNS_IN_ROOM });
                self.retreat.is_plain = is_plain;
            }
            Retreat { is_plain: true, .. } => fitting::make_plain(&mut self.state.exchanges),
            Retreat { is_plain: false, .. } => return,
        }
        self.record_state();
    }

    fn accept(&mut self, mut step: Step) {
        let mut taken = HashSet::new();
        for call in step.content.calls_mut() {
            if call.id.is_empty() || taken.contains(&call.id) || self.is_used(&call.id) {
                call.id = self.fresh_call_id(|id| taken.contains(id));
            }
            taken.insert(call.id.clone());
        }
        let is_answer = step.is_answer();
        if is_answer && self.open().calls.is_empty() {
            // Providers want reasoning back only from a turn that called a tool.
            step.content.drop_reasoning();
        }
        self.record(Event::Replied(step));
        if is_answer {
            self.close_with_answer();
        }
    }

    fn is_used(&self, id: &str) -> bool {
        let mut known = self.open().calls.iter().chain(self.state.unsettled.iter().map(|(_, call)| call));
        self.state.find_call(id).is_some() || known.any(|call| call.id == id)
    }

    /// Nine letters and digits, the one form that every provider accepts.
    pub(super) fn fresh_call_id(&self, is_taken: impl Fn(&str) -> bool) -> String {
        let turn = self.open().ticket.number % 0x10000;
        let mut ids = (self.open().calls.len()..).map(|count| format!("c{turn:04x}{count:04x}"));
        ids.find(|id| !is_taken(id) && !self.is_used(id)).unwrap_or_default()
    }
}
