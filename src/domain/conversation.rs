//! A conversation's state. `fold` builds it from the journal.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    approval::{Approval, Receipt, ReceiptStatus},
    call::{Job, MemoryOperation, Risk},
    content::{Content, Reasoning, Status, ToolCall, ToolResult, value_tokens},
    file::FileRef,
    language::Language,
    report::{Running, TurnState},
    request::{Caller, Ticket},
    rules::{Identity, Rule},
    spending::Spend,
    step::{self, Step},
    thread::Thread,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Conversation {
    /// The id of the first turn.
    pub origin: String,
    /// That of the latest message whose language could be told.
    pub language: Option<Language>,
    pub summary: Option<String>,
    /// The turns since the summary, the open one included.
    pub exchanges: Vec<Exchange>,
    /// What the model took after it had refused more.
    pub room: Option<Room>,
    pub pending: Vec<Pending>,
    /// The latest, for a decision that comes too late.
    pub receipts: Vec<Receipt>,
    /// By agent label.
    pub threads: BTreeMap<String, Thread>,
    /// Where a write may have gone through unseen.
    pub uncertain_targets: BTreeSet<String>,
    /// Approved calls with an unknown outcome and a remote task to ask about, by turn number.
    pub unsettled: Vec<(u64, Call)>,
    /// From a turn that had no answer or no user, for the next one to tell.
    pub unreported_receipts: Vec<Receipt>,
    /// An agent, a tool or a file has written into it. A summary carries that on, so it stays set.
    pub has_outside_text: bool,
    /// The reply that showed the open cards also asked something else.
    pub has_other_question: bool,
    /// The approvals that the last turn had a yes for.
    pub just_approved: Vec<String>,
    /// The latest, which outlast the summary of their turns.
    pub files: Vec<FileRef>,
    pub background: Vec<Suspended>,
    /// The user's own, as they last gave it.
    pub timezone: Option<String>,
    /// The last turn that answered the user, and how they asked.
    pub last_asked: Option<(u64, Caller)>,
    pub open: Option<OpenTurn>,
}

/// A call that has outlasted its turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Suspended {
    /// That of its approval, or else of its line in the ledger.
    pub id: String,
    pub call: Call,
    /// The model's own call, which it is shown again with the result.
    pub step: Step,
    /// By then, the process that sent it must have said that it still follows it.
    pub followed_until: Timestamp,
}

impl Suspended {
    pub fn shown(&self) -> Option<Running> {
        let job = self.call.job.as_ref()?;
        let action = self.call.approval.as_ref().map_or_else(|| job.action(), |approval| approval.action.clone());
        Some(Running { id: self.id.clone(), target: job.target().to_owned(), action, since: self.call.sent?.1 })
    }
}

/// What was said in one turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Exchange {
    pub said: Said,
    pub at: Option<Timestamp>,
    /// What has become of earlier calls. It is kept here, so that their results never change.
    pub sequels: Vec<Sequel>,
    /// The facts that were recalled for it, if they are few enough to stay with it.
    pub facts: Vec<String>,
    pub steps: Vec<Step>,
    /// Set if the turn ended with no answer from the model.
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Said {
    Message(Content),
    Decision {
        approved: bool,
        language: Option<Language>,
    },
    Reminder(String),
    /// An approver or the engine began the turn.
    Nothing,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Sequel {
    NeverSent(Receipt),
    /// Its outcome had been unknown, or another agent held it.
    NowKnown(Receipt),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Ending {
    pub state: TurnState,
    /// What the user was told.
    pub reply: String,
    /// The model may have failed for something in this turn.
    pub is_suspect: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Room {
    pub tokens: usize,
    /// The model may change, and a refusal may have had another cause.
    pub until_turn: u64,
}

/// An approval with the call that a yes releases.
#[derive(Debug, Clone, PartialEq)]
pub struct Pending {
    pub approval: Approval,
    pub job: Job,
    pub asked_in: u64,
    pub task: String,
    /// The model's own call and reasoning, which some models must be shown again.
    pub call: ToolCall,
    pub reasoning: Option<Reasoning>,
    pub hold: Hold,
}

/// What the engine keeps with an approval, and shows nobody.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hold {
    /// The target's address when the card was shown. `None` if that was not recorded.
    pub address: Option<String>,
    /// Of whoever asked, for the rules to see when an approver decides.
    pub identity: Identity,
    /// The strictest rule that matched.
    pub rule: Option<String>,
    /// The roles that have approved exactly this action.
    pub granted: Vec<String>,
    /// The last approver's.
    pub reason: Option<String>,
    /// The remote task that raised it.
    pub thread: Option<Thread>,
    /// The card that a new one is put in front of. Without it, it goes last.
    pub ahead_of: Option<String>,
    /// The approval that it was put back for. It fails if that does.
    pub behind: Option<String>,
    /// What a tool's adapter needs to go on with the call that asked.
    pub resume: Option<String>,
    /// The user's, to the card's form. A question that is released without one was declined.
    pub answer: Option<Value>,
    /// The agent that raised it has no approval extension, but a way of its own to ask.
    pub is_from_plain_agent: bool,
    /// Who gave the last yes, if it was not sent then.
    pub approved_by: Option<String>,
}

impl Pending {
    /// A call waits for its form, here or at another agent, and hears even of a no.
    pub fn is_question(&self) -> bool {
        self.hold.resume.is_some() || self.approval.form.is_some() && matches!(self.job, Job::Decide { .. })
    }

    /// Another agent has the user's yes and waits for its own approver, so only that agent can end it.
    pub fn is_held_elsewhere(&self) -> bool {
        self.approval.is_confirmed && matches!(self.job, Job::Decide { .. })
    }

    /// It has its yes, and follows an action that is in the background.
    pub fn is_queued(&self) -> bool {
        self.approval.waits_for_time() && self.hold.behind.is_some() && !self.is_held_elsewhere()
    }

    /// Its id at the agent with this label, if that agent raised it.
    pub fn id_at(&self, label: &str) -> Option<&str> {
        match &self.job {
            Job::Decide { agent, approval, .. } if agent.label == label => Some(approval),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct OpenTurn {
    pub ticket: Ticket,
    pub model_calls: usize,
    pub spent: Spend,
    pub recalled: Option<Vec<String>>,
    /// Those of `recalled` that every booking must carry.
    pub pinned: Vec<String>,
    pub recalled_all: bool,
    pub memories_used: Vec<String>,
    pub calls: Vec<Call>,
    pub receipts: Vec<Receipt>,
    pub question: Option<String>,
}

/// A call of the open turn. It waits while it has neither `sent` nor `ended`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Call {
    pub id: String,
    /// Known once it is released or sent.
    pub job: Option<Job>,
    /// The approval that was given for it.
    pub approval: Option<Approval>,
    pub decided_by: Option<String>,
    pub hold: Hold,
    pub sent: Option<(Risk, Timestamp)>,
    pub thread: Option<Thread>,
    pub ended: Option<(Status, Timestamp)>,
    /// The agent said that it changed nothing beyond its receipts.
    pub receipts_complete: bool,
    /// Its id in the background, if it has come back from there.
    pub resumes: Option<String>,
}

impl Call {
    pub fn is_waiting(&self) -> bool {
        self.sent.is_none() && self.ended.is_none()
    }

    pub fn is_running(&self) -> bool {
        self.sent.is_some() && self.ended.is_none()
    }

    pub fn has_status(&self, wanted: Status) -> bool {
        self.ended.is_some_and(|(status, _)| status == wanted)
    }

    /// A person said yes to it, in this turn.
    pub fn was_released(&self) -> bool {
        self.approval.is_some() && !self.decided_by.as_deref().is_some_and(Rule::is_label)
    }

    /// Sending it again changes nothing.
    pub fn only_reads(&self) -> bool {
        let is_read =
            matches!(self.job, Some(Job::Tool { .. } | Job::Memory { operation: MemoryOperation::Recall, .. }));
        is_read && matches!(self.sent, Some((Risk::ReadOnly, _)))
    }

    pub fn has_reply(&self) -> bool {
        self.ended.is_some_and(|(status, _)| status.is_reply())
    }

    /// `None` unless it was approved.
    pub fn receipt(&self, status: ReceiptStatus, result: impl Into<String>) -> Option<Receipt> {
        Some(Receipt {
            decided_by: self.decided_by.clone().or(self.hold.approved_by.clone()),
            decided_as: self.hold.granted.last().cloned(),
            reason: self.hold.reason.clone(),
            ..self.approval.as_ref()?.receipt(status, result)
        })
    }

    pub fn agent_label(&self) -> Option<&str> {
        Some(&self.job.as_ref()?.agent()?.label)
    }
}

impl Exchange {
    pub fn new(said: Said, at: Option<Timestamp>) -> Self {
        Self { said, at, sequels: Vec::new(), facts: Vec::new(), steps: Vec::new(), ending: None }
    }

    /// Those of its message, and of its results.
    pub fn files(&self) -> impl Iterator<Item = &FileRef> {
        let message = if let Said::Message(content) = &self.said { Some(content) } else { None };
        let results = step::calls(&self.steps).filter_map(|call| Some(&call.result.as_ref()?.content));
        message.into_iter().chain(results).flat_map(Content::files)
    }

    /// Empty for a decision.
    pub fn message(&self) -> Cow<'_, str> {
        match &self.said {
            Said::Message(content) => content.text(),
            Said::Reminder(message) => message.into(),
            Said::Decision { .. } | Said::Nothing => "".into(),
        }
    }
}

impl Conversation {
    /// What it takes in memory, within a small factor.
    pub fn rough_bytes(&self) -> usize {
        const OF_A_RECORD: usize = 1_000;
        let steps = || self.exchanges.iter().flat_map(|exchange| &exchange.steps);
        let results = steps().flat_map(|step| step.content.calls()).filter_map(|call| call.result.as_ref());
        let texts = (steps().map(|step| 4 * step.content.tokens()))
            .chain(results.map(|result| result.whole.as_ref().map_or(0, |whole| whole.text.len())))
            .chain(self.exchanges.iter().map(|exchange| exchange.message().len()))
            .chain(self.receipts.iter().map(|receipt| receipt.result.len()))
            .chain(self.pending.iter().map(|pending| 12 * pending.call.arguments.as_ref().map_or(0, value_tokens)));
        texts.map(|bytes| bytes + OF_A_RECORD).sum()
    }

    /// The model's call with this id, and the step that made it.
    pub fn find_call(&self, id: &str) -> Option<(&Step, &ToolCall)> {
        let mut steps = self.exchanges.iter().flat_map(|exchange| &exchange.steps).rev();
        steps.find_map(|step| Some((step, step.content.calls().find(|call| call.id == id)?)))
    }

    pub fn result_of(&self, call: &Call) -> Option<&ToolResult> {
        step::calls(self.latest_steps()).rfind(|made| made.id == call.id)?.result.as_ref()
    }

    /// What it was put back for still waits.
    pub fn is_put_back(&self, card: &Pending) -> bool {
        card.hold
            .behind
            .as_ref()
            .is_some_and(|id| self.is_in_background(id) || self.pending.iter().any(|other| other.approval.id == *id))
    }

    pub fn is_in_background(&self, id: &str) -> bool {
        self.background.iter().any(|suspended| suspended.id == id)
    }

    /// The model's call with this id as a step of its own, for showing it again.
    pub fn call_alone(&self, id: &str) -> (Option<Reasoning>, ToolCall) {
        let alone = |(step, call): (&Step, &ToolCall)| {
            // Gemini signs only the first call of a step.
            let extra = call.extra.clone().or_else(|| step.content.calls().next()?.extra.clone());
            (step.content.reasoning().cloned(), ToolCall { extra, result: None, ..call.clone() })
        };
        self.find_call(id).map(alone).unwrap_or_default()
    }

    pub fn has_cards_of(&self, label: &str) -> bool {
        self.pending.iter().any(|pending| pending.id_at(label).is_some())
    }

    /// The open turn's steps, or the last one's.
    pub fn latest_steps(&self) -> &[Step] {
        self.exchanges.last().map_or(&[], |exchange| &exchange.steps)
    }
}
