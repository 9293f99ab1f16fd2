//! `ListTasks`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    error::{A2aError, Outcome},
    view,
};
use crate::{
    adapters::{
        a2a::{
            model::{State, Version},
            read::{self, field},
        },
        http::cursors::TaskCursor,
    },
    app::Tasks,
    domain::{
        record::{TaskFilter, TurnRecord},
        report::TurnState,
    },
};

const USUAL_PAGE: usize = 50;
const LARGEST_PAGE: usize = 100;

pub async fn list(all: &Tasks, params: &Value, version: Version, relays: bool) -> Outcome<Value> {
    let page_size = count(params, "pageSize")?.unwrap_or(USUAL_PAGE);
    if !(1..=LARGEST_PAGE).contains(&page_size) {
        return Err(A2aError::invalid(format!("pageSize must be from 1 to {LARGEST_PAGE}.")));
    }
    let history_length = count(params, "historyLength")?.unwrap_or(0);
    let (mut found, total) = match filter(params, page_size + 1)? {
        Some(filter) => all.list(&filter).await?,
        None => (Vec::new(), 0),
    };
    let has_more = found.len() > page_size;
    found.truncate(page_size);
    let mut tasks = Vec::new();
    for last in &found {
        let mut task = match history_length {
            0 => view::task(std::slice::from_ref(last), last, relays, Some(0)),
            length => {
                let task = all.read(&last.ticket.request.task).await?;
                view::task(&task.turns, &task.last, relays, Some(length))
            }
        };
        let with_artifacts = field(params, "includeArtifacts");
        task.artifacts.retain(|_| with_artifacts == true || with_artifacts == "true");
        tasks.push(version.task(&task));
    }
    let token = found.last().filter(|_| has_more).map(page_token).unwrap_or_default();
    Ok(json!({ "tasks": tasks, "nextPageToken": token, "pageSize": page_size, "totalSize": total }))
}

/// `None` if no task of ours could match.
fn filter(params: &Value, limit: usize) -> Outcome<Option<TaskFilter>> {
    let wrong = |name| move || A2aError::invalid(format!("{name} is not valid."));
    let state = Some(&params["status"])
        .filter(|status| !status.is_null())
        .map(|status| read::state(status).ok_or_else(wrong("status")));
    let state = state.transpose()?.filter(|state| *state != State::Unknown);
    let states: Vec<_> = TurnState::ALL.into_iter().filter(|turn| Some(view::state_of(*turn)) == state).collect();
    let since =
        read::text(params, "statusTimestampAfter").map(|at| at.parse().ok().ok_or_else(wrong("statusTimestampAfter")));
    let after = read::text(params, "pageToken").map(|token| read_page_token(token).ok_or_else(wrong("pageToken")));
    let (updated_after, after) = (since.transpose()?, after.transpose()?);
    let session = read::text(params, "contextId").map(str::parse).transpose().ok();
    Ok(session.filter(|_| state.is_none() || !states.is_empty()).map(|session| TaskFilter {
        session,
        states,
        updated_after,
        after,
        limit,
    }))
}

fn page_token(last: &TurnRecord) -> String {
    TaskCursor((last.updated_at(), last.ticket.request.task.clone())).to_string()
}

fn read_page_token(token: &str) -> Option<(Timestamp, String)> {
    token.parse::<TaskCursor>().ok().map(|cursor| cursor.0)
}

/// A whole number that is not negative. Protobuf and query strings may write it as text.
pub fn count(params: &Value, name: &str) -> Outcome<Option<usize>> {
    let value = field(params, name);
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.parse().ok())
        .filter(|number| *number >= 0.0 && number.fract() == 0.0);
    match number {
        None if !value.is_null() => Err(A2aError::invalid(format!("{name} must be a whole number, 0 or above."))),
        number => Ok(number.map(|number| number as usize)),
    }
}
