//! Approvals, decisions and receipts as other programs see them, over REST and in the A2A approval extension.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::approval as domain;

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Action {
    Tool { tool: String, arguments: Value },
    Request { request: String },
}

#[derive(Serialize, Deserialize)]
pub struct Approval {
    id: String,
    target: String,
    action: Action,
    expires_at: Timestamp,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_repeat: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Decision {
    id: String,
    approve: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    id: String,
    target: String,
    action: Action,
    status: Status,
    #[serde(default)]
    result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    decided_by: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Done,
    Answered,
    Failed,
    Declined,
    Expired,
    Unknown,
}

/// Converts both ways between two types whose fields or variants have the same names today.
macro_rules! mirror {
    ($wire:ident, $domain:ident: $($shape:tt)*) => {
        mirror!(@from $wire, domain::$domain, $($shape)*);
        mirror!(@from domain::$domain, $wire, $($shape)*);
    };
    (@from $from:path, $to:path, struct { $($field:ident),* }) => {
        impl From<$from> for $to {
            fn from(from: $from) -> Self {
                Self { $($field: from.$field.into()),* }
            }
        }
    };
    (@from $from:path, $to:path, enum $($variant:ident { $($field:ident),* })*) => {
        impl From<$from> for $to {
            fn from(from: $from) -> Self {
                type Source = $from;
                match from {
                    $(Source::$variant { $($field),* } => Self::$variant { $($field),* }),*
                }
            }
        }
    };
}

mirror!(Action, Action: enum Tool { tool, arguments } Request { request });
mirror!(Approval, Approval: struct { id, target, action, expires_at, may_repeat });
mirror!(Decision, Decision: struct { id, approve });
mirror!(Receipt, Receipt: struct { id, target, action, status, result, decided_by });
mirror!(Status, ReceiptStatus: enum Done {} Answered {} Failed {} Declined {} Expired {} Unknown {});

pub fn all<From: Into<To>, To>(items: impl IntoIterator<Item = From>) -> Vec<To> {
    items.into_iter().map(Into::into).collect()
}
