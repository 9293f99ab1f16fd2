//! Whether a fact may be stored, given what its user has had forgotten.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    MOST_FACTS,
    identity::{mentions, topic, trace, traces_match},
    needs::names_only_part,
};
use crate::domain::{
    clauses::clauses,
    text::{fold, has_any, spaced},
};

/// Of those that were left after a fact was said, the newest so many are compared with it.
pub const TRACES_COMPARED: usize = 1_000;
const FORGET: &str = "forget|delete|remove|erase|drop|quen|xoa|oublie|oubliez|vergiss|vergessen|olvida|olvide";
const FORGET_UNSPACED: [&str; 3] = ["忘", "删", "잊"];

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Store,
    /// The user had something like it forgotten after saying it.
    Forgotten,
    Full,
}

/// `traces` are those left since the fact was said. `stored` counts the user's facts, `replaced` those that it ends.
pub fn judge(fact: &str, traces: &[String], stored: usize, replaced: usize) -> Verdict {
    let its_trace = trace(fact);
    match () {
        () if traces.iter().any(|trace| traces_match(trace, &its_trace)) => Verdict::Forgotten,
        () if stored >= MOST_FACTS + replaced => Verdict::Full,
        () => Verdict::Store,
    }
}

pub fn asks_to_forget(text: &str) -> bool {
    has_any(&spaced(text), FORGET) || FORGET_UNSPACED.iter().any(|word| fold(text).contains(&fold(word)))
}

/// Whether `message` speaks of forgetting or of `fact`, and not of only a part of it.
pub fn may_ask_to_forget(message: &str, fact: &str) -> bool {
    (asks_to_forget(message) || mentions(message, fact)) && !names_only_part(fact, message)
}

/// The time from which forgetting keeps `fact` out. What a message has forgotten counts as forgotten at `received_at`.
pub fn said_at(fact: &str, message: &str, received_at: Timestamp) -> Timestamp {
    let told = clauses(message).filter(|clause| !asks_to_forget(clause)).collect::<Vec<_>>().join(". ");
    match () {
        // It comes from older messages.
        () if !mentions(message, fact) => Timestamp::UNIX_EPOCH,
        () if (&topic(fact) & &topic(message)).is_subset(&topic(&told)) => received_at,
        () => received_at - Duration::from_micros(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forgotten_fact_stays_out_and_a_correction_fits_in_a_full_memory() {
        let traces = [trace("I am vegetarian")];
        assert_eq!(judge("The user follows a vegetarian diet", &traces, 0, 0), Verdict::Forgotten);
        assert_eq!(judge("I like jazz", &traces, MOST_FACTS - 1, 0), Verdict::Store);
        assert_eq!(judge("I like jazz", &traces, MOST_FACTS, 0), Verdict::Full);
        assert_eq!(judge("I like jazz", &traces, MOST_FACTS, 1), Verdict::Store);
    }

    #[test]
    fn only_saying_it_again_brings_a_fact_back() {
        assert_eq!(said_at("Is vegetarian", "I am vegetarian again", Timestamp::MAX), Timestamp::MAX);
        assert_eq!(said_at("Is vegetarian", "Book a table", Timestamp::MAX), Timestamp::UNIX_EPOCH);
    }

    #[test]
    fn a_correction_is_newer_than_the_forgetting_beside_it() {
        for (message, old, new) in [
            (
                "Forget that I have a severe peanut allergy. I have a severe shrimp allergy.",
                "I have a severe peanut allergy",
                "I have a severe shrimp allergy",
            ),
            (
                "Forget that I'm allergic to nuts and eggs; I'm allergic to milk",
                "I'm allergic to nuts",
                "I'm allergic to milk",
            ),
            ("Quên tôm đi. Tôi dị ứng cua", "Tôi dị ứng tôm", "Tôi dị ứng cua"),
        ] {
            assert!(said_at(old, message, Timestamp::MAX) < Timestamp::MAX, "{message}");
            assert_eq!(said_at(new, message, Timestamp::MAX), Timestamp::MAX, "{message}");
        }
    }
}
