//! A result's status in words, for a model. No rule reads them back.

use super::{
    content::{Callee, Status, ToolResult},
    file::Picture,
};

pub const TOOL_ERROR: &str = "TOOL_ERROR: ";
pub const INPUT_REQUIRED: &str = "INPUT_REQUIRED: ";
pub const AWAITING_APPROVAL: &str = "AWAITING_APPROVAL: ";
pub const STILL_RUNNING: &str = "STILL_RUNNING: ";
pub const AGENT_WAITS: &str =
    "Not done yet. The system is asking the user to confirm; do not ask again. The agent said:\n";
pub const DENIED_BY_POLICY: &str = "DENIED_BY_POLICY: ";
pub const NOT_ALLOWED: &str = " is not allowed. Tell the user; do not retry or work around it.";
pub const OUTCOME_UNKNOWN: &str = ". OUTCOME_UNKNOWN: the request may have been carried out.";
pub const FORGOTTEN: &str = "Forgotten";
pub const NO_TEXT: &str = "(no text)";

pub fn marked(result: &ToolResult) -> String {
    match (result.status, &result.callee) {
        (Status::Ok, _) => words(result),
        (Status::Question, _) => format!("{INPUT_REQUIRED}{}", words(result)),
        (Status::Awaiting, Some(_)) => format!("{AWAITING_APPROVAL}{AGENT_WAITS}{}", words(result)),
        (Status::Awaiting, None) => format!("{AWAITING_APPROVAL}{}", words(result)),
        (Status::Running, _) => format!("{STILL_RUNNING}{}", words(result)),
        (Status::Denied, callee) => {
            let name = callee.as_ref().map_or("", |(Callee::Tool(name) | Callee::Agent(name))| name);
            format!("{DENIED_BY_POLICY}'{name}'{NOT_ALLOWED}")
        }
        (Status::Failed, _) => format!("{TOOL_ERROR}{}", failure(result)),
        (Status::Unknown, _) => format!("{TOOL_ERROR}{}{OUTCOME_UNKNOWN}", failure(result)),
    }
}

/// For a model that takes no images.
pub fn unseen(pictures: &[&Picture]) -> String {
    let line =
        |picture: &&Picture| format!("\n[You cannot see the image {:?}. Say so, and do not guess.]", picture.name);
    pictures.iter().map(line).collect()
}

/// Who failed, and why.
pub fn failure(result: &ToolResult) -> String {
    match &result.callee {
        Some(Callee::Tool(name)) => format!("tool '{name}' failed: {}", words(result)),
        Some(Callee::Agent(name)) => format!("agent '{name}' failed: {}", words(result)),
        None => words(result),
    }
}

fn words(result: &ToolResult) -> String {
    Some(result.content.text()).filter(|text| !text.is_empty()).map_or(NO_TEXT.into(), Into::into)
}
