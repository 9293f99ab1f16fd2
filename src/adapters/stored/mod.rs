//! The stored form of journal entries and tickets, for every store.
//!
//! Invariant: whatever a release has stored is read through `upgrade`, and never rewritten in place.

mod forms;
mod from_1;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use from_1::result_from_markers;

use crate::domain::{event::Event, request::Ticket};

pub const FORMAT: i64 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("a newer release wrote it, in format {0}")]
    Newer(i64),
    /// Without serde's message, which may quote what a user said.
    #[error("its stored text is damaged at line {}, column {}", .0.line(), .0.column())]
    Damaged(#[from] serde_json::Error),
}

#[derive(Clone, Copy)]
pub enum Kind {
    Events,
    Ticket,
}

/// Brings `value` from `format` to the present one.
pub fn upgrade(format: i64, kind: Kind, value: &mut Value) -> Result<(), Unreadable> {
    if format > FORMAT {
        return Err(Unreadable::Newer(format));
    }
    if format < 2 {
        from_1::convert(kind, value);
    }
    Ok(())
}

fn read<T: DeserializeOwned>(format: i64, kind: Kind, json: &str) -> Result<T, Unreadable> {
    if format == FORMAT {
        return Ok(serde_json::from_str(json)?);
    }
    let mut value = serde_json::from_str(json)?;
    upgrade(format, kind, &mut value)?;
    Ok(serde_json::from_value(value)?)
}

pub fn read_events(format: i64, json: &str) -> Result<Vec<Event>, Unreadable> {
    read(format, Kind::Events, json)
}

pub fn write_events(events: &[Event]) -> serde_json::Result<String> {
    serde_json::to_string(events)
}

/// A ticket that is stored by itself names its format, unless that is the first.
pub fn read_ticket(json: &str) -> Result<Ticket, Unreadable> {
    #[derive(Deserialize)]
    struct Label {
        format: Option<i64>,
    }
    read(serde_json::from_str::<Label>(json)?.format.unwrap_or(1), Kind::Ticket, json)
}

pub fn write_ticket(ticket: &Ticket) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Labelled<'a> {
        format: i64,
        #[serde(flatten)]
        ticket: &'a Ticket,
    }
    serde_json::to_string(&Labelled { format: FORMAT, ticket })
}

/// The events without their snapshots, in the format that they were in. `None` if they have none.
pub fn without_snapshots(json: &str) -> Option<String> {
    let mut events: Vec<Value> = serde_json::from_str(json).ok()?;
    let dropped = events.extract_if(.., |event| event.get("snapshot").is_some()).count();
    (dropped > 0).then(|| Value::from(events).to_string())
}
