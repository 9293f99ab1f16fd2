//! The rules of a conversation.
//!
//! Invariant: no I/O, clock or randomness, so a journal always replays alike.

pub mod approval;
pub mod call;
pub mod catalog;
pub mod claims;
pub mod consent;
pub mod conversation;
pub mod dates;
pub mod event;
pub mod fitting;
pub mod history;
pub mod ids;
pub mod language;
pub mod memory;
pub mod model;
pub mod parts;
pub mod phrases;
pub mod profile;
pub mod prompt;
pub mod rate;
pub mod report;
pub mod request;
pub mod retry;
pub mod routing;
pub mod schema;
pub mod split;
pub mod text;
pub mod thread;
pub mod turn;
