//! Calls that outlast their turn: letting them go on, taking their result, and stopping them.
//!
//! Invariant: such a call is never sent again, and what was approved with it, to follow it, waits for its end.

use super::{Effect, Turn};
use crate::domain::{
    approval::{Action, Approval, ReceiptStatus},
    call::{CallError, CallResult, Job, Risk},
    content::{Status, ToolResult},
    conversation::{Call, Suspended},
    event::Event,
    report::Running,
};

const MOST_IN_BACKGROUND: usize = 16;
pub(super) const RUNS_ON: &str =
    "it takes long, and goes on in the background. The system will bring its result; do not call it again or guess.";
const STOPPED: &str = "the user stopped it while it ran";

impl Turn {
    pub(super) fn suspend(&mut self, id: &str) {
        let call = self.open().calls.iter().find(|call| call.id == id && call.is_running());
        let Some((call, policy)) = call.zip(self.setting.profile.background) else { return };
        let work = call.approval.as_ref().map_or_else(|| self.action_id(id), |approval| approval.id.clone());
        let followed_until = self.now + policy.lease;
        self.record(Event::Suspended { call: id.to_owned(), id: work.clone(), followed_until });
        self.finish(id.to_owned(), ToolResult::new(Status::Running, RUNS_ON));
        self.effects.push(Effect::KeepFollowing { call: id.to_owned(), work });
    }

    /// Says whether the work was still waited for.
    pub(super) fn take_late_result(&mut self, id: &str, result: CallResult) -> bool {
        let waiting = self.state.background.iter().find(|suspended| suspended.id == id);
        let Some((job, (_, sent_at))) = waiting.and_then(|one| one.call.job.clone().zip(one.call.sent)) else {
            return false;
        };
        let call = self.fresh_call_id(|_| false);
        self.record(Event::Resumed { id: id.to_owned(), call: call.clone(), job, sent_at });
        self.receive(&call, result);
        // They are sent only if it went well.
        let mut ahead = vec![id.to_owned()];
        for pending in self.state.pending.clone().iter().filter(|pending| pending.is_queued()) {
            if pending.hold.behind.iter().any(|behind| ahead.contains(behind)) {
                ahead.push(pending.approval.id.clone());
                self.release_unasked(pending);
            }
        }
        true
    }

    pub(super) fn stop_work(&mut self, id: &str) {
        let Some(call) = self.state.background.iter().find(|one| one.id == id).map(|one| &one.call) else { return };
        if let Some((job, thread)) = call.job.clone().zip(call.thread.clone()) {
            self.effects.push(Effect::CancelTask { job, thread });
        }
        self.take_late_result(id, Err(CallError::Unknown(STOPPED.into())));
    }

    /// A second request would fork an agent's conversation, or repeat the action.
    pub(super) fn objection_from_background(&self, job: &Job) -> Option<ToolResult> {
        let mut running = self.state.background.iter().filter_map(|suspended| suspended.call.job.as_ref());
        let why = if running.any(|other| other == job || other.agent().is_some() && other.agent() == job.agent()) {
            format!("'{}' is still working on the earlier request. The system will bring its result", job.name())
        } else if self.state.background.len() >= MOST_IN_BACKGROUND && !job.is_own() {
            format!("{MOST_IN_BACKGROUND} calls are still running. The user must wait for one, or stop one")
        } else {
            return None;
        };
        Some(ToolResult::held_back(format!("not sent: {why}.")))
    }

    pub(super) fn may_be_changing(&self) -> bool {
        let may_write = |call: &Call| call.approval.is_some() || !matches!(call.sent, Some((Risk::ReadOnly, _)));
        self.state.background.iter().any(|suspended| may_write(&suspended.call))
    }

    pub(super) fn running_work(&self) -> Vec<Running> {
        let shown = |suspended: &Suspended| {
            let (running, job) = (suspended.shown()?, suspended.call.job.as_ref()?);
            let (target, action) = self.as_shown_with_no_card(job);
            Some(if suspended.call.approval.is_some() { running } else { Running { target, action, ..running } })
        };
        self.state.background.iter().filter_map(shown).collect()
    }

    /// A guest sees a call only on its card.
    fn as_shown_with_no_card(&self, job: &Job) -> (String, Action) {
        match self.setting.profile.page.is_for_guests {
            true => (self.setting.profile.title(), Action::request("…")),
            false => (job.target().to_owned(), job.action()),
        }
    }

    /// The engine's lines on the ends that have no receipt, unless the model has told of them.
    pub(super) fn ends_of_work(&self, has_answer: bool) -> Vec<String> {
        let is_stopped = !self.open().ticket.request.input.is_unprompted();
        let line = |call: &Call| {
            let (job, result) = (call.job.as_ref()?, self.state.result_of(call)?);
            let (target, action) = self.as_shown_with_no_card(job);
            let status = match result.status {
                _ if is_stopped && call.only_reads() => {
                    return Some(self.phrases().stopped(&target, &action));
                }
                Status::Unknown => ReceiptStatus::Unknown,
                Status::Denied | Status::Failed => ReceiptStatus::Failed,
                Status::Ok | Status::Question if !has_answer => ReceiptStatus::Answered,
                _ => return None,
            };
            let said = if self.setting.profile.page.is_for_guests { "".into() } else { result.content.text() };
            Some(self.phrases().receipt(&Approval::new("", target, action, self.now).receipt(status, said)))
        };
        self.open()
            .calls
            .iter()
            .filter(|call| call.resumes.is_some() && call.approval.is_none())
            .filter_map(line)
            .collect()
    }
}
