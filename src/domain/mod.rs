//! The rules of a conversation.
//!
//! Invariant: no I/O, clock or randomness, so a journal always replays alike.

pub mod addresses;
pub mod admission;
pub mod approval;
pub mod call;
pub mod catalog;
pub mod claims;
pub mod clauses;
pub mod consent;
pub mod content;
pub mod conversation;
pub mod dates;
pub mod event;
pub mod file;
pub mod fitting;
pub mod fold;
pub mod form;
pub mod ids;
pub mod language;
pub mod ledger;
pub mod long_text;
pub mod markers;
pub mod memory;
pub mod model;
pub mod phrasebook;
pub mod phrases;
pub mod profile;
pub mod prompt;
pub mod rate;
pub mod record;
pub mod report;
pub mod request;
pub mod retry;
pub mod routing;
pub mod rules;
pub mod schema;
pub mod selection;
pub mod showing;
pub mod split;
pub mod staff;
pub mod step;
pub mod text;
pub mod thread;
pub mod turn;
pub mod vocabulary;
