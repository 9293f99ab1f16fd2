//! Finding the separate requests in a message, by its punctuation and its opening words.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::text::{after_any, spaced};

static BREAK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)[.!;,]+(?:\s+|$)(?:(?:and|then|but|và|va|rồi|nhưng)\s+)*|\s+(?:and|then|but|và|va|rồi|nhưng)\s+|\n+|(\?+)\s*").unwrap()
});

/// A clause that begins so is a request of its own.
const REQUESTS: &str = "book|reserve|plan|tell|show|find|suggest|recommend|check|list|give|cancel|order|send|write|translate|what|which|how|where|who|\
    dat|len|lap|tim|xem|huy|kiem tra|cho toi biet|cho minh biet|cho toi xem|cho minh xem|goi y";
const REFUSALS: &str = "no|nope|don t|do not|never mind|stop|khong|thoi|dung dat|dung lam";
const COURTESIES: &str = "please|also|can you|could you|hay|vui long|giup minh|giup toi";

pub fn spans(message: &str) -> Vec<Range<usize>> {
    let breaks = BREAK
        .captures_iter(message)
        .map(|found| (found.get(1).map_or(found.get_match().start(), |mark| mark.end()), found.get_match().end()));
    let mut start = 0;
    breaks.chain([(message.len(), message.len())]).map(|(end, next)| std::mem::replace(&mut start, next)..end).collect()
}

pub fn clauses(message: &str) -> impl Iterator<Item = &str> {
    spans(message).into_iter().map(|span| &message[span]).filter(|clause| !clause.is_empty())
}

fn without_courtesy(clause: &str) -> String {
    let folded = spaced(clause);
    after_any(&folded, COURTESIES).unwrap_or(&folded).to_owned()
}

pub fn is_request(clause: &str) -> bool {
    after_any(&without_courtesy(clause), REQUESTS).is_some()
}

pub fn is_refusal(clause: &str) -> bool {
    after_any(&without_courtesy(clause), REFUSALS).is_some()
}

/// A no with nothing else in it: "No, make it Sunday" and "Don't forget the seat" ask for more.
pub fn is_plain_refusal(message: &str) -> bool {
    let filler = "no nope don t do not never mind stop thanks thank you please it that book cancel after all \
        khong thoi dung dat lam nua nhe dau di cam on a ban";
    is_refusal(message) && spaced(message).split_whitespace().all(|word| filler.split(' ').any(|known| known == word))
}

/// Each request, with the clauses that follow it. The first also has those that lead up to it.
pub fn requests(message: &str) -> Vec<&str> {
    let (mut spans, mut has_request): (Vec<Range<usize>>, _) = (Vec::new(), false);
    for clause in self::spans(message).into_iter().filter(|clause| !clause.is_empty()) {
        let is_request = is_request(&message[clause.clone()]);
        match spans.last_mut() {
            Some(last) if !(is_request && has_request) => last.end = clause.end,
            _ => spans.push(clause),
        }
        has_request |= is_request;
    }
    spans.into_iter().filter(|_| has_request).map(|span| message[span].trim()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn details_stay_with_their_request() {
        let message = "We are two. Plan Hue, with a market, and please book a table, by the window. What is open?";
        let parts = ["We are two. Plan Hue, with a market", "please book a table, by the window", "What is open?"];
        assert_eq!(requests(message), parts);
        assert_eq!(requests("Hello there, good morning!"), [""; 0]);
    }
}
