//! Calls that outlast their turn.

use serde_json::json;

use super::scene::Scene;
use crate::domain::{
    approval::ReceiptStatus::*,
    call::{CallError, Reply},
    ledger::Stage,
    model::Fault,
    turn::Effect,
};

fn booking() -> (Scene, String) {
    let mut scene = Scene::new().keeping_time();
    let id = scene.card_is_raised().user_says("yes").call_outlasts().report().background.remove(0).id;
    (scene, id)
}

fn asking_the_spa() -> (Scene, String) {
    let mut scene = Scene::new().keeping_time();
    scene.user_says("Ask the spa").model_asks("spa", "Prices?").task_opens().call_outlasts().model_says("Soon.");
    let id = scene.report().background.remove(0).id;
    (scene, id)
}

#[test]
fn the_user_is_told_keeps_talking_and_gets_the_result() {
    let (mut scene, id) = asking_the_spa();
    assert!(scene.report().notice.starts_with("**Still running."));
    assert_eq!(scene.user_says("Is there parking?").model_says("There is.").report().background.len(), 1);
    assert!(scene.result_comes(&id, Ok(Reply::answer("40 euros"))).last_result().contains("40 euros"));
    assert_eq!((scene.model_says("It is 40.").report().background, scene.timers.len()), (vec![], 0));
}

#[test]
fn the_result_arrives_even_if_the_model_is_down() {
    let (mut scene, id) = asking_the_spa();
    scene.result_comes(&id, Ok(Reply::answer("40 euros"))).model_replies(Err(Fault::RefusedKey));
    assert!(scene.report().response().contains("40 euros"));
}

#[test]
fn an_action_gets_its_receipt_once_and_no_claim_stands_before_it() {
    let (mut scene, id) = booking();
    assert_eq!((scene.statuses(), &scene.ledger[0].stage), (vec![], &Stage::Sending));
    let correction = scene.user_says("Is it booked?").model_says("Your table is booked.").report().correction;
    assert!(correction.unwrap().contains("still running"));
    assert_eq!(scene.result_comes(&id, Ok(Reply::answer("B-17"))).model_says("Booked.").statuses(), [Done]);
    assert_eq!(scene.result_comes(&id, Err(CallError::Unknown("lost".into()))).report().response(), "");
    assert_eq!((&scene.ledger[0].stage, scene.sent.len()), (&Stage::Ended(Done), 1));
}

#[test]
fn it_is_not_sent_again_while_it_runs() {
    assert!(booking().0.model_books(2).last_result().contains("still working"));
    assert!(asking_the_spa().0.user_says("Well?").model_asks("spa", "Hours?").last_result().contains("still working"));
}

#[test]
fn stopping_it_cancels_its_task_and_leaves_an_action_unknown() {
    let (mut scene, _) = asking_the_spa();
    assert!(matches!(scene.user_says("withdraw").effects[..], [Effect::CancelTask { .. }]) && scene.timers.is_empty());
    assert_eq!(booking().0.user_says("withdraw").model_says("Stopped.").statuses(), [Unknown]);
}

#[test]
fn what_was_approved_after_it_follows_it_or_falls_with_it() {
    for (result, sent) in [(Ok(Reply::answer("B-17")), 2), (Err(CallError::Refused("full".into())), 1)] {
        let mut scene = Scene::new().keeping_time();
        scene.user_says("Move it").model_writes_and_calls("", &[("book", json!({})), ("cancel", json!({}))]);
        let id = scene.model_says("Here.").user_says("yes").call_outlasts().report().background.remove(0).id;
        assert!(scene.sent.len() == 1 && scene.report().notice.contains("after the action before it"));
        assert_eq!(scene.result_comes(&id, result).sent.len(), sent);
    }
}
