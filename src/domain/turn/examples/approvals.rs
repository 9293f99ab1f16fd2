//! What needs a yes, what counts as one, and the receipt that follows.

use serde_json::json;

use super::scene::{Scene, card_from_desk, from_desk, remote_card};
use crate::domain::{
    approval::{Decision, ReceiptStatus::*},
    call::{CallError, Job, Reply, ReplyKind},
    language::Language,
    report::TurnState,
    request::{Caller, Input},
};

#[test]
fn a_write_is_held_and_a_yes_sends_exactly_what_was_shown() {
    let mut scene = Scene::new();
    let report = scene.card_is_raised().report();
    assert!(scene.sent.is_empty() && report.state == TurnState::InputRequired);
    assert_eq!(
        report.notice,
        "**Please confirm.** Nothing has been sent yet:\n\n- tables: `book` (party `2`)\n\nReply **yes** to go ahead. Any other message cancels this."
    );
    assert_eq!(
        scene.user_says("Yes, book it.").sent.iter().map(Job::action).collect::<Vec<_>>(),
        [report.approvals[0].action.clone()]
    );
    assert_eq!(scene.call_answers("B-17").model_says("Booked.").statuses(), [Done]);
}

#[test]
fn the_same_call_twice_is_one_card_and_is_not_raised_again_once_done() {
    let mut scene = Scene::new();
    scene
        .user_says("Book it")
        .model_writes_and_calls("", &[("book", json!({})), ("book", json!({})), ("cancel", json!({}))]);
    let ids: Vec<_> = scene.model_says("Here.").report().approvals.into_iter().map(|card| card.id).collect();
    assert_eq!(ids, ["ap-000000000001-1", "ap-000000000001-3"]);
    scene.user_decides(true).call_answers("ok").call_answers("ok").model_calls("book", json!({}));
    assert!(scene.last_result().contains("exactly this was just carried out"));
}

#[test]
fn a_no_any_other_message_and_time_all_end_a_card_unsent() {
    let mut scene = Scene::new();
    assert_eq!(scene.card_is_raised().user_decides(false).statuses(), [Declined]);
    assert_eq!(scene.card_is_raised().user_says("yes but for 6").model_says("Fine.").statuses(), [Declined]);
    assert_eq!(scene.card_is_raised().minutes_pass(15).user_decides(true).statuses(), [Expired]);
    assert!(scene.sent.is_empty());
}

#[test]
fn a_typed_yes_that_cannot_count_leaves_the_card_open() {
    let yes = || Input::Message("yes".into());
    let mut typed_too_early = Scene::new();
    typed_too_early.card_is_raised().arrives(yes(), |ticket| ticket.seen = 0);
    let mut from_a_model = Scene::new();
    from_a_model.card_is_raised().arrives(yes(), |ticket| ticket.request.caller = Caller::Relay);
    let mut for_another_task = Scene::new();
    for_another_task.card_is_raised().arrives(yes(), |ticket| ticket.request.continues_task = true);
    let mut switched_off = Scene::with(|rules| rules.typed_yes = false);
    switched_off.card_is_raised().user_says("yes");
    for scene in [typed_too_early, from_a_model, for_another_task, switched_off] {
        assert_eq!((scene.sent.len(), scene.report().approvals.len()), (0, 1));
    }
}

#[test]
fn a_no_wins_over_a_yes_and_a_late_yes_gets_the_first_outcome() {
    let mut scene = Scene::new();
    let id = scene.card_is_raised().report().approvals.remove(0).id;
    let decide = |approve| Decision::new(&id, approve);
    assert_eq!(scene.arrives(Input::Decisions(vec![decide(true), decide(false)]), |_| {}).statuses(), [Declined]);
    assert_eq!(scene.arrives(Input::Decisions(vec![decide(true)]), |_| {}).statuses(), [Declined]);
    assert!(scene.sent.is_empty());
}

#[test]
fn the_receipt_says_what_the_call_proved() {
    for (result, status) in [
        (Ok(Reply::new(ReplyKind::Failure, "Full")), Failed),
        (Err(CallError::NotConnected), Failed),
        (Err(CallError::Denied), Failed),
        (Err(CallError::Unknown("timeout".into())), Unknown),
        (Ok(Reply::new(ReplyKind::Stopped, "cancelled")), Unknown),
    ] {
        assert_eq!(
            Scene::new().card_is_raised().user_decides(true).call_returns(result).model_says("Hm.").statuses(),
            [status]
        );
    }
}

#[test]
fn a_plain_agent_is_gated_when_the_model_marks_a_change() {
    let mut scene = Scene::new();
    scene.user_says("A massage").model_calls("spa", json!({ "request": "Book it", "changes_something": true }));
    assert!(scene.model_says("Here.").sent.is_empty());
    assert_eq!(scene.user_decides(true).call_answers("At 5").model_says("At 5.").statuses(), [Answered]);
}

#[test]
fn after_an_unknown_outcome_the_target_rests_and_its_next_card_warns() {
    let mut scene = Scene::new();
    scene.card_is_raised().user_decides(true).call_returns(Err(CallError::Unknown("timeout".into())));
    assert!(scene.last_result().contains("OUTCOME_UNKNOWN"));
    assert!(scene.model_calls("book", json!({ "party": 3 })).last_result().contains("may have gone through"));
    let report = scene.model_says("Hm.").card_is_raised().report();
    assert!(
        report.approvals[0].may_repeat && report.notice.contains("An earlier attempt may already have gone through")
    );
    scene.user_decides(true).call_answers("B-17").model_says("Booked.");
    assert!(!scene.card_is_raised().report().approvals[0].may_repeat);
}

#[test]
fn an_agents_card_becomes_ours_and_the_decision_goes_back() {
    for approve in [true, false] {
        let mut scene = Scene::new();
        scene.user_says("A table").model_asks("desk", "A table").call_returns(card_from_desk());
        assert!(
            scene.model_asks("desk", "The user said yes").last_result().contains("waiting for the user's decision")
        );
        let card = scene.model_says("Here.").report().approvals.remove(0);
        assert_eq!((card.target.as_str(), card.action), ("desk", remote_card().action));
        scene.user_decides(approve);
        assert!(
            matches!(&scene.sent[1], Job::Decide { approval, approve: sent, .. } if approval == "far-1" && *sent == approve)
        );
    }
}

#[test]
fn a_relayed_yes_is_done_only_by_the_agents_receipt() {
    let with_receipt =
        Reply { receipts: vec![remote_card().receipt(Done, "B-17")], ..Reply::new(ReplyKind::Failure, "") };
    for (result, status) in [(Ok(with_receipt), Done), (from_desk(ReplyKind::Answer, "Booked!"), Unknown)] {
        let mut scene = Scene::new();
        scene.user_says("A table").model_asks("desk", "A table").call_returns(card_from_desk()).model_says("Here.");
        assert_eq!(scene.user_decides(true).call_returns(result).model_says("Hm.").statuses(), [status]);
    }
}

#[test]
fn a_store_that_could_send_twice_sends_nothing() {
    let mut scene = Scene::with(|rules| rules.sends_approved = false);
    assert_eq!(scene.card_is_raised().user_decides(true).statuses(), [Failed]);
    assert!(scene.sent.is_empty() && scene.report().notice.contains("SINGLE_REPLICA"));
}

#[test]
fn a_question_of_the_models_ends_the_turn() {
    let report = Scene::new().user_says("A table").model_calls("ask_user", json!({ "question": "When?" })).report();
    assert_eq!((report.state, report.reply.as_str()), (TurnState::InputRequired, "When?"));
}

#[test]
fn a_receipt_names_who_decided() {
    let decider = |scene: &mut Scene| scene.report().receipts[0].decided_by.clone();
    let (mut scene, alice) = (Scene::new(), Some("alice".to_owned()));
    assert_eq!(decider(scene.card_is_raised().user_decides(true).call_answers("B-17").model_says("Booked.")), alice);
    assert_eq!(decider(scene.card_is_raised().user_decides(false)), alice);
    assert_eq!(decider(scene.card_is_raised().minutes_pass(15).user_decides(true)), None);
}

#[test]
fn the_agents_language_serves_a_user_whose_own_cannot_be_told() {
    for (language, opening) in [(Language::English, "**Please confirm"), (Language::Vietnamese, "**Vui lòng")] {
        let mut scene = Scene::new();
        scene.profile.language = language;
        let notice = scene.user_says("19:00").model_calls("book", json!({})).model_says("Voilà.").report().notice;
        assert!(notice.starts_with(opening), "{notice}");
    }
}

#[test]
fn a_changed_request_keeps_its_cards_place() {
    let mut scene = Scene::with(|conduct| conduct.keep_approvals = true);
    scene.user_says("Move it").model_writes_and_calls("", &[("book", json!({ "party": 4 })), ("cancel", json!({}))]);
    scene.model_says("Here.").user_says("Make it 6").model_calls("book", json!({ "party": 6 })).model_says("Here.");
    assert_eq!(scene.user_says("yes").sent_parties(), [6]);
}
