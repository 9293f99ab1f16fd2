//! What the ledger holds at each moment of an action.

use serde_json::json;

use super::scene::Scene;
use crate::domain::{
    approval::ReceiptStatus::*,
    call::CallError,
    ledger::{Line, Stage},
    rules::{Rule, Then},
};

fn decisions(line: &Line) -> Vec<(&str, bool)> {
    line.decisions.iter().map(|decided| (&*decided.by, decided.approve)).collect()
}

#[test]
fn a_write_is_recorded_as_it_leaves_and_again_with_its_result() {
    let (mut approved, mut ungated) = (Scene::new(), Scene::new());
    approved.card_is_raised().user_decides(true);
    ungated.user_says("Note it").model_calls("jot", json!({}));
    for mut scene in [approved, ungated] {
        assert_eq!((&scene.ledger[0].stage, scene.ledger[0].sent_at), (&Stage::Sending, Some(scene.now)));
        let line = &scene.call_answers("B-17").ledger[0];
        assert_eq!((&line.stage, &*line.result), (&Stage::Ended(Done), "B-17"));
    }
}

#[test]
fn each_decision_is_recorded_with_its_rule() {
    for (then, decided) in
        [(Then::Allow, vec![("rule 1", true)]), (Then::Deny, vec![("rule 1", false)]), (Then::Ask, vec![])]
    {
        let mut scene = Scene::ruled_by([Rule::on_party("book", 0..9, then, false)]);
        let line = &scene.model_books(2).ledger[0];
        assert_eq!((decisions(line), line.rule.as_deref()), (decided, Some("rule 1: book when …")));
    }
    assert_eq!(decisions(&Scene::new().card_is_raised().user_decides(false).ledger[0]), [("alice", false)]);
}

#[test]
fn a_possible_repeat_is_marked() {
    let mut scene = Scene::new();
    scene.card_is_raised().user_decides(true).call_returns(Err(CallError::Unknown("timeout".into())));
    let lines = &scene.model_says("Hm.").card_is_raised().ledger;
    assert_eq!(lines.iter().map(|line| line.may_repeat).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn a_question_to_an_agent_is_no_action() {
    assert_eq!(Scene::new().user_says("Hi").model_asks("spa", "When are you open?").call_answers("At 9").ledger, []);
}
