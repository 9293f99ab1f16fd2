//! Which requests are taken.

use std::time::Duration;

use super::stage::{CAPACITY, Stage, ended, pass, statuses};
use crate::{
    app::Refusal,
    domain::{approval::ReceiptStatus::Done, report::TurnState, request::Input},
};

fn hello() -> Input {
    Input::Message("Hello".into())
}

#[tokio::test(start_paused = true)]
async fn at_the_rate_limit_a_retry_and_a_decision_are_still_taken() {
    let stage = Stage::new();
    let keyed = || stage.submit(hello(), |request| request.retry_key = Some("k".into()));
    let first = keyed().await.unwrap().id.clone();
    let yes = stage.raise_card().await;
    // They would decline the card, so they use up the rate alone.
    for _ in 0..CAPACITY.turns_per_minute {
        let _ = stage.engine.rate.lock().take(&stage.key.user, &hello(), stage.engine.now());
    }
    assert!(matches!(stage.submit(hello(), |_| {}).await, Err(Refusal::TooFast(_))));
    assert_eq!(keyed().await.unwrap().id, first);
    assert_eq!(statuses(&ended(stage.submit(yes, |_| {}).await.unwrap()).await), [Done]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_has_been_here_before_is_a_cycle() {
    let stage = Stage::new();
    let looped = stage.submit(hello(), |request| request.via.push(stage.engine.instance.clone())).await;
    assert!(matches!(looped, Err(Refusal::Cycle)));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_takes_no_more_and_interrupts_what_outlasts_the_grace() {
    for (grace_ms, state) in [(5_000, TurnState::Completed), (100, TurnState::Interrupted)] {
        let stage = Stage::new();
        let following = stage.say("Hello").await;
        pass(0.1).await;
        stage.engine.shut_down(Duration::from_millis(grace_ms)).await;
        assert!(matches!(stage.submit(hello(), |_| {}).await, Err(Refusal::Busy)));
        assert_eq!(ended(following).await.state, state);
    }
}
