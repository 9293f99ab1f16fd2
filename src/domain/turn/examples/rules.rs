//! Which rule wins, and what doubt does.

use std::time::Duration;

use serde_json::json;

use super::scene::Scene;
use crate::domain::{
    approval::{Action, ReceiptStatus::*},
    call::CallError,
    ledger::Stage,
    rules::{
        Rule,
        Then::{self, *},
    },
};

fn on(range: std::ops::Range<i64>, then: Then) -> Rule {
    Rule::on_party("book", range, then, false)
}

fn always(tool: &str, then: Then) -> Rule {
    Rule { tool: tool.into(), condition: None, ..on(0..0, then) }
}

#[test]
fn an_allowed_write_needs_no_yes_and_gets_a_receipt_and_a_line() {
    let mut scene = Scene::ruled_by([on(0..3, Allow)]);
    let receipt = scene.model_books(2).call_answers("B-17").model_says("Booked.").report().receipts.remove(0);
    assert_eq!((receipt.status, receipt.decided_by.as_deref()), (Done, Some("rule 1")));
    let line = &scene.ledger[0];
    assert_eq!(
        (&line.stage, line.rule.as_deref(), &*line.message),
        (&Stage::Ended(Done), Some("rule 1: book when …"), "Please book a table")
    );
    assert_eq!(scene.model_books(3).model_says("Here.").waits_for(), ["user"]);
}

#[test]
fn the_strictest_rule_wins_wherever_it_stands() {
    let mut scene =
        Scene::ruled_by([always("*", Allow), on(3..99, Ask), on(9..99, Deny), on(6..99, Ask).decided_by("manager")]);
    assert_eq!(scene.model_books(3).model_says("Here.").report().approvals[0].approver, None);
    assert_eq!(scene.model_books(6).model_says("Here.").report().approvals[0].approver.as_deref(), Some("manager"));
    assert!(scene.model_books(9).last_result().starts_with("DENIED_BY_POLICY") && scene.sent.is_empty());
    assert_eq!(scene.ledger.last().unwrap().stage, Stage::Denied);
}

#[test]
fn a_rule_can_gate_a_read_or_an_agent() {
    let mut scene = Scene::ruled_by([always("look", Ask), always("SPA", Ask)]);
    scene.user_says("Hi").model_calls("look", json!({})).model_asks("spa", "When are you open?").model_says("Here.");
    assert_eq!((scene.sent.len(), scene.report().approvals.len()), (0, 2));
}

#[test]
fn a_condition_that_cannot_be_evaluated_never_opens_the_gate() {
    let without_party = |rules: Vec<Rule>| {
        let mut scene = Scene::ruled_by(rules);
        scene.user_says("Book").model_calls("book", json!({})).last_result()
    };
    assert!(without_party(vec![on(0..3, Allow)]).starts_with("AWAITING"));
    assert!(without_party(vec![always("book", Allow), on(9..99, Ask)]).starts_with("AWAITING"));
    assert!(without_party(vec![on(9..99, Deny)]).starts_with("DENIED"));
}

#[test]
fn a_misspelt_rule_never_opens_the_gate() {
    let mut wrong_argument = on(0..3, Allow);
    wrong_argument.condition.as_mut().unwrap().arguments = vec!["partie".into()];
    for rules in [vec![wrong_argument], vec![always("book", Allow), always("bok", Deny)]] {
        let mut scene = Scene::ruled_by(rules);
        scene.catalog.unreachable.push("another server".into());
        assert_eq!(scene.model_books(2).model_says("Here.").waits_for(), ["user"]);
    }
}

#[test]
fn recent_actions_count_and_an_unreadable_ledger_allows_nothing() {
    let earlier = Action::Tool { tool: "book".into(), arguments: json!({ "party": 4 }) };
    for (recent, sent) in [(Some(vec![]), 1), (Some(vec![earlier]), 0), (None, 0)] {
        let mut scene = Scene::ruled_by([Rule::on_party("book", 0..5, Allow, true)]);
        scene.recent = recent;
        assert_eq!(scene.model_books(2).sent.len(), sent);
    }
}

#[test]
fn a_yes_and_an_edit_pass_the_rules_of_that_moment() {
    let mut scene = Scene::ruled_by([on(9..99, Deny), on(6..9, Ask).decided_by("manager")]);
    assert_eq!(scene.card_is_raised().user_edits(json!({ "party": 9 })).statuses(), [Failed]);
    assert_eq!(scene.card_is_raised().user_edits(json!({ "party": 7 })).waits_for(), ["manager"]);
    let mut tightened = Scene::new();
    tightened.card_is_raised().profile.rules = vec![always("book", Deny).into()];
    assert_eq!(tightened.user_decides(true).statuses(), [Failed]);
    assert!(scene.sent.is_empty() && tightened.sent.is_empty());
}

#[test]
fn allowed_writes_go_in_order_and_are_not_repeated_unasked() {
    let mut scene = Scene::ruled_by([always("*", Allow)]);
    scene.user_says("Move it").model_writes_and_calls("", &[("book", json!({})), ("cancel", json!({}))]);
    scene.call_returns(Err(CallError::Unknown("timeout".into()))).model_says("Hm.");
    assert_eq!((scene.sent.len(), scene.statuses()), (1, vec![Unknown, Failed]));
    assert!(scene.card_is_raised().report().approvals[0].may_repeat);
}

#[test]
fn a_rule_sets_how_long_its_card_waits() {
    let mut scene = Scene::ruled_by([Rule { expires: Some(Duration::from_hours(1)), ..always("book", Ask) }]);
    assert_eq!(scene.card_is_raised().minutes_pass(59).user_decides(true).sent.len(), 1);
}

#[test]
fn a_write_that_needs_no_yes_is_in_the_ledger_and_a_read_is_not() {
    let mut scene = Scene::new();
    scene
        .user_says("Hi")
        .model_calls("look", json!({}))
        .call_answers("4")
        .model_calls("jot", json!({}))
        .call_answers("ok");
    assert_eq!(scene.ledger.iter().map(|line| (line.tool(), line.stage.name())).collect::<Vec<_>>(), [("jot", "done")]);
}

#[test]
fn an_allowed_write_neither_overtakes_a_card_nor_follows_a_refusal() {
    for (party, cards, statuses) in
        [(json!(2), 2, vec![]), (json!(9), 0, vec![Failed]), (json!("many"), 0, vec![Failed])]
    {
        let mut scene = Scene::ruled_by([always("cancel", Allow), on(9..99, Deny)]);
        scene
            .user_says("Move it")
            .model_writes_and_calls("", &[("book", json!({ "party": party })), ("cancel", json!({}))]);
        assert_eq!((scene.model_says("Here.").report().approvals.len(), scene.statuses()), (cards, statuses));
        assert!(scene.sent.is_empty());
    }
}

#[test]
fn an_edit_that_no_rule_matches_leaves_no_rule_in_the_ledger() {
    let mut scene = Scene::ruled_by([on(9..99, Ask).decided_by("manager")]);
    scene.model_books(10).model_says("Here.").user_edits(json!({ "party": 2 })).call_answers("B-17");
    assert_eq!((&scene.ledger[0].stage, &scene.ledger[0].rule), (&Stage::Ended(Done), &None));
}

#[test]
fn a_store_that_could_send_twice_sends_no_allowed_write_either() {
    let mut scene = Scene::ruled_by([always("book", Allow)]);
    scene.profile.conduct.sends_approved = false;
    assert_eq!((scene.model_books(2).model_says("Hm.").statuses(), scene.sent.len()), (vec![Failed], 0));
}
