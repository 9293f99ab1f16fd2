//! An action that waits for the user's yes, and the record of what became of it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    claims::{Deed, deed_of},
    content::nests_within_limit,
    file::FileRef,
    form::Form,
};

/// Of an action's JSON. The user must be able to read all that they approve.
const LARGEST_ACTION: usize = 16_000;
pub const LONGEST_REASON: usize = 1_000;
pub const LONGEST_SUMMARY: usize = 500;
/// Stands in the place of a role for whoever asked.
pub const USER: &str = "user";
/// Stands there for an action that has every yes, and waits for its time or for the action before it.
pub const TIME: &str = "time";

/// Exactly what would be sent.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Tool { tool: String, arguments: Value },
    Request { request: String, files: Vec<FileRef> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    pub id: String,
    pub target: String,
    pub action: Action,
    pub expires_at: Timestamp,
    /// An earlier call to this target has an unknown outcome.
    pub may_repeat: bool,
    /// The role that decides after the user's yes.
    pub approver: Option<String>,
    /// The user has said yes, so it waits for `approver`, or else for its time.
    pub is_confirmed: bool,
    pub editable: bool,
    /// The engine's line on why the last yes did not send it.
    pub note: Option<String>,
    /// The action in its tool server's words.
    pub summary: Option<String>,
    /// What its tool asks of the user.
    pub form: Option<Form>,
    /// It is not to be sent before then.
    pub send_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub id: String,
    pub approve: bool,
    /// In place of the action's own, or the answer to its form.
    pub arguments: Option<Value>,
}

/// An approver's decision.
#[derive(Debug, Clone, PartialEq)]
pub struct Review {
    pub decision: Decision,
    pub by: String,
    pub role: String,
    pub reason: Option<String>,
}

/// A look at an approval that nobody asked for: its time may be up, or the agent that holds it has moved on.
#[derive(Debug, Clone, PartialEq)]
pub struct Recheck {
    pub id: String,
    /// As that agent has them.
    pub approval: Option<Approval>,
    pub receipt: Option<Receipt>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Receipt {
    pub id: String,
    pub target: String,
    pub action: Action,
    pub status: ReceiptStatus,
    pub result: String,
    /// Who said yes or no last, or the rule that allowed it. `None` if nobody did, as for an expiry.
    pub decided_by: Option<String>,
    /// The role, if that was an approver.
    pub decided_as: Option<String>,
    pub reason: Option<String>,
    pub summary: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReceiptStatus {
    Done,
    /// Only its own words say what happened: a plain agent's, or those of a tool that asked the user something.
    Answered,
    Failed,
    Declined,
    Expired,
    Unknown,
}

impl Action {
    pub fn request(request: impl Into<String>) -> Self {
        Self::Request { request: request.into(), files: Vec::new() }
    }

    /// The tool's name, or else `target`, which is the agent's.
    pub fn name<'a>(&'a self, target: &'a str) -> &'a str {
        match self {
            Self::Tool { tool, .. } => tool,
            Self::Request { .. } => target,
        }
    }

    /// On one line, for a model and for measuring.
    pub fn quoted(&self) -> String {
        match self {
            Self::Tool { tool, arguments } => json!({ "tool": tool, "arguments": arguments }),
            Self::Request { .. } => self.arguments(),
        }
        .to_string()
    }

    /// What rules see and an edit replaces.
    pub fn arguments(&self) -> Value {
        match self {
            Self::Tool { arguments, .. } => arguments.clone(),
            Self::Request { request, files } if files.is_empty() => json!({ "request": request }),
            Self::Request { request, files } => {
                json!({ "request": request, "files": Value::from_iter(files.iter().map(|file| file.name.as_str())) })
            }
        }
    }

    pub fn fits_on_a_card(&self) -> bool {
        nests_within_limit(&self.arguments()) && self.quoted().len() <= LARGEST_ACTION
    }

    pub fn deed(&self) -> Deed {
        match self {
            Self::Tool { tool: words, .. } | Self::Request { request: words, .. } => deed_of(words),
        }
    }
}

impl Approval {
    pub fn new(id: impl Into<String>, target: impl Into<String>, action: Action, expires_at: Timestamp) -> Self {
        let (may_repeat, approver, is_confirmed, editable, note, summary, form) = Default::default();
        Self {
            id: id.into(),
            target: target.into(),
            action,
            expires_at,
            may_repeat,
            approver,
            is_confirmed,
            editable,
            note,
            summary,
            form,
            send_at: None,
        }
    }

    /// The tool's name, or the agent's.
    pub fn name(&self) -> &str {
        self.action.name(&self.target)
    }

    /// `None` while it waits for the user.
    pub fn awaited_role(&self) -> Option<&str> {
        self.approver.as_deref().filter(|_| self.is_confirmed)
    }

    /// It has every yes that it needs.
    pub fn waits_for_time(&self) -> bool {
        self.is_confirmed && self.approver.is_none()
    }

    /// An id is that of its turn, and then its place in it.
    pub fn is_proposed_with(&self, other: &Self) -> bool {
        self.id.split('-').take(2).eq(other.id.split('-').take(2))
    }

    pub fn scheduled_for(&self) -> Option<Timestamp> {
        self.send_at.filter(|_| self.waits_for_time())
    }

    /// For a card that ends with no answer. `usual` says that nothing was sent, which may not be so.
    pub fn unanswered(&self, usual: ReceiptStatus) -> Receipt {
        let is_under_way = self.form.as_ref().is_some_and(|form| form.is_under_way);
        self.receipt(if is_under_way { ReceiptStatus::Unknown } else { usual }, "")
    }

    pub fn receipt(&self, status: ReceiptStatus, result: impl Into<String>) -> Receipt {
        let (id, target, action) = (self.id.clone(), self.target.clone(), self.action.clone());
        let (result, summary) = (result.into(), self.summary.clone());
        Receipt { id, target, action, status, result, decided_by: None, decided_as: None, reason: None, summary }
    }
}

impl Decision {
    pub fn new(id: impl Into<String>, approve: bool) -> Self {
        Self { id: id.into(), approve, arguments: None }
    }
}

impl Receipt {
    /// The user approved it, so they must hear how it went.
    pub fn is_news(&self) -> bool {
        !matches!(self.status, ReceiptStatus::Declined | ReceiptStatus::Expired) || self.decided_as.is_some()
    }

    pub fn went_well(&self) -> bool {
        matches!(self.status, ReceiptStatus::Done | ReceiptStatus::Answered)
    }

    pub fn may_have_acted(&self) -> bool {
        match self.status {
            ReceiptStatus::Done | ReceiptStatus::Answered | ReceiptStatus::Unknown => true,
            // An agent can act and then fail.
            ReceiptStatus::Failed => matches!(self.action, Action::Request { .. }),
            ReceiptStatus::Declined | ReceiptStatus::Expired => false,
        }
    }
}
