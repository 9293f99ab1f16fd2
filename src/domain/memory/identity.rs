//! When two texts are the same fact.

use std::collections::BTreeSet;

use super::terms::{stem, terms};
use crate::domain::{
    text::{clip, lower, words},
    thread::sha256_hex,
};

/// Ways to name the user, which a repeat may vary.
const SUBJECT: &[&str] =
    &["i", "m", "am", "the", "user", "s", "is", "my", "a", "an", "tôi", "mình", "người", "dùng", "là"];

/// Too common to say what a fact is about. `terms` keeps them for Vietnamese typed without accents.
const LINKS: &[&str] = &["a", "the", "to", "in", "at", "on", "my", "that"];

/// Equal for a repeat. It keeps accents, order and negations: "bơ" is butter and "bò" is beef.
pub fn digest(text: &str) -> String {
    let text = lower(text);
    let stems: Vec<_> = words(&text).skip_while(|word| SUBJECT.contains(word)).map(stem).collect();
    let essence = if stems.is_empty() { text.clone() } else { stems.join(" ") };
    sha256_hex(&essence)[..32].to_owned()
}

/// The beginnings of the words that matter, so that "allergy" meets "allergic".
fn topic(text: &str) -> BTreeSet<String> {
    let text = lower(text);
    let predicate = words(&text).skip_while(|word| SUBJECT.contains(word)).filter(|word| !LINKS.contains(word));
    terms(&predicate.collect::<Vec<_>>().join(" ")).iter().map(|term| clip(term, 6).to_owned()).collect()
}

/// Whether one text holds every word that matters in the other.
pub fn names(text: &str, fact: &str) -> bool {
    let (given, stored) = (topic(text), topic(fact));
    !given.is_empty() && !stored.is_empty() && (given.is_subset(&stored) || stored.is_subset(&given))
}

/// Whether `text` holds at least half of the words that matter in `fact`.
pub fn mentions(text: &str, fact: &str) -> bool {
    let wanted = topic(fact);
    !wanted.is_empty() && 2 * wanted.intersection(&topic(text)).count() >= wanted.len()
}

/// What is kept of a forgotten fact: hashes of its words, enough to recognise a paraphrase.
pub fn trace(text: &str) -> String {
    topic(text).iter().map(|term| sha256_hex(term)[..8].to_owned()).collect::<Vec<_>>().join(" ")
}

/// Whether most of the shorter of two traces is in the other.
pub fn traces_match(one: &str, other: &str) -> bool {
    let (one, other): (Vec<_>, Vec<_>) = (one.split(' ').collect(), other.split(' ').collect());
    2 * one.iter().filter(|hash| other.contains(hash)).count() > one.len().min(other.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_has_the_same_digest_and_a_contradiction_does_not() {
        assert_eq!(digest("I'm vegetarian."), digest("The user is a vegetarian"));
        assert_eq!(digest("I love beaches"), digest("User loves beaches!"));
        assert_ne!(digest("I eat fish"), digest("I don't eat fish"));
        assert_ne!(digest("Tôi dị ứng bơ"), digest("Tôi dị ứng bò"));
    }

    #[test]
    fn a_trace_recognises_a_paraphrase_and_holds_no_words() {
        let forgotten = trace("I am vegetarian");
        assert!(traces_match(&forgotten, &trace("The user follows a vegetarian diet")));
        assert!(!traces_match(&trace("I love the beach"), &trace("I love spicy food")));
        assert!(!forgotten.contains("veget"));
    }
}
