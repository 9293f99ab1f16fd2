//! Splitting a message into what it states and what it asks for.

use std::ops::Range;

use super::facts;
use crate::domain::{
    clauses::{is_refusal, is_request, spans},
    text::words,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Statement,
    Request,
    Refusal,
    /// More detail, or small talk.
    Other,
}

pub struct Clause {
    pub kind: Kind,
    pub span: Range<usize>,
}

pub fn clauses(message: &str) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    for span in spans(message) {
        let text = &message[span.clone()];
        let kind = kind_of(text);
        match (words(text).count(), clauses.last_mut()) {
            (0, _) => {}
            // "peanuts and shrimp" is one clause.
            (1, Some(last)) if kind == Kind::Other => last.span.end = span.end,
            _ => clauses.push(Clause { kind, span }),
        }
    }
    clauses
}

fn kind_of(clause: &str) -> Kind {
    match () {
        () if facts::topic(clause).is_some() => Kind::Statement,
        () if is_refusal(clause) => Kind::Refusal,
        () if is_request(clause) => Kind::Request,
        () => Kind::Other,
    }
}
