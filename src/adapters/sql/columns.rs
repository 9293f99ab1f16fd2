//! Stored columns as domain values. What cannot be decoded makes its conversation unreadable.

use crate::{
    adapters::stored,
    domain::{event::Entry, ids::ConversationKey, request::Ticket},
};

/// A row of `entries`: turn, seq, format and events.
pub type EntryRow = (i64, i64, i64, String);

pub fn read_entry((turn, seq, format, events): EntryRow) -> sqlx::Result<Entry> {
    let events = stored::read_events(format, &events).map_err(sqlx::Error::decode)?;
    Ok(Entry { turn: turn.cast_unsigned(), seq: seq.cast_unsigned(), events, ..Entry::default() })
}

pub fn read_ticket(json: &str) -> sqlx::Result<Ticket> {
    stored::read_ticket(json).map_err(sqlx::Error::decode)
}

pub fn write_ticket(ticket: &Ticket) -> sqlx::Result<String> {
    stored::write_ticket(ticket).map_err(|error| sqlx::Error::Encode(error.into()))
}

pub fn set_aside_error() -> sqlx::Error {
    sqlx::Error::decode("it was set aside; `concierge check` says why")
}

pub fn read_key(user: String, session: String) -> sqlx::Result<ConversationKey> {
    let (user, session) = (user.try_into(), session.try_into());
    Ok(ConversationKey { user: user.map_err(sqlx::Error::decode)?, session: session.map_err(sqlx::Error::decode)? })
}
