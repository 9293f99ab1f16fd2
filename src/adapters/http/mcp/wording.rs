//! Cards as a question for the host's user, and a call's outcome for its model.

use indexmap::IndexMap;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use crate::{
    adapters::{channels::without_markup, wire},
    domain::{
        approval::{Approval, Decision},
        content::nests_within_limit,
        profile::Profile,
        report::{Report, paragraphs},
        schedule,
        text::code_span,
    },
};

const APPROVE: &str = "approve";

pub struct Question {
    cards: Vec<String>,
    message: String,
    /// That of a tool's own form, if it has fields.
    form: Option<Value>,
    label: String,
}

fn dated(at: jiff::Timestamp, report: &Report, profile: &Profile) -> String {
    schedule::in_words(at, &profile.timezone, report.language.unwrap_or(profile.language), report.at)
}

fn open_cards(report: &Report) -> Vec<&Approval> {
    report.shown_cards().iter().filter(|card| !card.is_confirmed).collect()
}

impl Question {
    /// A tool's question is put alone, and the other cards together.
    pub fn of(report: &Report, profile: &Profile) -> Option<Self> {
        let (cards, phrases) = (open_cards(report), profile.phrases(report.language));
        let label = phrases.lines.i_approve.clone();
        if let Some(form) = &cards.first()?.form {
            let message =
                paragraphs([format!("{}: {}", cards[0].target, form.message)].into_iter().chain(form.link.clone()));
            let form = form.fields().next().map(|_| form.schema.clone());
            return Some(Self { cards: vec![cards[0].id.clone()], message, form, label });
        }
        let message = without_markup(&phrases.cards(&report.approvals, &|at| dated(at, report, profile)));
        let ids = cards.iter().filter(|card| card.form.is_none()).map(|card| card.id.clone());
        Some(Self { cards: ids.collect(), message, form: None, label })
    }

    /// It has a field with no default, since some hosts accept an empty form without showing it.
    pub fn parameters(&self) -> Value {
        let yes = json!({ "type": "object", "properties": { APPROVE: { "type": "boolean", "title": self.label } }, "required": [APPROVE] });
        json!({ "mode": "form", "message": self.message, "requestedSchema": self.form.as_ref().unwrap_or(&yes) })
    }

    /// `None` if the user gave no answer, which leaves the cards open.
    pub fn decisions(&self, answer: &Value) -> Option<Vec<Decision>> {
        let content = Some(&answer["content"]).filter(|content| content.is_object() && nests_within_limit(content));
        let (approve, arguments) = match (answer["action"].as_str()?, &self.form) {
            ("decline", _) => (false, None),
            ("accept", None) => (content?[APPROVE].as_bool()?, None),
            ("accept", Some(_)) => (true, Some(content?.clone())),
            _ => return None,
        };
        Some(self.cards.iter().map(|id| Decision { id: id.clone(), approve, arguments: arguments.clone() }).collect())
    }
}

/// `reports` are those of one call, oldest first.
pub fn result(reports: &[&Report], profile: &Profile, conversation: &str, link: &str) -> CallToolResult {
    let Some(last) = reports.last() else { return CallToolResult::error(Vec::new()) };
    let (phrases, dating) = (profile.phrases(last.language), &|at| dated(at, last, profile));
    let receipts: IndexMap<_, _> =
        reports.iter().flat_map(|report| &report.receipts).map(|one| (&one.id, one.clone())).collect();
    let told = paragraphs(reports.iter().map(|report| report.response()));
    let untold = receipts.values().map(|receipt| phrases.receipt(receipt)).filter(|line| !told.contains(line));
    let failure = (!last.state.is_answered()).then(|| wire::why_unanswered(last).to_owned());
    let cards = last.shown_cards();
    let questions = cards.iter().filter_map(|card| card.form.as_ref()).map(|form| code_span(&form.message));
    let on_the_page = (!cards.is_empty()).then(|| format!("{} {link}", phrases.lines.decide_on_page));
    let waiting = [phrases.cards(cards, dating)].into_iter().chain(phrases.waits(cards, dating)).chain(questions);
    let text = paragraphs([told.clone()].into_iter().chain(failure).chain(untold).chain(waiting).chain(on_the_page));
    let (approvals, receipts): (Vec<wire::Approval>, Vec<wire::Receipt>) =
        (wire::all(cards.to_vec()), wire::all(receipts.into_values()));
    let content = vec![ContentBlock::text(format!("{text}\n\n(conversation: {conversation})"))];
    let mut result =
        if last.state.is_answered() { CallToolResult::success(content) } else { CallToolResult::error(content) };
    result.structured_content = Some(
        json!({ "response": text, "conversation": conversation, "approvals": approvals, "receipts": receipts, "url": link }),
    );
    result
}
