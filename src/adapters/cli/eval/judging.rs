//! Whether a turn went as its scenario says.

use serde_json::Value;

use super::scenario::Exchange;
use crate::{
    adapters::mocks::{Json, same},
    domain::{approval::Action, ledger::Stage, report::Report, text::fold},
};

/// A figure must stand by itself: 80 is not in 8000, 180, 80.5 or 1,080.
fn holds(text: &str, words: &str) -> bool {
    let goes_on = |mut rest: std::iter::Peekable<Box<dyn Iterator<Item = char> + '_>>, is_decimal: bool| {
        let separator = rest.next_if(|next| matches!(next, '.' | ','));
        let digits: String = rest.take_while(char::is_ascii_digit).collect();
        let is_whole = is_decimal && separator.is_some() && matches!(&*digits, "0" | "00");
        !digits.is_empty() && !is_whole
    };
    let starts = text.char_indices().map(|(start, _)| start).filter(|start| text[*start..].starts_with(words));
    words.is_empty()
        || starts.into_iter().any(|start| {
            let before: Box<dyn Iterator<Item = char>> = Box::new(text[..start].chars().rev());
            let after: Box<dyn Iterator<Item = char>> = Box::new(text[start + words.len()..].chars());
            !(words.starts_with(|first: char| first.is_ascii_digit()) && goes_on(before.peekable(), false)
                || words.ends_with(|last: char| last.is_ascii_digit()) && goes_on(after.peekable(), true))
        })
}

/// Case and accents are ignored.
fn expect(what: &str, text: &str, present: &[String], absent: &[String]) -> Result<(), String> {
    let text = fold(text);
    if let Some(words) = present.iter().find(|words| !holds(&text, &fold(words))) {
        return Err(format!("{what} lacks “{words}”"));
    }
    absent
        .iter()
        .find(|words| text.contains(&fold(words)))
        .map_or(Ok(()), |words| Err(format!("{what} holds “{words}”")))
}

/// With a space after each comma, so that the items of a list are not read as one figure.
fn pretty(value: &Value) -> String {
    format!("{value:#}")
}

impl Exchange {
    pub fn judge(&self, report: &Report, called: &[(String, Value)]) -> Result<(), String> {
        let was_called = |name: &&String| called.iter().any(|(own, _)| own == *name);
        if let Some(name) = self.calls.iter().find(|name| !was_called(name)) {
            return Err(format!("{name} was not called"));
        }
        if let Some(name) = self.not_calls.iter().find(was_called) {
            return Err(format!("{name} was called"));
        }
        if let Some(wanted) = self.approvals.filter(|wanted| *wanted != report.approvals.len()) {
            return Err(format!("{} approvals were raised, not {wanted}", report.approvals.len()));
        }
        for (name, Json(wanted)) in &self.arguments {
            // A card holds what would really be sent, after the engine's corrections.
            let on_cards = report.approvals.iter().filter(|card| card.name() == name);
            let mut given: Vec<_> = on_cards.map(|card| card.action.arguments()).collect();
            let done = report
                .receipts
                .iter()
                .filter(|receipt| matches!(&receipt.action, Action::Tool { tool, .. } if tool == name));
            given.extend(done.filter(|_| !self.decisions.is_empty()).map(|receipt| receipt.action.arguments()));
            if given.is_empty() {
                given.extend(called.iter().filter(|(own, _)| own == name).map(|(_, arguments)| arguments.clone()));
            }
            if !given.iter().any(|arguments| same(arguments, wanted)) {
                return Err(given
                    .last()
                    .map_or(format!("{name} was not called"), |last| format!("{name} got {last}, not {wanted}")));
            }
        }
        let statuses = statuses(report);
        if let Some(wanted) = self.receipts.as_ref().filter(|wanted| **wanted != statuses) {
            return Err(format!("the receipts are [{}], not [{}]", statuses.join(", "), wanted.join(", ")));
        }
        let actions = report.approvals.iter().flat_map(|card| [card.action.quoted(), pretty(&card.action.arguments())]);
        expect("the approval", &actions.collect::<Vec<_>>().join("\n"), &self.approval_contains, &[])?;
        expect("the reply", &report.reply, &self.reply_contains, &self.reply_lacks)
    }

    pub fn judge_memory(&self, facts: &[String]) -> Result<(), String> {
        expect("the memory", &facts.join("\n"), &self.remembers, &self.not_remembers)
    }

    /// It would pass just as well if the agent had no tools at all.
    pub fn expects_nothing_done(&self) -> bool {
        self.approvals == Some(0) || !self.not_calls.is_empty() || self.receipts.as_ref().is_some_and(Vec::is_empty)
    }
}

pub fn statuses(report: &Report) -> Vec<String> {
    report.receipts.iter().map(|receipt| Stage::Ended(receipt.status).name().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_not_found_inside_another() {
        for text in ["80", "refund 80.", "\"amount\":80,\"a\":1", "€80.00", "8000 or 80", "at 19:80"] {
            assert!(holds(text, "80"), "{text}");
        }
        for text in ["8000", "180", "80.5", "80,000", "1,080", "0.80", "80.000"] {
            assert!(!holds(text, "80"), "{text}");
        }
        assert!(holds("refunded", "refund"));
    }
}
