//! What is tried again, and what a stop gives up.

use serde_json::json;

use super::{
    peers::calling,
    stage::{Stage, ended, pass, statuses},
};
use crate::domain::{
    approval::ReceiptStatus::*,
    call::CallError,
    model::{Cause, Fault},
    report::TurnState,
};

#[tokio::test(start_paused = true)]
async fn only_a_call_that_never_arrived_is_sent_again() {
    for (errors, status, sends) in [
        (vec![CallError::NotConnected, CallError::Throttled(None)], Done, 3),
        (vec![CallError::NotConnected; 3], Failed, 3),
        (vec![CallError::Unknown("timeout".into())], Unknown, 1),
    ] {
        let stage = Stage::new();
        let yes = stage.raise_card().await;
        stage.peers.results.lock().extend(errors.into_iter().map(Err));
        let report = ended(stage.submit(yes, |_| {}).await.unwrap()).await;
        assert_eq!((statuses(&report), stage.heard().len()), (vec![status], sends));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_lets_an_approved_call_finish() {
    let stage = Stage::new();
    let yes = stage.raise_card().await;
    stage.calls_take(30);
    let following = stage.submit(yes, |_| {}).await.unwrap();
    pass(1.0).await;
    stage.engine.cancel(&stage.key.user, &following.id).await.unwrap();
    let report = ended(following).await;
    assert_eq!((report.state, statuses(&report)), (TurnState::Cancelled, vec![Done]));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_gives_up_a_request_and_tells_its_agent() {
    let stage = Stage::new();
    stage.model_will([calling("spa", json!({ "request": "Prices?", "changes_something": false }))]);
    stage.calls_take(30);
    let following = stage.say("Ask the spa").await;
    pass(2.0).await;
    stage.engine.cancel(&stage.key.user, &following.id).await.unwrap();
    assert_eq!(ended(following).await.at.as_second(), 2);
    pass(1.0).await;
    assert_eq!(stage.heard(), ["Text(\"Prices?\", [])", "cancel task-1"]);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_reply_keeps_what_the_user_saw() {
    let stage = Stage::new();
    *stage.model.first_words.lock() = "Day 1:";
    let following = stage.say("Plan it").await;
    pass(0.5).await;
    stage.engine.cancel(&stage.key.user, &following.id).await.unwrap();
    assert_eq!(ended(following).await.reply, "Day 1:");
}

#[tokio::test(start_paused = true)]
async fn the_model_is_asked_again_only_until_the_user_has_seen_its_words() {
    for (first_words, cause, requests) in [("", None, 2), ("Day 1:", Some(Cause::ModelFailed), 1)] {
        let stage = Stage::new();
        *stage.model.first_words.lock() = first_words;
        stage.model_will([Err(Fault::Unavailable)]);
        assert_eq!(ended(stage.say("Plan it").await).await.cause, cause);
        assert_eq!(stage.model.requests.lock().len(), requests);
    }
}
