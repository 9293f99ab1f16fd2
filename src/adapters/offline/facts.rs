//! Recognising simple first-person statements.

use serde_json::Value;

use super::details::{Details, Role};
use crate::domain::{
    memory::{
        identity::differ_in_accents,
        needs::{is_medical, is_safety_need},
        terms::terms,
    },
    text::{after_any, has_any, is_unspaced, lower, spaced},
};

const OPENERS: &str = "actually|by the way|don t forget that|don t forget|dung quen|now|please remember that|remember that|remember|gio|bay gio|thuc ra|nho la";
const SUBJECTS: &str = "i|im|my|we|our|user|the user|toi|minh|em|tui";
const FILLERS: &str = "actually|am|m|are|re|is|a|an|also|really|now|still|have|\
    don t|do not|can t|cannot|never|not|no longer|bi|rat|cung|khong|la|dang";
const NEGATIONS: &str = "don t|can t|cannot|never|not|no longer|hate|dislike|khong|ghet";
const MEATLESS: &str = "vegetarian|vegan|an chay";
const ANIMALS: &str = "fish|meat|seafood|pork|beef|chicken|ca|thit|hai san";
/// They do not change what a statement is about.
const ASIDES: &str = "the|a|now|again|anymore|any|more|not|no|longer|am|m|roi|nua|duoc";

#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Diet,
    Allergy,
    Food,
    Budget,
    Home,
    Name,
    Taste,
    Trip,
    /// Any other that matters for safety.
    Need,
}

/// The words that follow the subject, and whether the subject may be left out.
const CUES: [(Topic, &str, bool); 8] = [
    (Topic::Diet, "vegetarian|vegan|pescatarian|halal|eat halal|an chay|an man", false),
    (Topic::Allergy, "allergic|allergy|allergies|di ung", false),
    (Topic::Food, "eat|an", false),
    (Topic::Budget, "budget|ngan sach", true),
    (Topic::Home, "live in|song o", false),
    (Topic::Name, "name is|ten la", false),
    (Topic::Taste, "love|like|prefer|enjoy|hate|dislike|thich|ghet", false),
    (Topic::Trip, "going to|travelling to|traveling to|flying to|visiting|sap di|se di", true),
];

/// The topic of a statement, and its words after the cue.
pub fn topic(clause: &str) -> Option<(Topic, String)> {
    let folded = spaced(clause);
    let folded = after_any(&folded, OPENERS).unwrap_or(&folded);
    let subject = after_any(folded, SUBJECTS).or_else(|| after_any(folded, "is"));
    let mut places =
        std::iter::successors(Some(subject.unwrap_or(folded)), |rest| subject.and(after_any(rest, FILLERS)));
    let cue = |rest| {
        let cues = CUES.into_iter().filter(|(.., alone)| *alone || subject.is_some());
        cues.filter_map(|(topic, cues, _)| Some((topic, after_any(rest, cues)?)))
            .find(|(topic, object)| is_sound(*topic, object, clause))
    };
    let allergen = || subject.and_then(|rest| after_any(rest, "have")?.strip_suffix("allergy "));
    let is_need = (subject.is_some() || clause.contains(is_unspaced))
        && is_safety_need(clause)
        && !has_any(
            folded,
            if is_medical(clause) { "table|book|booking|dat ban" } else { "want|need|like|looking|muon|tim" },
        );
    let found = places
        .find_map(cue)
        .or_else(|| Some((Topic::Allergy, allergen()?)))
        .or(is_need.then_some((Topic::Need, folded)));
    found.filter(|_| !clause.contains(['?', '？'])).map(|(topic, object)| (topic, object.to_owned()))
}

/// "I am going to book" is no trip, "I like it" no taste, and "budget hotels" no budget.
fn is_sound(topic: Topic, object: &str, clause: &str) -> bool {
    let is_vague = object.trim().is_empty() || after_any(object, "to|it|that|this|them|at|there|luc|o").is_some();
    match topic {
        Topic::Trip => {
            let names_a_place = clause.split_whitespace().skip(1).any(|word| word.starts_with(char::is_uppercase));
            names_a_place && after_any(object, "book|need|ask").is_none()
        }
        Topic::Budget => object.contains(|letter: char| letter.is_ascii_digit()) || has_any(object, "is|la"),
        Topic::Food => {
            !is_vague
                && (is_negative(clause) || after_any(object, ANIMALS).is_some() && !lower(clause).contains("ăn cà"))
        }
        Topic::Taste => !is_vague && after_any(object, "a|an").is_none(),
        Topic::Diet | Topic::Allergy | Topic::Home | Topic::Name | Topic::Need => true,
    }
}

/// Whether only the later of two statements can still be true.
pub fn contradict(one: &str, other: &str) -> bool {
    let matter = |object: &str| {
        terms(
            &object
                .split(' ')
                .filter(|word| !ASIDES.split('|').any(|aside| aside == *word))
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    let meatless_and_meat =
        |diet: &str, food: &str| has_any(&spaced(diet), MEATLESS) && !is_negative(diet) && !is_negative(food);
    match topic(one).zip(topic(other)) {
        Some(((Topic::Allergy | Topic::Food | Topic::Taste | Topic::Need, _), (theirs, _)))
            if theirs != Topic::Diet && differ_in_accents(one, other) =>
        {
            false
        }
        Some(((Topic::Diet, _), (Topic::Food, _))) => meatless_and_meat(one, other),
        Some(((Topic::Food, _), (Topic::Diet, _))) => meatless_and_meat(other, one),
        Some(((ours, _), (theirs, _))) if ours != theirs => false,
        Some(((Topic::Trip, ours), (_, theirs))) => matter(place(&ours)) == matter(place(&theirs)),
        Some(((Topic::Diet, _), _)) if is_negative(one) || is_negative(other) => {
            CUES[0].1.split('|').any(|diet| has_any(&spaced(one), diet) && has_any(&spaced(other), diet))
        }
        Some(((Topic::Diet, _), _)) => has_any(&spaced(one), "halal") == has_any(&spaced(other), "halal"),
        Some(((Topic::Allergy | Topic::Food | Topic::Taste | Topic::Need, ours), (_, theirs))) => {
            matter(&ours) == matter(&theirs)
        }
        both => both.is_some(),
    }
}

pub fn is_negative(fact: &str) -> bool {
    has_any(&spaced(fact), NEGATIONS)
}

/// Where a trip goes, without when.
fn place(trip: &str) -> &str {
    let cut = [" in ", " on ", " next ", " thang ", " vao "].into_iter().filter_map(|word| trip.find(word)).min();
    &trip[..cut.unwrap_or(trip.len())]
}

pub fn own_name(fact: &str) -> Option<Value> {
    topic(fact).filter(|(topic, _)| *topic == Topic::Name)?;
    Details::read(fact, "", jiff::civil::Date::ZERO).get(Role::Name)?.cloned()
}
