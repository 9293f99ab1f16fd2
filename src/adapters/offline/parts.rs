//! Splitting a message into what it states and what it asks for.

use std::ops::Range;

use super::{
    arguments::is_filler,
    facts::{self, Topic},
};
use crate::domain::{
    clauses::{is_plain_refusal, is_refusal, is_request, spans},
    language::Language,
    text::{after_any, lower, spaced, words},
};

const FORGET: &str = "forget|please forget|quen|hay quen|quen di";
const COURTESIES: [&str; 8] = [" please ", " thanks ", " thank you ", " ok ", " sorry ", " nhe ", " a ", " cam on "];
const KEEP: &str = "keep|leave|giu|giu lai|giu nguyen";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Statement,
    Request,
    Forget,
    /// A plain no.
    Refusal,
    /// What is not to be done, or to be left as it is.
    Exception,
    /// More detail, or small talk.
    Other,
}

pub struct Clause {
    pub kind: Kind,
    pub span: Range<usize>,
    /// What a statement takes over from the one before it: "I am" in "I am vegan and allergic to nuts".
    subject: &'static str,
}

impl Clause {
    pub fn quote<'m>(&self, message: &'m str) -> &'m str {
        message[self.span.clone()].trim()
    }

    /// A statement as a sentence that stands alone.
    pub fn fact(&self, message: &str) -> String {
        format!("{}{}", self.subject, self.quote(message))
    }

    /// What is to be forgotten.
    pub fn forgotten(&self, message: &str) -> String {
        let (typed, said) = (lower(self.quote(message)), spaced(self.quote(message)));
        let rest = after_any(&said, FORGET).unwrap_or_default();
        let rest = after_any(rest, "that|about|viec|rang|la").unwrap_or(rest);
        let kept = rest.trim_end().trim_end_matches(" nhe").trim_end_matches(" di").trim_end_matches(" please");
        // The same words, with their accents.
        words(&typed)
            .skip(words(&said).count() - words(rest).count())
            .take(words(kept).count())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub fn clauses(message: &str) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    for span in spans(message).into_iter().flat_map(|span| split_needs(message, span)) {
        let text = &message[span.clone()];
        let (kind, count) = (kind_of(text), words(text).count());
        let last_topic = clauses
            .last()
            .filter(|last| last.kind == Kind::Statement)
            .and_then(|last| facts::topic(&last.fact(message)));
        let goes_on = last_topic.is_some() || clauses.last().is_some_and(|last| last.kind == Kind::Forget);
        let subject = (goes_on && kind == Kind::Other).then(|| subject_for(text)).flatten();
        let is_listed = matches!(last_topic, Some((Topic::Allergy | Topic::Food, _)))
            && count <= 3
            && !text.contains(|letter: char| letter.is_numeric() || letter == '?');
        match (subject, clauses.last_mut()) {
            _ if count == 0 => {}
            (Some(subject), _) => clauses.push(Clause { kind: Kind::Statement, span, subject }),
            // "peanuts and tree nuts" is one clause.
            (None, Some(last))
                if kind == Kind::Other
                    && last.kind != Kind::Refusal
                    && (count == 1 && !is_filler(text) || is_listed && !COURTESIES.contains(&&*spaced(text))) =>
            {
                last.span.end = span.end
            }
            _ => clauses.push(Clause { kind, span, subject: "" }),
        }
    }
    clauses
}

/// "I am vegan with a nut allergy" is two facts, of which one may end.
fn split_needs(message: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let text = &message[span.clone()];
    match text.split_once(" with ").filter(|(first, rest)| facts::topic(first).is_some() && subject_for(rest).is_some())
    {
        Some((first, rest)) => vec![span.start..span.start + first.len(), span.end - rest.len()..span.end],
        None => vec![span],
    }
}

fn subject_for(text: &str) -> Option<&'static str> {
    let subject = match lower(text).split(' ').next()? {
        _ if Language::detect(text) == Some(Language::Vietnamese)
            || after_any(&spaced(text), "di ung|bi|an|thich|khong").is_some() && !text.starts_with("an ") =>
        {
            "Tôi "
        }
        "a" | "an" => "I have ",
        "have" | "love" | "like" | "hate" | "prefer" | "eat" | "live" | "use" | "can't" | "cannot" | "don't" => "I ",
        _ => "I am ",
    };
    facts::topic(&format!("{subject}{text}")).map(|_| subject)
}

fn kind_of(clause: &str) -> Kind {
    let said = spaced(clause);
    match after_any(&said, FORGET) {
        Some(rest) if is_filler(rest) || rest == " about it " => Kind::Refusal,
        Some(_) => Kind::Forget,
        None if is_request(clause) => Kind::Request,
        None if facts::topic(clause).is_some() => Kind::Statement,
        None if is_plain_refusal(clause) => Kind::Refusal,
        None if after_any(&said, KEEP).is_some() => Kind::Exception,
        // "Don't book a table" must not be routed, and "no nuts" must not be dropped.
        None if is_refusal(clause) && after_any(&said, "no|khong").is_none() => Kind::Exception,
        None => Kind::Other,
    }
}
