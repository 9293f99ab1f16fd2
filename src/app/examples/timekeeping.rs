//! Timers, work in the background, and the outbox.

use std::time::Duration;

use serde_json::json;

use super::{
    peers::calling,
    stage::{Stage, ended, pass, statuses},
};
use crate::domain::{
    approval::ReceiptStatus::*,
    call::CallError,
    notice::{Subscription, Topic},
    profile::BackgroundPolicy,
    request::{Caller, Input},
};

fn keeping_time() -> Stage {
    Stage::with(|profile, _| {
        let [after, give_up, lease] = [20, 9_000, 10].map(Duration::from_secs);
        profile.background = Some(BackgroundPolicy { after, give_up, lease });
        profile.reminders = Some(Default::default());
        None
    })
}

async fn remind_hourly(stage: &Stage) {
    let wish = json!({ "message": "Pills", "cron": "0 * * * *" });
    stage.engine.remind(&stage.key, &wish, Default::default(), None).await.unwrap();
}

/// Its work goes to the background.
async fn ask_the_slow_spa(stage: &Stage) {
    stage.model_will([calling("spa", json!({ "request": "Prices?", "changes_something": false }))]);
    stage.calls_take(600);
    assert_eq!(ended(stage.say("Ask the spa").await).await.background.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn each_occurrence_runs_once_on_two_replicas() {
    let stage = keeping_time();
    remind_hourly(&stage).await;
    let _replica = stage.replica();
    pass(3.5 * 3_600.0).await;
    let dues = stage.reports().into_iter().map(|report| report.reminder.unwrap().due.as_second());
    assert_eq!(Vec::from_iter(dues), [3_600, 7_200, 10_800]);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_timer_does_not_ask_the_store() {
    let stage = keeping_time();
    remind_hourly(&stage).await;
    pass(1.0).await;
    let reads = stage.store.state().timer_reads;
    pass(3_000.0).await;
    assert_eq!(stage.store.state().timer_reads, reads);
}

#[tokio::test(start_paused = true)]
async fn what_came_due_in_an_outage_is_counted() {
    let stage = keeping_time();
    remind_hourly(&stage).await;
    stage.store.state().is_down = true;
    pass(2.5 * 3_600.0).await;
    stage.store.state().is_down = false;
    pass(5.0).await;
    let occurrence = stage.reports().remove(0).reminder.unwrap();
    assert_eq!((occurrence.due.as_second(), occurrence.missed_before.unwrap().0), (7_200, 1));
}

#[tokio::test(start_paused = true)]
async fn a_card_expires_with_nobody_there() {
    let stage = Stage::new();
    stage.raise_card().await;
    pass(901.0).await;
    assert_eq!(statuses(&stage.reports()[1]), [Expired]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_frees_its_conversation_and_its_result_comes_in_a_turn() {
    let stage = keeping_time();
    ask_the_slow_spa(&stage).await;
    let _replica = stage.replica();
    assert_eq!(ended(stage.say("Is there parking?").await).await.background.len(), 1);
    pass(600.0).await;
    assert!(stage.reports()[2].delegations[0].ok);
    assert_eq!((stage.heard().len(), stage.store.state().timers.len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn another_process_picks_a_task_up_and_sends_nothing() {
    let mut stage = keeping_time();
    ask_the_slow_spa(&stage).await;
    pass(1.0).await;
    stage.crash_and_restart();
    pass(700.0).await;
    assert_eq!((&stage.heard()[1..], stage.reports().len()), (&["inquire task-1".to_owned()][..], 2));
}

#[tokio::test(start_paused = true)]
async fn a_call_with_no_task_ends_as_unknown_when_its_process_is_lost() {
    let stage = keeping_time();
    let yes = stage.raise_card().await;
    stage.calls_take(600);
    ended(stage.submit(yes, |_| {}).await.unwrap()).await;
    pass(1.0).await;
    stage.engine.followed.lock().drain().for_each(|(_, (_, end))| end.cancel());
    pass(20.0).await;
    assert_eq!((statuses(&stage.reports()[2]), stage.heard().len()), (vec![Unknown], 1));
}

#[tokio::test(start_paused = true)]
async fn stopping_the_work_cancels_its_task_and_no_result_follows() {
    let stage = keeping_time();
    ask_the_slow_spa(&stage).await;
    ended(stage.say("withdraw").await).await;
    pass(700.0).await;
    assert_eq!((&*stage.heard()[1], stage.reports().len()), ("cancel task-1", 2));
}

#[tokio::test(start_paused = true)]
async fn another_agents_turn_waits_in_its_own_task() {
    let stage = keeping_time();
    stage.model_will([calling("look", json!({}))]);
    stage.calls_take(600);
    let following = stage.submit(Input::Message("Look".into()), |request| request.caller = Caller::Relay).await;
    assert_eq!((ended(following.unwrap()).await.background, stage.reports().len()), (vec![], 1));
}

#[tokio::test(start_paused = true)]
async fn a_notice_is_tried_again_under_one_id_by_whichever_process_is_there() {
    let mut stage = Stage::with(|profile, _| {
        profile.webhooks = vec![Subscription { key: "hook".into(), topics: vec![Topic::MessageSent] }];
        None
    });
    stage.peers.results.lock().extend([Err(CallError::NotConnected), Err(CallError::NotConnected)]);
    ended(stage.say("Hello").await).await;
    pass(60.0).await;
    assert_eq!(stage.heard().len(), 2);
    stage.crash_and_restart();
    pass(9_000.0).await;
    assert_eq!(stage.heard(), vec![stage.heard().remove(0); 3]);
    assert_eq!(stage.store.state().timers, []);
}
