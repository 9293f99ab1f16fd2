//! An action that waits for the user's yes, and the record of what became of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    call::Job,
    history::{Reasoning, ToolCall},
};

/// Exactly what would be sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Action {
    Tool { tool: String, arguments: Value },
    Request { request: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    pub target: String,
    pub action: Action,
    pub expires_at: Timestamp,
    /// An earlier call to this target has an unknown outcome.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_repeat: bool,
}

/// An approval with the call that a yes releases.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub approval: Approval,
    pub job: Job,
    pub asked_in: u64,
    pub task: String,
    /// The model's own call and reasoning, which some models must be shown again.
    pub call: ToolCall,
    pub reasoning: Option<Reasoning>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub id: String,
    pub approve: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    pub target: String,
    pub action: Action,
    pub status: ReceiptStatus,
    #[serde(default)]
    pub result: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReceiptStatus {
    Done,
    /// A plain agent replied; its words say what happened.
    Answered,
    Failed,
    Declined,
    Expired,
    Unknown,
}

impl Approval {
    pub fn receipt(&self, status: ReceiptStatus, result: impl Into<String>) -> Receipt {
        let (id, target, action) = (self.id.clone(), self.target.clone(), self.action.clone());
        Receipt { id, target, action, status, result: result.into() }
    }
}

impl Receipt {
    /// The user approved it, so they must hear how it went.
    pub fn is_news(&self) -> bool {
        !matches!(self.status, ReceiptStatus::Declined | ReceiptStatus::Expired)
    }
}
