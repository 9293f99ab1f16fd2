//! Recognising simple first-person statements.

use crate::domain::{
    memory::terms::terms,
    text::{after_any, has_any, spaced},
};

const OPENERS: &str = "actually|by the way|now|please remember that|remember that|remember|gio|bay gio|thuc ra|nho la";
const SUBJECTS: &str = "i|im|my|we|our|user|the user|toi|minh|em|tui";
const FILLERS: &str = "am|m|are|re|is|a|an|also|really|now|still|have|\
    don t|do not|can t|cannot|never|not|no longer|bi|rat|cung|khong|la|dang";
const NEGATIONS: &str = "don t|can t|cannot|never|not|no longer|hate|dislike|khong|ghet";
const MEATLESS: &str = "vegetarian|vegan|an chay";
const ANIMALS: &str = "fish|meat|seafood|pork|beef|chicken|ca|thit|hai san";
/// They do not change what a statement is about.
const ASIDES: &str = "the|a|now|again|anymore|roi|nua|duoc";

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
    let found = places.find_map(cue).or_else(|| Some((Topic::Allergy, allergen()?)));
    found.filter(|_| !clause.contains('?')).map(|(topic, object)| (topic, object.to_owned()))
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
        Topic::Food => !is_vague && (is_negative(clause) || after_any(object, ANIMALS).is_some()),
        Topic::Taste => !is_vague,
        Topic::Diet | Topic::Allergy | Topic::Home | Topic::Name => true,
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
        Some(((Topic::Diet, _), (Topic::Food, _))) => meatless_and_meat(one, other),
        Some(((Topic::Food, _), (Topic::Diet, _))) => meatless_and_meat(other, one),
        Some(((ours, _), (theirs, _))) if ours != theirs => false,
        Some(((Topic::Allergy | Topic::Food | Topic::Taste | Topic::Trip, ours), (_, theirs))) => {
            matter(&ours) == matter(&theirs)
        }
        both => both.is_some(),
    }
}

pub fn is_negative(fact: &str) -> bool {
    has_any(&spaced(fact), NEGATIONS)
}

/// What a kitchen should be told.
pub fn is_need(fact: &str) -> bool {
    CUES[..2].iter().any(|(_, cues, _)| has_any(&spaced(fact), cues)) || matches!(topic(fact), Some((Topic::Food, _)))
}
