//! A follower hears everything once, wherever the turn runs.

use serde_json::json;

use super::{
    peers::calling,
    stage::{Stage, pass},
};
use crate::{
    app::{Cursor, Following, Update},
    domain::report::TurnState,
};

async fn told(mut following: Following) -> Vec<(Cursor, &'static str)> {
    let kind = |update| match update {
        Update::CallStarted { .. } => "started",
        Update::Partial { .. } => "partial",
        Update::CallEnded { .. } => "ended",
        Update::Token(_) => "token",
        Update::Ended(_) => "done",
        other => panic!("unexpected {other:?}"),
    };
    let mut told = Vec::new();
    while let Some(updates) = following.next().await {
        told.extend(updates.into_iter().map(|(cursor, update)| (cursor, kind(update))));
    }
    told
}

fn kinds(told: &[(Cursor, &'static str)]) -> Vec<&'static str> {
    told.iter().map(|(_, kind)| *kind).collect()
}

#[tokio::test(start_paused = true)]
async fn another_replica_tells_the_same_from_the_journal_and_resumes_anywhere() {
    let stage = Stage::new();
    stage.model_will([calling("spa", json!({ "request": "Prices?", "changes_something": false }))]);
    stage.calls_take(1);
    let (here, replica) = (stage.say("Ask the spa").await, stage.replica());
    let id = here.id.clone();
    let follow = async |from| told(replica.follow(&stage.key.user, &id, from).await.unwrap().unwrap()).await;
    let (here, there) = tokio::join!(told(here), follow(Cursor::default()));
    assert_eq!(kinds(&here), ["started", "partial", "ended", "token", "done"]);
    assert_eq!(kinds(&there), ["started", "ended", "token", "done"]);
    assert_eq!(kinds(&follow(here[2].0).await), ["token", "done"]);
}

#[tokio::test(start_paused = true)]
async fn a_caller_who_leaves_cancels_only_a_turn_that_nobody_could_come_back_for() {
    let stage = Stage::new();
    let attached = stage.say("One").await.id.clone();
    let detached = stage.say_detached("Two").await;
    assert_eq!(stage.report(&attached).await.state, TurnState::Cancelled);
    assert_eq!(stage.report(&detached).await.state, TurnState::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_turn_is_followed_only_by_its_user_and_only_while_it_exists() {
    let stage = Stage::new();
    let mut following = stage.say("Hello").await;
    assert!(stage.engine.follow(&"bob".parse().unwrap(), &following.id, Cursor::default()).await.unwrap().is_none());
    pass(0.5).await;
    stage.engine.delete_session(&stage.key).await.unwrap();
    assert_eq!(following.outcome().await, Update::Deleted);
}
