//! Splitting a message into what it states and what it asks for.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{after_any, facts};
use crate::domain::text::{spaced, words};

static BREAK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)[.!;,]+(?:\s+|$)(?:(?:and|then|but|và|va|rồi|nhưng)\s+)*|\s+(?:and|then|but|và|va|rồi|nhưng)\s+|\n+|(\?+)\s*").unwrap()
});

/// A clause that begins so is a request of its own, even if nothing on offer matches it.
const REQUESTS: &str = "book|reserve|plan|tell|show|find|check|list|give|cancel|order|send|write|translate|what|which|how|where|who|\
    dat|len|lap|tim|xem|huy|kiem tra|cho toi biet|cho minh biet|cho toi xem|cho minh xem|goi y";
const REFUSALS: &str = "no|nope|don t|do not|never mind|stop|khong|thoi|dung dat|dung lam";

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
    let breaks = BREAK
        .captures_iter(message)
        .map(|found| (found.get(1).map_or(found.get_match().start(), |mark| mark.end()), found.get_match().end()));
    let mut clauses: Vec<Clause> = Vec::new();
    let mut start = 0;
    for (end, next) in breaks.chain([(message.len(), message.len())]) {
        let span = std::mem::replace(&mut start, next)..end;
        let text = &message[span.clone()];
        let kind = kind_of(text);
        match (words(text).count(), clauses.last_mut()) {
            (0, _) => {}
            // "peanuts and shrimp" is one clause.
            (1, Some(last)) if kind == Kind::Other => last.span.end = end,
            _ => clauses.push(Clause { kind, span }),
        }
    }
    clauses
}

fn kind_of(clause: &str) -> Kind {
    let folded = spaced(clause);
    let direct = after_any(&folded, "please|also|can you|could you|hay|vui long|giup minh|giup toi").unwrap_or(&folded);
    match () {
        () if facts::topic(clause).is_some() => Kind::Statement,
        () if after_any(direct, REFUSALS).is_some() => Kind::Refusal,
        () if after_any(direct, REQUESTS).is_some() => Kind::Request,
        () => Kind::Other,
    }
}
