//! What an operator writes in an agent's files.

use serde_json::{Value, json};

use crate::{
    adapters::config::{condition::When, rule::RuleEntry},
    domain::{
        catalog::{Target, ToolSpec},
        language::Language,
        phrasebook::Phrasebook,
        rules::{Case, Identity, Then},
    },
    now,
};

/// The ledger is read only for a condition that is seen to name `recent`, so no other may depend on it.
pub fn condition(text: &str) {
    let Ok(When(condition)) = When::try_from(text.to_owned()) else { return };
    assert!(!condition.text.contains('\n'));

    let (arguments, identity) = (json!({ "amount": 80 }), Identity::default());
    let verdict = |recent: &[Value]| {
        let case = Case { arguments: &arguments, user: "me", identity: &identity, now: now(), recent: Some(recent) };
        (condition.test)(&case)
    };
    let (alone, after_another) = (verdict(&[]), verdict(&[json!({ "amount": 500 })]));
    assert!(condition.reads_recent || alone == after_another);
}

/// Only a rule that asks has an approver or an expiry, and every rule covers the names that fit its pattern.
pub fn rule(text: &str) {
    let Ok(RuleEntry(rule)) = toml::from_str::<RuleEntry>(text) else { return };
    assert!(rule.then == Then::Ask || rule.approver.is_none() && rule.expires.is_none());
    assert!(!rule.approver_wait().is_zero() && rule.approver_wait().as_secs() <= 366 * 86_400);
    for filling in ["", "--"] {
        let name = rule.tool.replace('*', filling);
        // Outside ASCII, a letter's lower case can depend on its neighbours.
        assert!(!name.is_ascii() || rule.covers(&ToolSpec::new(&name, "", Value::Null, Target::Forbidden)));
    }
}

/// No file of phrases can leave a card without its heading, its time or a word that answers it.
pub fn phrases(text: &str) {
    let mut book = Phrasebook::built_in().clone();
    if book.replace(Language::English, text).is_ok() {
        let phrases = book.of(Language::English);
        assert!(phrases.lines.sends_at.contains("{time}") && phrases.lines.reply_or_cancel.contains("{yes}"));
        let needed = [phrases.lines.please_confirm.as_str(), phrases.words.yes(), phrases.words.no()];
        assert!(needed.iter().all(|words| !words.trim().is_empty()));
    }
}
