//! Google ADK's way of asking before a tool runs, as approvals and receipts.
//!
//! It sends its function calls and their responses as data parts. A confirmation is a call that the client answers.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::Part;
use crate::domain::approval::{Action, Approval, Decision, Receipt, ReceiptStatus};

pub const CALL: &str = "function_call";
pub const RESPONSE: &str = "function_response";
const CONFIRMATION: &str = "adk_request_confirmation";
/// The response that a call has while it waits.
const PLACEHOLDER: &str = "This tool call requires confirmation";
const REJECTED: &str = "This tool call is rejected";
const MOST_KEPT: usize = 256;

/// An approval's id holds those of the confirmation and of the call that it is for.
fn ids(approval: &str) -> Option<(String, String)> {
    serde_json::from_str(approval.strip_prefix("adk")?).ok()
}

pub fn approval(part: &Part) -> Option<Approval> {
    let Part::Adk { kind, data } = part else { return None };
    let call = Some(&data["args"]["originalFunctionCall"]).filter(|_| kind == CALL && data["name"] == CONFIRMATION)?;
    let arguments = call.get("args").filter(|args| args.is_object()).cloned().unwrap_or_else(|| json!({}));
    let action = Action::Tool { tool: call["name"].as_str()?.to_owned(), arguments };
    Some(Approval::new(
        format!("adk{}", json!([data["id"].as_str()?, call["id"].as_str()?])),
        "",
        action,
        Timestamp::MAX,
    ))
}

/// `None` if the approval is not ADK's. It must be the only part of its message.
pub fn answer(decision: &Decision) -> Option<Part> {
    let data =
        json!({ "id": ids(&decision.id)?.0, "name": CONFIRMATION, "response": { "confirmed": decision.approve } });
    Some(Part::Adk { kind: RESPONSE.into(), data })
}

/// The confirmations of a task, and what their calls returned.
#[derive(Default)]
pub struct Confirmations {
    asked: Vec<Approval>,
    responses: Vec<(String, Value)>,
}

impl Confirmations {
    /// Its answer may open a new task, whose history lacks the question.
    pub fn expect(&mut self, decision: &Decision) {
        let unknown = Action::request("");
        self.asked.extend(ids(&decision.id).map(|_| Approval::new(&decision.id, "", unknown, Timestamp::MAX)));
    }

    pub fn take(&mut self, parts: &[Part]) {
        for part in parts {
            let is_new = |new: &Approval| self.asked.len() < MOST_KEPT && self.asked.iter().all(|old| old.id != new.id);
            self.asked.extend(approval(part).filter(is_new));
            if let Part::Adk { kind, data } = part
                && let Some(id) = data["id"].as_str().filter(|_| kind == RESPONSE)
                && self.asked.iter().filter_map(|asked| ids(&asked.id)).any(|(_, call)| call == id)
                && !data["response"]["error"].as_str().is_some_and(|error| error.starts_with(PLACEHOLDER))
            {
                self.responses.retain(|(earlier, _)| earlier != id);
                self.responses.push((id.to_owned(), data["response"].clone()));
            }
        }
    }

    pub fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.asked.iter().filter_map(|asked| {
            let (_, call) = ids(&asked.id)?;
            let (_, response) = self.responses.iter().find(|(id, _)| *id == call)?;
            let status = match &response["error"] {
                Value::String(error) if error.starts_with(REJECTED) => ReceiptStatus::Declined,
                Value::Null | Value::Bool(false) if response["status"] != "error" && response["isError"] != true => {
                    ReceiptStatus::Done
                }
                _ => ReceiptStatus::Failed,
            };
            Some(asked.receipt(status, response.to_string()))
        })
    }
}
