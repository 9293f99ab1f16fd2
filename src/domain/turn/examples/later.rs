//! Cards and the clock: an action that is approved now and sent later, and a card that expires.

use serde_json::json;

use super::scene::Scene;
use crate::domain::{
    approval::ReceiptStatus::*,
    call::CallError,
    ledger::Stage,
    rules::{
        Rule,
        Then::{Allow, Ask, Deny},
    },
};

const DUE: &str = "2027-01-01T09:00";

fn proposed(scene: Scene, tool: &str) -> Scene {
    let mut scene = scene.keeping_time();
    let later = json!({ "tool": tool, "arguments": { "party": 2, "request": "Two" }, "at": DUE });
    scene.user_says("Book it on Friday at 9").model_calls("schedule_action", later);
    scene
}

fn scheduled() -> Scene {
    let mut scene = proposed(Scene::new(), "book");
    scene.model_says("Here.").user_says("yes");
    scene
}

#[test]
fn the_card_holds_the_exact_action_and_its_time() {
    let notice = proposed(Scene::new(), "book").model_says("Here.").report().notice;
    assert!(notice.contains("`book` (party `2`") && notice.contains(", 09:00 (Europe/Paris)"), "{notice}");
}

#[test]
fn it_is_sent_when_due_with_no_model_and_on_the_users_word() {
    let mut scene = scheduled();
    assert_eq!(scene.ledger[0].stage, Stage::Scheduled);
    for message in ["yes", "no", "What time is breakfast?"] {
        assert_eq!(scene.user_says(message).model_says("Well.").report().approvals.len(), 1);
    }
    assert!(scene.clock_shows("2027-01-01T08:59").due().is_none() && scene.sent.is_empty());
    let receipt = scene.clock_shows(DUE).timer_rings().call_answers("B-17").report().receipts.remove(0);
    assert_eq!((receipt.status, receipt.decided_by.as_deref()), (Done, Some("alice")));
    assert_eq!((scene.sent.len(), scene.timers.len()), (1, 0));
}

#[test]
fn it_can_be_withdrawn_until_then() {
    for withdraw in
        [|scene: &mut Scene| _ = scene.user_says("withdraw"), |scene: &mut Scene| _ = scene.user_decides(false)]
    {
        let mut scene = scheduled();
        withdraw(&mut scene);
        assert_eq!((scene.statuses(), scene.timers.len()), (vec![Declined], 0));
    }
}

#[test]
fn the_rules_of_that_day_decide() {
    let mut scene = scheduled();
    scene.profile.rules.push(Rule::on_party("book", 0..9, Deny, false).into());
    assert_eq!((scene.clock_shows(DUE).timer_rings().statuses(), scene.sent.len()), (vec![Failed], 0));
    let mut scene = scheduled();
    scene.profile.rules.push(Rule::on_party("book", 0..9, Ask, false).decided_by("manager").into());
    assert_eq!(scene.clock_shows(DUE).timer_rings().waits_for(), ["manager"]);
}

#[test]
fn an_approver_decides_now_and_is_not_asked_again() {
    let mut scene = proposed(Scene::ruled_by([Rule::on_party("book", 0..9, Ask, false).decided_by("manager")]), "book");
    assert!(scene.model_says("Here.").user_says("yes").approver_decides("manager", true, |_| {}).sent.is_empty());
    assert_eq!(scene.clock_shows(DUE).timer_rings().call_answers("B-17").statuses(), [Done]);
}

#[test]
fn no_rule_schedules_it_unasked() {
    let mut scene = proposed(Scene::ruled_by([Rule::on_party("book", 0..9, Allow, false)]), "book");
    assert!(!scene.model_says("Here.").report().approvals[0].is_confirmed && scene.sent.is_empty());
}

#[test]
fn long_after_its_time_it_is_not_sent_and_the_user_is_told() {
    let mut scene = scheduled();
    assert_eq!(scene.clock_shows("2027-01-01T10:00").timer_rings().statuses(), [Expired]);
    assert!(scene.report().notice.contains("Its time passed") && scene.sent.is_empty());
}

#[test]
fn a_crash_while_it_is_sent_leaves_it_unknown() {
    let mut scene = scheduled();
    assert_eq!((scene.clock_shows(DUE).timer_rings().restart(None).statuses(), scene.sent.len()), (vec![Unknown], 1));
}

#[test]
fn only_what_we_would_send_ourselves_can_wait() {
    for (tool, why) in [("look", "only reads"), ("desk", "its own cards"), ("remember", "cannot be called later")] {
        assert!(proposed(Scene::new(), tool).last_result().contains(why), "{tool}");
    }
}

#[test]
fn a_card_expires_by_the_clock_and_a_late_yes_is_told_so() {
    let mut scene = Scene::new();
    assert!(scene.card_is_raised().minutes_pass(14).due().is_none());
    assert_eq!((scene.minutes_pass(1).timer_rings().statuses(), scene.timers.len()), (vec![Expired], 0));
    assert_eq!((scene.user_says("yes").statuses(), scene.sent.len()), (vec![Expired], 0));
}

#[test]
fn a_timer_that_rings_before_its_cards_time_is_set_again() {
    let mut scene = Scene::new();
    let expires_at = scene.card_is_raised().timers[0].at;
    scene.timers[0].at = scene.now;
    assert_eq!((scene.timer_rings().waits_for().len(), scene.timers[0].at), (1, expires_at));
}

#[test]
fn it_stays_listed_while_its_turn_waits_in_the_queue() {
    let mut scene = scheduled();
    let (_, kept) = scene.clock_shows(DUE).timers[0].clone().ring(uuid::Uuid::nil(), scene.now).unwrap();
    assert!(kept.is_some_and(|timer| timer.alarm.count() == 1 && timer.at > scene.now));
}

#[test]
fn one_that_was_asked_for_apart_does_not_fall_with_another() {
    let mut scene = scheduled();
    let later = json!({ "tool": "book", "arguments": { "party": 3 }, "at": DUE });
    scene.user_says("And another").model_calls("schedule_action", later).model_says("Here.").user_says("yes");
    assert!(scene.report().notice.ends_with("to end all of these."));
    scene.clock_shows(DUE).timer_rings().call_returns(Err(CallError::Refused("full".into()))).call_answers("B-17");
    assert_eq!(scene.statuses(), [Failed, Done]);
}

#[test]
fn a_card_says_that_another_chat_has_scheduled_the_same() {
    let mut scene = Scene::new();
    scene.other_chats = scheduled().timers;
    assert!(proposed(scene, "book").model_says("Here.").report().notice.contains("already scheduled"));
}
