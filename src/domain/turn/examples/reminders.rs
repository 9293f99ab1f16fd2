//! Reminders, from the model's call to their own turn.

use serde_json::{Value, json};

use super::scene::Scene;
use crate::domain::{
    approval::ReceiptStatus::*,
    model::Fault,
    report::TurnState,
    request::{Caller, Input},
};

fn proposed(arguments: Value) -> Scene {
    let mut scene = Scene::new().keeping_time();
    scene.user_says("Remind me of my pills").model_calls("set_reminder", arguments);
    scene
}

fn set(arguments: Value) -> Scene {
    let mut scene = proposed(arguments);
    scene.model_says("Here.").user_says("yes").model_says("Fine.");
    scene
}

fn once() -> Value {
    json!({ "message": "Pills", "at": "2026-12-26T09:00" })
}

#[test]
fn it_is_shown_with_its_time_and_stored_only_on_a_yes() {
    let mut scene = proposed(once());
    let card = scene.model_says("Here.").report().approvals.remove(0);
    assert!(card.summary.unwrap().ends_with("09:00 (Europe/Paris)"));
    assert_eq!(scene.user_says("no").model_says("Fine.").timers, []);
    let scene = set(once());
    assert_eq!((scene.statuses(), scene.timers[0].at), (vec![Done], "2026-12-26T08:00Z".parse().unwrap()));
}

#[test]
fn the_users_own_zone_comes_before_the_agents() {
    let mut scene = Scene::new().keeping_time();
    scene.arrives(Input::Message("Remind me".into()), |ticket| ticket.request.timezone = Some("Asia/Tokyo".into()));
    scene.model_calls("set_reminder", once()).model_says("Here.").user_says("yes");
    assert_eq!(scene.timers[0].at, "2026-12-26T00:00Z".parse().unwrap());
}

#[test]
fn a_time_that_has_passed_raises_no_card() {
    let mut scene = proposed(json!({ "message": "Pills", "at": "2025-12-26T09:00" }));
    assert!(scene.last_result().contains("has passed; it is 2026-12-25T11:00+01:00 now"));
    let report = scene.model_says("I will remind you tomorrow.").report();
    assert_eq!((report.approvals, report.correction.as_deref()), (vec![], Some("No reminder was set in this reply.")));
}

#[test]
fn none_is_set_for_another_agents_user_who_would_never_get_it() {
    let mut scene = Scene::new().keeping_time();
    scene.caller = Caller::Relay;
    assert!(scene.user_says("Remind me").model_calls("set_reminder", once()).last_result().contains("never reach"));
}

#[test]
fn its_turn_is_no_yes_and_declines_nothing_and_its_writes_get_a_card() {
    let mut scene = set(json!({ "message": "yes", "in_minutes": 5 }));
    scene.card_is_raised().minutes_pass(5).timer_rings().model_calls("cancel", json!({})).model_says("It is time.");
    assert_eq!((scene.waits_for(), scene.sent.len()), (vec!["user".to_owned(); 2], 0));
    assert_eq!(scene.user_says("ok").waits_for(), ["user", "user"]);
    // The second card may not have been seen when that was typed, but now it has been in a reply.
    assert_eq!(scene.user_says("confirm").call_answers("B-17").call_answers("Gone").sent.len(), 2);
}

#[test]
fn it_reaches_the_user_even_if_the_model_is_down() {
    let report =
        set(once()).clock_shows("2026-12-26T09:00").timer_rings().model_replies(Err(Fault::RefusedKey)).report();
    assert_eq!((report.state, &*report.response()), (TurnState::Completed, "**Reminder:** `Pills`"));
}

#[test]
fn one_that_is_too_late_is_told_as_missed_and_starts_nothing() {
    let report = set(once()).clock_shows("2026-12-26T10:01").timer_rings().report();
    assert!(report.reminder.unwrap().is_missed && report.notice.contains("was missed"), "{}", report.notice);
}

#[test]
fn it_is_listed_without_a_card_and_cancelled_with_one() {
    let mut scene = set(once());
    assert!(scene.user_says("What is set?").model_calls("list_scheduled", json!({})).last_result().contains("Pills"));
    scene.model_calls("cancel_scheduled", json!({ "id": "pills" })).model_says("Here.");
    assert_eq!(scene.timers.len(), 2);
    assert_eq!(scene.user_says("yes").timers, []);
}

#[test]
fn the_limit_holds_at_the_yes_too() {
    let mut scene = Scene::new().keeping_time();
    scene.profile.reminders.as_mut().unwrap().per_user = 1;
    let calls = [("set_reminder", once()), ("set_reminder", json!({ "message": "Walk", "in_minutes": 9 }))];
    scene.user_says("Remind me").model_writes_and_calls("", &calls).model_says("Here.");
    assert_eq!((scene.user_says("yes").model_says("Fine.").statuses(), scene.timers.len()), (vec![Done, Failed], 1));
}

#[test]
fn its_turn_cannot_set_the_next_one_at_once() {
    let mut scene = set(once());
    let again = json!({ "message": "Pills", "in_minutes": 1 });
    scene.clock_shows("2026-12-26T09:00").timer_rings().model_calls("set_reminder", again);
    assert!(scene.last_result().contains("so soon"));
}

#[test]
fn the_minutes_that_the_user_said_beat_the_models_own_sum() {
    let mut scene = Scene::new().keeping_time();
    let both = json!({ "message": "Call", "at": "2026-12-25T10:58", "in_minutes": 5 });
    scene.user_says("Remind me in 5 minutes").model_calls("set_reminder", both).model_says("Here.").user_says("yes");
    assert_eq!(scene.timers[0].at, "2026-12-25T10:05Z".parse().unwrap());
}

#[test]
fn an_empty_list_does_not_bear_out_a_promise() {
    let mut scene = Scene::new().keeping_time();
    scene.user_says("Remind me").model_calls("list_scheduled", json!({})).model_says("I have set your reminder.");
    assert_eq!(scene.report().correction.as_deref(), Some("No reminder was set in this reply."));
}
