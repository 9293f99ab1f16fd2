//! Nothing is done before it is on disk.

use std::time::Duration;

use super::stage::{Stage, ended, pass, statuses};
use crate::{
    app::Update,
    domain::{approval::ReceiptStatus::*, event::Event, report::TurnState, step::Usage},
};

#[tokio::test(start_paused = true)]
async fn a_call_leaves_only_once_its_intent_is_durable() {
    let stage = Stage::new();
    let yes = stage.raise_card().await;
    stage.store.state().write_time = Duration::from_secs(10);
    let following = stage.submit(yes, |_| {}).await.unwrap();
    pass(9.9).await;
    assert_eq!(stage.heard(), [""; 0]);
    pass(0.2).await;
    assert_eq!(stage.heard(), ["book"]);
    assert_eq!(statuses(&ended(following).await), [Done]);
}

#[tokio::test(start_paused = true)]
async fn a_result_waits_in_memory_for_the_store_to_come_back() {
    let stage = Stage::new();
    let yes = stage.raise_card().await;
    stage.calls_take(2);
    let mut following = stage.submit(yes, |request| request.detached = true).await.unwrap();
    pass(1.0).await;
    stage.store.state().is_down = true;
    assert_eq!(following.outcome().await, Update::StoreDown);
    pass(30.0).await;
    stage.store.state().is_down = false;
    pass(1.0).await;
    assert_eq!((statuses(&stage.report(&following.id).await), stage.heard().len()), (vec![Done], 1));
}

#[tokio::test(start_paused = true)]
async fn a_process_that_was_taken_over_sends_nothing() {
    let stage = Stage::new();
    let yes = stage.raise_card().await;
    stage.store.state().write_time = Duration::from_secs(10);
    let _following = stage.submit(yes, |_| {}).await.unwrap();
    pass(1.0).await;
    stage.engine.draining.cancel();
    stage.store.lose_owner();
    pass(60.0).await;
    assert_eq!(stage.heard(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn messages_of_one_conversation_run_in_order_and_see_each_other() {
    let stage = Stage::new();
    let (_first, second) = (stage.say("One").await, stage.say("Two").await);
    ended(second).await;
    let rounds: Vec<_> = stage.model.requests.lock().iter().map(|request| request.rounds.len()).collect();
    assert_eq!((rounds, stage.store.state().loads), (vec![1, 2], 0));
}

#[tokio::test(start_paused = true)]
async fn a_running_session_is_read_again_only_after_another_process_wrote_or_a_long_pause() {
    let mut stage = Stage::new();
    let mut other = stage.replica();
    let mut loads = Vec::new();
    for turn in 1..=7 {
        match turn {
            4 | 5 => std::mem::swap(&mut stage.engine, &mut other),
            7 => pass(700.0).await,
            _ => {}
        }
        ended(stage.say("Hello").await).await;
        pass(60.0).await;
        assert_eq!(stage.model.requests.lock().last().unwrap().rounds.len(), turn);
        loads.push(std::mem::take(&mut stage.store.state().loads));
    }
    assert_eq!(loads, [0, 1, 0, 1, 1, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_conversation_that_cannot_be_read_fails_once_and_is_left_alone() {
    let stage = Stage::new();
    ended(stage.say("Hello").await).await;
    stage.store.state().is_unreadable = true;
    assert_eq!(stage.say("Hello").await.outcome().await, Update::Unreadable);
    pass(60.0).await;
    assert_eq!(stage.store.state().loads, 1);
}

#[tokio::test(start_paused = true)]
async fn a_step_records_the_call_that_wrote_it() {
    let stage = Stage::new();
    pass(5.0).await;
    assert_eq!(ended(stage.say("Hello").await).await.state, TurnState::Completed);
    let Event::Replied(step) = stage.store.state().entries[1].events.remove(1) else { panic!("no step was stored") };
    let call = step.generation.unwrap();
    assert_eq!((&*call.model, call.finish_reason.as_deref()), ("fake", Some("stop")));
    assert_eq!(call.usage, Some(Usage { input: 30, cached: 20, stored: 0, output: 10 }));
    assert_eq!((call.started_at.as_second(), call.elapsed_ms), (5, 1_000));
    assert_eq!([call.prompt_hash, call.tools_hash], stage.model.requests.lock()[0].hashes());
}
