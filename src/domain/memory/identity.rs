//! When two texts are the same fact.

use std::collections::BTreeSet;

use super::terms::{stem, terms};
use crate::domain::{
    text::{clip, fold, lower, words},
    thread::sha256_hex,
};

/// Ways to name the user, which a repeat may vary.
const SUBJECT: &[&str] =
    &["i", "m", "am", "the", "user", "s", "is", "my", "a", "an", "tôi", "mình", "người", "dùng", "là"];

/// Too common to say what a fact is about. `terms` keeps them for Vietnamese typed without accents.
const LINKS: &[&str] = &["a", "the", "to", "in", "at", "on", "my", "that"];

/// People and models add these when they name a fact.
const PADDING: &str = "follow diet fact preference remember";

/// Equal for a repeat. It keeps accents, order and negations: "bơ" is butter and "bò" is beef.
pub fn digest(text: &str) -> String {
    let text = lower(text);
    let stems: Vec<_> = words(&text).skip_while(|word| SUBJECT.contains(word)).map(stem).collect();
    let essence = if stems.is_empty() { text.clone() } else { stems.join(" ") };
    sha256_hex(&essence)[..32].to_owned()
}

/// The beginnings of the words that matter, so that "allergy" meets "allergic".
pub(super) fn topic(text: &str) -> BTreeSet<String> {
    let text = lower(text);
    let predicate = words(&text).skip_while(|word| SUBJECT.contains(word)).filter(|word| !LINKS.contains(word));
    terms(&predicate.collect::<Vec<_>>().join(" ")).iter().map(|term| clip(term, 6).to_owned()).collect()
}

/// Whether `fact` holds every word that matters in `text`: "the vegetarian restaurant" does not name a diet.
pub fn names(text: &str, fact: &str) -> bool {
    let given = &topic(text) - &topic(PADDING);
    !given.is_empty() && given.is_subset(&topic(fact)) && !differ_in_accents(text, fact)
}

/// Whether `text` holds every word that matters in `fact`.
pub fn says(text: &str, fact: &str) -> bool {
    let wanted = topic(fact);
    !wanted.is_empty() && wanted.is_subset(&topic(text)) && !differ_in_accents(fact, text)
}

/// Whether a word of `one` is in `other` only with other accents: "dứa" is pineapple and "dừa" is coconut.
pub fn differ_in_accents(one: &str, other: &str) -> bool {
    let (one, other) = (lower(one), lower(other));
    let accented = |text| words(text).filter(|word| !word.is_ascii()).collect::<BTreeSet<_>>();
    let (ours, theirs) = (accented(&one), accented(&other));
    let folded: BTreeSet<_> = theirs.iter().map(|word| fold(word)).collect();
    ours.difference(&theirs).any(|word| folded.contains(&fold(word)))
}

/// Whether the source of `fact` would still show what was forgotten.
pub fn gives_away(source: &str, fact: &str, forgotten: &str) -> bool {
    mentions(source, forgotten) && !(&topic(forgotten) - &topic(fact)).is_disjoint(&topic(source))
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

/// Whether the shorter of two traces is all in the other. One word apart, they may be a fact and its correction.
pub fn traces_match(one: &str, other: &str) -> bool {
    let (one, other): (Vec<_>, Vec<_>) = (one.split(' ').collect(), other.split(' ').collect());
    one.iter().filter(|hash| other.contains(hash)).count() == one.len().min(other.len())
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
        assert!(!traces_match(&trace("My budget is 5 million VND"), &trace("My budget is 8 million VND")));
        assert!(!forgotten.contains("veget"));
    }

    #[test]
    fn words_name_a_fact_only_if_they_say_nothing_more() {
        assert!(names("vegetarian", "I am vegetarian") && names("the user's vegetarian diet", "I am vegetarian"));
        assert!(!names("the vegetarian restaurant", "I am vegetarian"));
    }

    #[test]
    fn a_source_gives_away_only_what_its_own_fact_lacks() {
        assert!(gives_away("I love tea, I hate crowds", "I love tea", "I hate crowds"));
        assert!(!gives_away("I love tea", "I love tea", "I love jazz"));
    }
}
