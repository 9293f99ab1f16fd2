//! Approvals, decisions and receipts as other programs see them, over REST and in the A2A approval extension.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use crate::domain::{
    approval as domain,
    content::nests_within_limit,
    file, form,
    model::Cause,
    report::{Report, TurnState},
    spending::Spend,
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Action {
    Tool {
        tool: String,
        arguments: Value,
    },
    Request {
        request: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<File>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct File {
    id: String,
    name: String,
    media_type: String,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    heading: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<u32>,
    text: String,
}

#[derive(Serialize, Deserialize)]
pub struct Approval {
    id: String,
    target: String,
    action: Action,
    expires_at: Timestamp,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_repeat: bool,
    /// `user`, a role, or `time`. An older agent leaves it out.
    waiting_for: Option<String>,
    /// Who decides after the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    approver: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    editable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    form: Option<Form>,
    #[serde(skip_serializing_if = "Option::is_none")]
    send_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct Form {
    message: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    schema: Value,
    #[serde(rename = "url", skip_serializing_if = "Option::is_none")]
    link: Option<String>,
    #[serde(rename = "under_way", default, skip_serializing_if = "std::ops::Not::not")]
    is_under_way: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Decision {
    id: String,
    approve: bool,
    #[serde(default, deserialize_with = "edit", skip_serializing_if = "Option::is_none")]
    arguments: Option<Value>,
}

/// Reads the arguments of an edit.
pub fn edit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    match Option::<Value>::deserialize(deserializer)? {
        Some(arguments) if !arguments.is_object() || !nests_within_limit(&arguments) => {
            Err(D::Error::custom("`arguments` must be an object, at most 64 levels deep"))
        }
        arguments => Ok(arguments),
    }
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
    #[serde(skip_serializing_if = "Option::is_none")]
    decided_as: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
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

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Usage {
    input_tokens: u64,
    /// Of `input_tokens`.
    #[serde(default)]
    cached_tokens: u64,
    output_tokens: u64,
    model_calls: u64,
    /// Of the calls whose model has a `price`, and null if none has.
    cost: Option<f64>,
}

impl From<Spend> for Usage {
    fn from(spend: Spend) -> Self {
        let Spend { input: input_tokens, cached: cached_tokens, output: output_tokens, calls: model_calls, .. } = spend;
        Self { input_tokens, cached_tokens, output_tokens, model_calls, cost: spend.cost() }
    }
}

impl From<Usage> for Spend {
    fn from(usage: Usage) -> Self {
        let tokens = crate::domain::step::Usage {
            input: usage.input_tokens,
            cached: usage.cached_tokens,
            stored: 0,
            output: usage.output_tokens,
        };
        Self { calls: usage.model_calls.min(u16::MAX.into()), ..Self::of(tokens, None).costing(usage.cost) }
    }
}

/// Converts both ways between two types whose fields or variants have the same names today.
macro_rules! mirror {
    ($wire:ident, $domain:path: $($shape:tt)*) => {
        mirror!(@from $wire, $domain, $($shape)*);
        mirror!(@from $domain, $wire, $($shape)*);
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

mirror!(Form, form::Form: struct { message, schema, link, is_under_way });
mirror!(Source, file::Source: struct { file, heading, page, text });
mirror!(Decision, domain::Decision: struct { id, approve, arguments });
mirror!(Receipt, domain::Receipt: struct { id, target, action, status, result, decided_by, decided_as, reason, summary });
mirror!(Status, domain::ReceiptStatus: enum Done {} Answered {} Failed {} Declined {} Expired {} Unknown {});

impl From<file::FileRef> for File {
    fn from(file::FileRef { id, name, media_type, bytes, .. }: file::FileRef) -> Self {
        Self { id, name, media_type, bytes }
    }
}

impl From<File> for file::FileRef {
    fn from(File { id, name, media_type, bytes }: File) -> Self {
        Self { id, name, media_type, bytes, kind: file::FileKind::Other }
    }
}

impl From<domain::Action> for Action {
    fn from(action: domain::Action) -> Self {
        match action {
            domain::Action::Tool { tool, arguments } => Self::Tool { tool, arguments },
            domain::Action::Request { request, files } => Self::Request { request, files: all(files) },
        }
    }
}

impl From<Action> for domain::Action {
    fn from(action: Action) -> Self {
        match action {
            Action::Tool { tool, arguments } => Self::Tool { tool, arguments },
            Action::Request { request, files } => Self::Request { request, files: all(files) },
        }
    }
}

impl From<domain::Approval> for Approval {
    fn from(approval: domain::Approval) -> Self {
        let nobody = if approval.waits_for_time() { domain::TIME } else { domain::USER };
        let waiting_for = Some(approval.awaited_role().unwrap_or(nobody).to_owned());
        let domain::Approval {
            id,
            target,
            action,
            expires_at,
            may_repeat,
            approver,
            is_confirmed,
            editable,
            note,
            summary,
            form,
            send_at,
        } = approval;
        let (approver, editable) = (approver.filter(|_| !is_confirmed), editable && !is_confirmed);
        Self {
            id,
            target,
            action: action.into(),
            expires_at,
            may_repeat,
            waiting_for,
            approver,
            editable,
            note,
            summary,
            form: form.map(Into::into),
            send_at,
        }
    }
}

impl From<Approval> for domain::Approval {
    fn from(approval: Approval) -> Self {
        let Approval {
            id,
            target,
            action,
            expires_at,
            may_repeat,
            waiting_for,
            approver,
            editable,
            note,
            summary,
            form,
            send_at,
        } = approval;
        let role = waiting_for.filter(|who| who != domain::USER);
        let (is_confirmed, approver) = (role.is_some(), role.or(approver).filter(|who| who != domain::TIME));
        Self {
            id,
            target,
            action: action.into(),
            expires_at,
            may_repeat,
            approver,
            is_confirmed,
            editable,
            note,
            summary,
            form: form.map(Into::into),
            send_at,
        }
    }
}

pub fn all<From: Into<To>, To>(items: impl IntoIterator<Item = From>) -> Vec<To> {
    items.into_iter().map(Into::into).collect()
}

pub fn why_unanswered(report: &Report) -> &'static str {
    match (report.state, report.cause) {
        (TurnState::Cancelled, _) => "The turn was cancelled.",
        (TurnState::Interrupted, _) => "The turn was interrupted by a restart.",
        (_, Some(Cause::ModelBusy)) => "The model is busy. Try again in a minute.",
        (_, Some(Cause::OverBudget)) => "You have reached your limit for today. Try again tomorrow.",
        _ => "The agent could not answer. Its log has the cause under this request id.",
    }
}
