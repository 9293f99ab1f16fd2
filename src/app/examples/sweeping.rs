//! What no request will pick up.

use std::time::Duration;

use serde_json::json;

use super::{
    peers::calling,
    stage::{Stage, ended, pass, statuses},
};
use crate::domain::{approval::ReceiptStatus::*, report::TurnState};

#[tokio::test(start_paused = true)]
async fn a_dead_processs_turn_goes_on_if_detached_and_its_call_is_not_sent_again() {
    for (detached, state) in [(true, TurnState::Completed), (false, TurnState::Interrupted)] {
        let mut stage = Stage::new();
        let yes = stage.raise_card().await;
        stage.calls_take(30);
        let following = stage.submit(yes, |request| request.detached = detached).await.unwrap();
        pass(1.0).await;
        stage.crash_and_restart();
        let report = stage.report(&following.id).await;
        assert_eq!((report.state, statuses(&report), stage.heard().len()), (state, vec![Unknown], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_processs_remote_task_is_asked_about() {
    let mut stage = Stage::new();
    stage.model_will([calling("spa", json!({ "request": "Prices?", "changes_something": false }))]);
    stage.calls_take(30);
    let id = stage.say_detached("Ask the spa").await;
    pass(2.0).await;
    stage.crash_and_restart();
    assert!(stage.report(&id).await.delegations[0].ok);
    assert_eq!(stage.heard()[1..], ["inquire task-1"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_on_another_replica_reaches_the_turn_before_the_next_poll() {
    let stage = Stage::new();
    let following = stage.say("Hello").await;
    pass(0.5).await;
    stage.replica().cancel(&stage.key.user, &following.id).await.unwrap();
    assert_eq!(ended(following).await.state, TurnState::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_conversation_is_taken_up_again_after_a_long_outage() {
    let stage = Stage::new();
    let id = stage.say_detached("Hello").await;
    pass(0.5).await;
    stage.store.state().is_down = true;
    pass(600.0).await;
    stage.store.state().is_down = false;
    assert_eq!(stage.report(&id).await.state, TurnState::Completed);
}

#[tokio::test(start_paused = true)]
async fn retention_runs_hourly_and_only_if_it_is_set() {
    for (retention, cutoffs) in [(Some(Duration::from_secs(100)), vec![-100, 3_500]), (None, vec![])] {
        let stage = Stage::with(|profile, _| {
            profile.retention = retention;
            None
        });
        pass(3_601.0).await;
        assert_eq!(Vec::from_iter(stage.store.state().cutoffs.iter().map(|at| at.as_second())), cutoffs);
    }
}
