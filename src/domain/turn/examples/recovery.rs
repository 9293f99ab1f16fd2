//! Turns that are stopped, or whose process dies.

use serde_json::json;

use super::scene::{Scene, thread};
use crate::domain::{
    approval::ReceiptStatus::*,
    call::{CallError, Reply, ReplyKind},
    report::TurnState,
    request::Input,
    turn::{Effect, Stop},
};

/// An approved request to a plain agent is running, and its task is known.
fn massage_under_way() -> Scene {
    let mut scene = Scene::new();
    scene.user_says("A massage").model_calls("spa", json!({ "request": "Book it", "changes_something": true }));
    scene.model_says("Here.").user_decides(true).task_opens();
    scene
}

#[test]
fn an_approved_call_is_never_sent_again_after_a_crash() {
    let mut scene = Scene::new();
    scene.card_is_raised().user_decides(true).restart(None).model_says("Hm.");
    assert_eq!((scene.sent.len(), scene.statuses()), (1, vec![Unknown]));
}

#[test]
fn after_a_crash_a_known_task_is_asked_about() {
    let mut scene = massage_under_way();
    assert!(matches!(scene.restart(None).effects[..], [Effect::Inquire { patient: true, .. }]));
    assert_eq!((scene.call_answers("At 5").model_says("At 5.").statuses(), scene.sent.len()), (vec![Answered], 1));
}

#[test]
fn an_unknown_receipt_is_corrected_within_five_turns() {
    let timeout = || Err(CallError::Unknown("timeout".into()));
    for (silent_turns, statuses) in [(4, vec![Answered]), (5, vec![])] {
        let mut scene = massage_under_way();
        scene.call_returns(timeout()).model_says("Hm.");
        (0..silent_turns).for_each(|_| _ = scene.user_says("Well?").call_returns(timeout()).model_says("Hm."));
        if matches!(scene.user_says("Well?").effects[0], Effect::Inquire { .. }) {
            assert!(scene.call_answers("At 5").prompt().contains("the outcome is now known"));
        }
        assert_eq!(scene.model_says("So.").statuses(), statuses);
    }
}

#[test]
fn a_stop_gives_up_a_request_and_cancels_its_task() {
    let mut scene = Scene::new();
    scene.user_says("A trip").model_asks("desk", "A trip").task_opens().stop(Stop::Cancelled, "");
    assert_eq!(scene.report().state, TurnState::Cancelled);
    assert!(matches!(scene.effects.last(), Some(Effect::CancelTask { thread: its, .. }) if *its == thread()));
}

#[test]
fn a_stop_waits_for_an_approved_call_and_the_next_reply_repeats_its_receipt() {
    let mut scene = Scene::new();
    scene.card_is_raised().user_decides(true).stop(Stop::Interrupted, "").call_answers("B-17");
    assert_eq!((scene.report().state, scene.statuses()), (TurnState::Interrupted, vec![Done]));
    assert_eq!(scene.user_says("Hello").model_says("Hi.").statuses(), [Done]);
    assert_eq!(scene.user_says("Hello").model_says("Hi.").statuses(), []);
}

#[test]
fn a_card_that_the_user_never_saw_cannot_be_approved() {
    let mut scene = Scene::new();
    scene.user_says("Book it").model_calls("book", json!({})).restart(Some(Stop::Interrupted));
    assert_eq!(scene.statuses(), [Declined]);
    assert!(scene.user_says("yes").sent.is_empty());
}

#[test]
fn a_withdrawal_declines_the_cards_of_its_own_task() {
    let mut scene = Scene::new();
    let task = format!("task-{}", uuid::Uuid::from_u128(1));
    assert_eq!(scene.card_is_raised().arrives(Input::Withdrawal, |_| {}).statuses(), []);
    assert_eq!(scene.arrives(Input::Withdrawal, |ticket| ticket.request.task = task).statuses(), [Declined]);
}

#[test]
fn a_stopped_reply_keeps_its_text_and_a_claim_in_it_is_corrected() {
    let mut scene = Scene::new();
    let report = scene.user_says("Book a table").stop(Stop::Cancelled, "I have booked your table for").report();
    assert_eq!((report.state, &*report.reply), (TurnState::Cancelled, "I have booked your table for"));
    assert!(report.correction.is_some() && scene.user_says("Go on").prompt().contains("your table for"));
}

#[test]
fn after_a_crash_a_read_runs_again_and_a_write_with_no_card_does_not() {
    for (tool, sends) in [("look", 2), ("jot", 1)] {
        assert_eq!(Scene::new().user_says("Go").model_calls(tool, json!({})).restart(None).sent.len(), sends);
    }
}

#[test]
fn a_no_that_comes_after_the_yes_is_told_what_was_done() {
    let mut scene = Scene::with(|conduct| conduct.keep_approvals = true);
    scene.card_is_raised().user_decides(true).call_answers("B-17").model_says("Booked.");
    assert_eq!(scene.user_says("no").statuses(), [Done]);
    assert!(scene.report().reply.contains("a no does not undo it"));
    assert_eq!(scene.user_says("no").model_says("Understood.").statuses(), []);
    scene.card_is_raised().user_decides(true).call_answers("B-18").model_says("Booked.");
    assert_eq!(scene.user_says("Cancel my booking").model_says("Which?").statuses(), []);
}

#[test]
fn a_yes_that_is_cancelled_before_its_turn_sends_nothing() {
    let mut scene = Scene::new();
    scene.card_is_raised().enqueue(Input::Message("yes".into()), |_| {}).restart(Some(Stop::Cancelled));
    assert_eq!((scene.statuses(), scene.sent.len()), (vec![Declined], 0));
}

#[test]
fn an_approved_request_is_asked_about_even_if_its_turn_is_not_resumed() {
    let mut scene = massage_under_way();
    assert_eq!(scene.restart(Some(Stop::Interrupted)).call_answers("At 5").statuses(), [Answered]);
}

#[test]
fn a_task_that_stops_may_have_acted_unless_its_agent_vouches_that_it_did_not() {
    for receipts_complete in [true, false] {
        let mut scene = Scene::new();
        let stopped = Reply { receipts_complete, ..Reply::new(ReplyKind::Stopped, "It broke") };
        scene.user_says("A trip").model_asks("desk", "A trip").call_returns(Ok(stopped));
        assert_eq!(scene.last_result().contains("OUTCOME_UNKNOWN"), !receipts_complete);
    }
}
