//! An action that another agent holds.

use serde_json::json;

use super::scene::{Scene, agent, card_from_desk, from_desk, remote_card, thread};
use crate::domain::{
    approval::{Action, Approval, Receipt, ReceiptStatus::*, Recheck},
    call::{CallError, CallResult, Job, Reply, ReplyKind},
    catalog::AgentGate,
    ledger::Stage,
    request::Input,
    turn::Stop,
};

fn with_cards(approvals: Vec<Approval>, receipts: Vec<Receipt>) -> CallResult {
    Ok(Reply { approvals, receipts, thread: Some(thread()), ..from_desk(ReplyKind::Question, "At seven.")? })
}

fn held() -> Scene {
    let mut scene = with_card_from_desk();
    let expires_at = scene.now + std::time::Duration::from_hours(48);
    let card = Approval { approver: Some("manager".into()), is_confirmed: true, expires_at, ..remote_card() };
    scene.user_says("yes").call_returns(with_cards(vec![card], vec![]));
    scene
}

#[test]
fn its_approvers_decision_becomes_our_receipt() {
    let mut scene = held();
    assert_eq!((scene.waits_for(), scene.statuses()), (vec!["manager".to_owned()], vec![]));
    assert!(
        matches!(&scene.ledger[0].stage, Stage::Waiting { holder: Some(holder), .. } if holder.approval == "far-1")
    );
    let id = scene.report().approvals.remove(0).id;
    let receipt = Receipt { decided_as: Some("manager".into()), ..remote_card().receipt(Done, "B-17") };
    scene.arrives(Input::Recheck(Box::new(Recheck { id, approval: None, receipt: Some(receipt) })), |_| {});
    assert!(scene.report().notice.ends_with("`B-17` Approved by manager.") && scene.report().approvals.is_empty());
    assert!(scene.user_says("Well?").prompt().contains("the outcome is now known"));
}

#[test]
fn a_withdrawal_counts_only_once_that_agent_says_so() {
    let mut scene = held();
    assert_eq!(scene.user_says("withdraw").call_returns(Err(CallError::NotConnected)).waits_for(), ["manager"]);
    assert!(scene.report().notice.starts_with("**The withdrawal did not reach"));
    scene.user_says("withdraw").call_returns(with_cards(vec![], vec![remote_card().receipt(Done, "B-17")]));
    assert_eq!(scene.statuses(), [Done]);
}

#[test]
fn silence_past_its_expiry_is_an_unknown_outcome_and_no_approver_of_ours_decides_it() {
    let mut scene = held();
    assert_eq!(scene.approver_decides("manager", true, |_| {}).waits_for(), ["manager"]);
    assert_eq!(scene.minutes_pass(49 * 60).user_says("Well?").model_says("Hm.").waits_for(), ["manager"]);
    assert_eq!(scene.minutes_pass(24 * 60).user_says("Well?").model_says("Hm.").statuses(), [Unknown]);
}

#[test]
fn a_side_question_and_a_change_reach_the_agent_while_its_card_is_open() {
    let mut scene = Scene::with(|conduct| conduct.keep_approvals = true);
    scene.user_says("A table").model_asks("desk", "A table").call_returns(card_from_desk()).model_says("Here.");
    scene
        .user_says("When do you open?")
        .model_asks("desk", "When?")
        .call_returns(with_cards(vec![remote_card()], vec![]));
    assert_eq!(
        (scene.last_result().as_str(), scene.model_says("At seven.").report().approvals.len()),
        ("At seven.", 1)
    );
    let replaced =
        with_cards(vec![Approval { id: "far-2".into(), ..remote_card() }], vec![remote_card().receipt(Declined, "")]);
    scene.user_says("Make it 6").model_asks("desk", "For 6").call_returns(replaced).model_says("Here.");
    assert_eq!((scene.statuses(), scene.report().approvals.len()), (vec![Declined], 1));
}

#[test]
fn an_edit_goes_only_to_an_agent_that_takes_edits() {
    for editable in [true, false] {
        let mut scene = Scene::new();
        let card = with_cards(vec![Approval { editable, ..remote_card() }], vec![]);
        scene.user_says("A table").model_asks("desk", "A table").call_returns(card).model_says("Here.");
        let last = scene.user_edits(json!({ "party": 6 })).sent.last().unwrap();
        assert_eq!(matches!(last, Job::Decide { arguments: Some(edit), .. } if edit["party"] == 6), editable);
        assert_eq!(scene.sent.len(), 1 + usize::from(editable));
    }
}

#[test]
fn what_its_own_rule_allowed_is_told_once() {
    let allowed = || {
        with_cards(vec![], vec![Receipt { decided_by: Some("rule 1".into()), ..remote_card().receipt(Done, "B-17") }])
    };
    let mut scene = Scene::new();
    let report = scene
        .user_says("A table")
        .model_asks("desk", "A table")
        .call_returns(allowed())
        .model_says("I booked it.")
        .report();
    assert_eq!((report.receipts.len(), report.correction, scene.ledger.len()), (1, None, 1));
    assert_eq!(
        scene.user_says("And?").model_asks("desk", "And?").call_returns(allowed()).model_says("Hm.").statuses(),
        []
    );
}

#[test]
fn after_a_crash_an_agent_whose_rule_may_have_acted_is_not_asked_again_without_a_yes() {
    for acts_unasked in [true, false] {
        let mut scene = Scene::new();
        let desk = scene.catalog.tools.iter_mut().find(|tool| tool.name == "desk").unwrap();
        std::sync::Arc::make_mut(desk).acts_unasked = acts_unasked;
        scene.user_says("Refund 20").model_asks("desk", "Refund 20").restart(Some(Stop::Interrupted));
        assert_eq!(scene.ledger.len(), usize::from(acts_unasked));
        assert_eq!(
            scene.user_says("Refund 20").model_asks("desk", "Refund 20").sent.len(),
            if acts_unasked { 1 } else { 2 }
        );
        assert!(!acts_unasked || scene.model_says("Here.").report().approvals[0].may_repeat);
    }
}

fn with_card_from_desk() -> Scene {
    let mut scene = Scene::new();
    scene.user_says("A table").model_asks("desk", "A table").call_returns(card_from_desk()).model_says("Here.");
    scene
}

#[test]
fn its_cards_get_ids_of_our_own_and_our_time_limit() {
    let mut scene = Scene::new();
    let two = with_cards(vec![remote_card(), Approval { id: "far-2".into(), ..remote_card() }], vec![]);
    let cards =
        scene.user_says("Tables").model_asks("desk", "Tables").call_returns(two).model_says("Here.").report().approvals;
    assert!(cards[0].id.starts_with("ap-") && cards[1].id == format!("{}-2", cards[0].id));
    assert_eq!(cards[0].expires_at, scene.now + scene.profile.conduct.approval_lifetime);
}

#[test]
fn the_receipt_of_another_action_proves_nothing_about_ours() {
    let other = Approval { id: "far-2".into(), ..remote_card() }.receipt(Done, "B-18");
    let mut scene = with_card_from_desk();
    scene.user_decides(true).call_returns(with_cards(vec![], vec![other]));
    assert!(scene.last_result().contains("OUTCOME_UNKNOWN"));
    assert_eq!(scene.model_says("Hm.").statuses(), [Unknown]);
}

#[test]
fn its_receipt_counts_even_if_its_task_then_fails_without_a_word() {
    let failed = Reply { receipts: vec![remote_card().receipt(Done, "B-17")], ..Reply::new(ReplyKind::Failure, "") };
    assert_eq!(with_card_from_desk().user_decides(true).call_returns(Ok(failed)).last_result(), "B-17");
}

#[test]
fn a_yes_is_not_passed_to_an_agent_that_has_lost_the_extension() {
    let mut scene = with_card_from_desk();
    scene.catalog.tools = vec![agent("desk", "", AgentGate::Declared, false, false).into()];
    assert_eq!((scene.user_decides(true).statuses(), scene.sent.len()), (vec![Failed], 1));
}

#[test]
fn the_card_follows_an_edit_by_its_approver() {
    let mut scene = held();
    let ours = scene.report().approvals.remove(0);
    let action = Action::Tool { tool: "book".into(), arguments: json!({ "party": 6 }) };
    let approval = Some(Approval { id: "far-1".into(), action: action.clone(), ..ours.clone() });
    scene.arrives(Input::Recheck(Box::new(Recheck { id: ours.id, approval, receipt: None })), |_| {});
    assert_eq!(scene.report().approvals[0].action, action);
}

#[test]
fn an_action_that_we_have_no_receipt_for_is_never_denied() {
    for (status, is_complete) in [(Done, false), (Declined, true)] {
        let other = Approval { id: "far-2".into(), ..remote_card() }.receipt(status, "");
        let reply = with_cards(vec![], vec![remote_card().receipt(Failed, "Full"), other]);
        let report = with_card_from_desk().user_decides(true).call_returns(reply).model_says("Hm.").report();
        assert_eq!(report.receipts_complete, is_complete);
    }
}

#[test]
fn the_receipt_shows_what_its_approver_really_sent() {
    let mut scene = held();
    let id = scene.report().approvals.remove(0).id;
    let action = Action::Tool { tool: "book".into(), arguments: json!({ "party": 6 }) };
    let receipt = Some(Receipt { action: action.clone(), ..remote_card().receipt(Done, "B-17") });
    scene.arrives(Input::Recheck(Box::new(Recheck { id, approval: None, receipt })), |_| {});
    assert_eq!(scene.report().receipts[0].action, action);
}
