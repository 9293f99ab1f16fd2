//! Recognising simple first-person statements.

use super::{
    after_any, has_any,
    parts::{Kind, clauses},
};
use crate::domain::{
    memory::{
        Strategy,
        extraction::{Answer, Candidate, Question},
        terms::terms,
    },
    text::spaced,
};

const SUBJECTS: &str = "i|im|my|we|our|user|the user|toi|minh|em|tui";
const FILLERS: &str =
    "am|m|are|re|is|a|an|also|really|now|still|have|don t|do not|not|no longer|bi|rat|cung|khong|la|dang";
const NEGATIONS: &str = "don t|not|no longer|hate|dislike|khong|ghet";

#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Diet,
    Allergy,
    Budget,
    Home,
    Name,
    Taste,
    Trip,
}

/// The words that follow the subject, and whether the subject may be left out.
const CUES: [(Topic, &str, bool); 7] = [
    (
        Topic::Diet,
        "vegetarian|vegan|pescatarian|halal|eat fish|eat meat|eat seafood|eat halal|an chay|an man|an ca|an thit",
        false,
    ),
    (Topic::Allergy, "allergic|di ung", false),
    (Topic::Budget, "budget|ngan sach", true),
    (Topic::Home, "live in|song o", false),
    (Topic::Name, "name is|ten la", false),
    (Topic::Taste, "love|like|prefer|enjoy|hate|dislike|thich|ghet", false),
    (Topic::Trip, "going to|travelling to|traveling to|flying to|visiting|sap di|se di", true),
];

/// The topic of a statement, and its words after the cue.
pub fn topic(clause: &str) -> Option<(Topic, String)> {
    let folded = spaced(clause);
    let subject = after_any(&folded, SUBJECTS).or_else(|| after_any(&folded, "is"));
    let mut places =
        std::iter::successors(Some(subject.unwrap_or(&folded)), |rest| subject.and(after_any(rest, FILLERS)));
    let cue = |rest| {
        CUES.into_iter()
            .filter(|(.., alone)| *alone || subject.is_some())
            .find_map(|(topic, cues, _)| Some((topic, after_any(rest, cues)?)))
    };
    let (topic, object) = places.find_map(cue).filter(|_| !clause.contains('?'))?;
    // "I am going to book" is no trip, and "I like to see the menu" no taste.
    let names_a_place = clause.split_whitespace().skip(1).any(|word| word.starts_with(char::is_uppercase));
    let is_sound = if topic == Topic::Trip {
        names_a_place && after_any(object, "book|need|ask").is_none()
    } else {
        after_any(object, "to").is_none() || topic == Topic::Allergy
    };
    is_sound.then(|| (topic, object.to_owned()))
}

pub fn is_negative(fact: &str) -> bool {
    has_any(&spaced(fact), NEGATIONS)
}

/// What a kitchen should be told.
pub fn is_need(fact: &str) -> bool {
    has_any(&spaced(fact), "allergy|allergies") || CUES[..2].iter().any(|(_, cues, _)| has_any(&spaced(fact), cues))
}

/// Answers the engine's extraction request.
pub fn extract(question: &str) -> String {
    let Ok(Question { message, known }) = serde_json::from_str(question) else { return String::new() };
    let statements = clauses(&message).into_iter().filter(|clause| clause.kind == Kind::Statement);
    let facts = statements.filter_map(|clause| {
        let quote = message[clause.span].trim().to_owned();
        let (topic, object) = topic(&quote)?;
        let is_replaced = |earlier: &str| match self::topic(earlier) {
            Some((Topic::Allergy | Topic::Taste | Topic::Trip, theirs))
                if self::topic(earlier).is_some_and(|(other, _)| other == topic) =>
            {
                terms(&theirs) == terms(&object)
            }
            other => other.is_some_and(|(other, _)| other == topic),
        };
        let replaces = known.iter().filter(|fact| is_replaced(&fact.text)).map(|fact| fact.id.clone()).collect();
        let strategy = if topic == Topic::Trip { Strategy::TripFacts } else { Strategy::UserPreferences };
        Some(Candidate { text: quote.clone(), strategy: strategy.name().into(), quote, replaces: Some(replaces) })
    });
    serde_json::json!(Answer { facts: facts.collect() }).to_string()
}
