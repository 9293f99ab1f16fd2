//! Stored columns as domain values. What cannot be decoded makes its conversation unreadable.

use super::{unreadable, unwritable};
use crate::{
    adapters::stored,
    domain::{event::Entry, ids::ConversationKey, request::Ticket},
    ports::{StoreError, StoreResult},
};

/// A row of `entries`: turn, seq, format and events.
pub type EntryRow = (i64, i64, i64, String);

pub fn read_entry((turn, seq, format, events): EntryRow) -> StoreResult<Entry> {
    let events = stored::read_events(format, &events).map_err(unreadable)?;
    Ok(Entry { turn: turn.cast_unsigned(), seq: seq.cast_unsigned(), events, ..Entry::default() })
}

pub fn read_ticket(json: &str) -> StoreResult<Ticket> {
    stored::read_ticket(json).map_err(unreadable)
}

pub fn write_ticket(ticket: &Ticket) -> StoreResult<String> {
    stored::write_ticket(ticket).map_err(unwritable)
}

pub fn set_aside_error() -> StoreError {
    unreadable("it was set aside; `concierge check` says why")
}

pub fn read_key(user: String, session: String) -> StoreResult<ConversationKey> {
    let (user, session) = (user.try_into(), session.try_into());
    Ok(ConversationKey { user: user.map_err(unreadable)?, session: session.map_err(unreadable)? })
}
