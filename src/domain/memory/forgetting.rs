//! Whether a fact may be stored, given what its user has had forgotten.

use jiff::Timestamp;

use super::{
    MOST_FACTS,
    identity::{mentions, trace, traces_match},
};

/// Of those that were left after a fact was said, the newest so many are compared with it.
pub const TRACES_COMPARED: usize = 1_000;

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

/// A fact that the message does not mention comes from older ones, which may have been forgotten since.
pub fn said_at(fact: &str, message: &str, received_at: Timestamp) -> Timestamp {
    if mentions(message, fact) { received_at } else { Timestamp::UNIX_EPOCH }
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
}
