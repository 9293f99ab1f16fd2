//! Turns, seen as a task.

use serde_json::json;

use crate::{
    adapters::{
        a2a::{
            APPROVAL_EXTENSION,
            model::{Artifact, Message, Part, State, Status, Task, TaskRef},
        },
        wire::{self, why_unanswered},
    },
    domain::{
        approval::Receipt,
        record::{TurnRecord, Utterance},
        report::{Report, TurnState, paragraphs},
        request::Caller,
    },
};

pub fn state_of(turn: TurnState) -> State {
    match turn {
        TurnState::Queued => State::Submitted,
        TurnState::Working => State::Working,
        TurnState::Completed => State::Completed,
        TurnState::InputRequired => State::InputRequired,
        TurnState::Failed | TurnState::Interrupted => State::Failed,
        TurnState::Cancelled => State::Canceled,
    }
}

pub fn task_ref(turn: &TurnRecord) -> TaskRef {
    TaskRef { id: turn.ticket.request.task.clone(), context: turn.key.session.to_string() }
}

pub fn reply_artifact(text: String) -> Artifact {
    Artifact { id: "reply".into(), parts: vec![Part::Text(text)] }
}

/// `seed` makes its id, which is the same on every read.
pub fn agent_message(of: &TaskRef, seed: &str, parts: Vec<Part>) -> Message {
    let id = format!("msg-{}", uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, seed.as_bytes()));
    Message { id, parts, context: Some(of.context.clone()), task: Some(of.id.clone()), ..Message::default() }
}

/// How a turn ended. A caller with the approval extension also gets `receipts` and the open approvals as data.
pub fn final_status(of: &TaskRef, request_id: &str, report: &Report, receipts: Option<&[Receipt]>) -> Status {
    let text = match report.state {
        TurnState::Completed => String::new(),
        TurnState::InputRequired => report.response(),
        _ => paragraphs([&format!("{} (request {request_id})", why_unanswered(report)), &report.notice]),
    };
    let approvals = report.shown_cards();
    let data = receipts.map(|receipts| {
        let approvals: Vec<wire::Approval> = wire::all(approvals.to_vec());
        let receipts: Vec<wire::Receipt> = wire::all(receipts.to_vec());
        let mut data =
            json!({ "approvals": approvals, "receipts": receipts, "receipts_complete": report.receipts_complete });
        let sources: Vec<wire::Source> = wire::all(report.outputs.sources().cloned());
        if !sources.is_empty() {
            data["sources"] = json!(sources);
        }
        if let Some(spend) = report.usage {
            data["usage"] = json!(wire::Usage::from(spend));
        }
        Part::Data(data)
    });
    let extensions = data.iter().map(|_| APPROVAL_EXTENSION.to_owned()).collect();
    let parts: Vec<_> = (!text.is_empty()).then_some(Part::Text(text)).into_iter().chain(data).collect();
    let message = (!parts.is_empty()).then(|| Message { extensions, ..agent_message(of, request_id, parts) });
    Status { state: state_of(report.state), message, at: Some(report.at) }
}

/// `last` is the latest of `turns`.
pub fn task(turns: &[TurnRecord], last: &TurnRecord, relays: bool, history_length: Option<usize>) -> Task {
    let (of, request) = (task_ref(last), &last.ticket.request);
    let mut receipts: Vec<Receipt> = Vec::new();
    for receipt in turns.iter().filter_map(|turn| turn.report.as_ref()).flat_map(|report| &report.receipts) {
        receipts.retain(|earlier| earlier.id != receipt.id);
        receipts.push(receipt.clone());
    }
    let status = match &last.report {
        Some(report) => {
            final_status(&of, &request.id, report, (relays || request.caller == Caller::Relay).then_some(&receipts))
        }
        None => Status { state: state_of(last.state), message: None, at: Some(last.updated_at()) },
    };
    let answer = last.report.as_ref().filter(|report| report.state == TurnState::Completed).map(Report::response);
    let mut history: Vec<_> = turns.iter().flat_map(|turn| messages(&of, turn)).collect();
    history.drain(..history.len().saturating_sub(history_length.unwrap_or(usize::MAX)));
    Task {
        artifacts: answer.filter(|text| !text.is_empty()).map(reply_artifact).into_iter().collect(),
        of,
        status,
        history,
    }
}

fn messages(of: &TaskRef, turn: &TurnRecord) -> Vec<Message> {
    let request = &turn.ticket.request;
    let message = |said: Utterance| {
        let message = agent_message(of, &request.id, vec![Part::Text(said.text)]);
        let id = said.from_user.then(|| request.message_id.clone().unwrap_or_else(|| request.id.clone()));
        Message { id: id.unwrap_or(message.id), from_user: said.from_user, ..message }
    };
    turn.utterances().into_iter().map(message).collect()
}
