//! An action that waits for the user's yes, and the record of what became of it.

use jiff::Timestamp;
use serde_json::{Value, json};

/// Exactly what would be sent.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Tool { tool: String, arguments: Value },
    Request { request: String },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    pub id: String,
    pub target: String,
    pub action: Action,
    pub expires_at: Timestamp,
    /// An earlier call to this target has an unknown outcome.
    pub may_repeat: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub id: String,
    pub approve: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Receipt {
    pub id: String,
    pub target: String,
    pub action: Action,
    pub status: ReceiptStatus,
    pub result: String,
    /// Who said yes or no. `None` if nobody did, as for an expiry.
    pub decided_by: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReceiptStatus {
    Done,
    /// A plain agent replied; its words say what happened.
    Answered,
    Failed,
    Declined,
    Expired,
    Unknown,
}

impl Action {
    /// On one line, for a model and for measuring.
    pub fn quoted(&self) -> String {
        match self {
            Self::Tool { tool, arguments } => json!({ "tool": tool, "arguments": arguments }),
            Self::Request { request } => json!({ "request": request }),
        }
        .to_string()
    }
}

impl Approval {
    pub fn receipt(&self, status: ReceiptStatus, result: impl Into<String>) -> Receipt {
        let (id, target, action) = (self.id.clone(), self.target.clone(), self.action.clone());
        Receipt { id, target, action, status, result: result.into(), decided_by: None }
    }
}

impl Receipt {
    /// The user approved it, so they must hear how it went.
    pub fn is_news(&self) -> bool {
        !matches!(self.status, ReceiptStatus::Declined | ReceiptStatus::Expired)
    }
}
