//! Collects a turn's model calls and their cost, until its next entry stores them.

use jiff::{Timestamp, civil::Date};
use parking_lot::Mutex;

use crate::domain::{
    recording::{ModelCall, Recording},
    spending::{Charge, Spend},
};

#[derive(Default)]
pub struct Meter(Mutex<State>);

#[derive(Default)]
struct State {
    recording: Recording,
    /// For the reply. It also holds what the team's other agents have charged themselves.
    spend: Spend,
    /// As it is to be stored if its turn is stopped.
    running: Option<(ModelCall, Charge)>,
}

impl State {
    fn add(&mut self, (call, charge): (ModelCall, Charge)) {
        self.spend += call.spend;
        self.recording.charges.extend((call.spend.calls > 0).then_some(Charge { spend: call.spend, ..charge }));
        self.recording.calls.push(call);
    }
}

impl Meter {
    pub fn begin(&self, call: ModelCall, agent: &str, day: Date) {
        let charge = Charge { day, agent: agent.to_owned(), model: call.model.clone(), spend: Spend::default() };
        self.0.lock().running = Some((call, charge));
    }

    pub fn note_request(&self, body: String) {
        if let Some((call, _)) = &mut self.0.lock().running {
            call.request = body;
        }
    }

    /// Of text that the running call has streamed.
    pub fn note_output(&self, spend: Spend) {
        if let Some((call, _)) = &mut self.0.lock().running {
            call.spend += Spend { calls: 0, ..spend };
        }
    }

    /// Ends the running call, if there is one.
    pub fn end(&self, now: Timestamp, outcome: impl FnOnce(&mut ModelCall)) {
        let mut state = self.0.lock();
        let Some((mut call, charge)) = state.running.take() else { return };
        call.elapsed_ms = now.duration_since(call.started_at).as_millis().try_into().unwrap_or(0);
        outcome(&mut call);
        state.add((call, charge));
    }

    /// What a specialist says that it spent. One in this process has been charged already.
    pub fn add_reported(&self, spend: Spend, charge: Option<Charge>) {
        let mut state = self.0.lock();
        state.spend += spend;
        state.recording.charges.extend(charge);
    }

    pub fn take_spend(&self) -> Spend {
        std::mem::take(&mut self.0.lock().spend)
    }

    pub fn take_recording(&self) -> Recording {
        std::mem::take(&mut self.0.lock().recording)
    }
}
