//! A task's life, over the turns that it pauses for.

use serde_json::json;

use super::{
    peers::calling,
    stage::{Stage, ended, statuses},
};
use crate::{
    app::{Destination, TaskError, Tasks},
    domain::{approval::ReceiptStatus::*, report::TurnState, request::Input},
};

/// With the id of a task that waits at a card.
async fn paused() -> (Stage, Tasks, String) {
    let stage = Stage::new();
    stage.model_will([calling("book", json!({}))]);
    let tasks = Tasks { engine: stage.engine.clone(), user: stage.key.user.clone() };
    let id = send(&tasks, Destination::New(stage.key.session.clone()), "Book a table").await.unwrap();
    (stage, tasks, id)
}

async fn send(tasks: &Tasks, to: Destination, text: &str) -> Result<String, TaskError> {
    let started = tasks.start(to, tasks.engine.request(Input::Message(text.into()))).await?;
    ended(started.following).await;
    Ok(started.task)
}

#[tokio::test(start_paused = true)]
async fn an_answer_continues_the_paused_task_until_it_ends() {
    let (stage, tasks, id) = paused().await;
    let to = |session: &str| Destination::Task { id: id.clone(), session: Some(session.into()) };
    assert!(matches!(send(&tasks, to("other"), "yes").await, Err(TaskError::WrongContext)));
    assert_eq!(send(&tasks, to("s1"), "yes").await.unwrap(), id);
    assert_eq!((tasks.read(&id).await.unwrap().turns.len(), stage.heard().len()), (2, 1));
    assert!(matches!(send(&tasks, to("s1"), "yes").await, Err(TaskError::TakesNoMessage(TurnState::Completed))));
    assert!(matches!(tasks.cancel(&id).await, Err(TaskError::Ended)));
}

#[tokio::test(start_paused = true)]
async fn the_context_alone_finds_a_task_only_while_it_is_paused() {
    let (stage, tasks, id) = paused().await;
    let to = || Destination::PausedOrNew(stage.key.session.clone());
    assert_eq!(send(&tasks, to(), "yes").await.unwrap(), id);
    assert_ne!(send(&tasks, to(), "Hello").await.unwrap(), id);
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_paused_task_declines_its_card_and_wakes_its_subscriber() {
    let (stage, tasks, id) = paused().await;
    let (subscriber, cancelled) = tokio::join!(tasks.clone().next_turn(id.clone(), 1), tasks.cancel(&id));
    assert_eq!(cancelled.unwrap().last.state, TurnState::Cancelled);
    assert_eq!((statuses(&ended(subscriber.unwrap()).await), stage.heard().len()), (vec![Declined], 0));
}

#[tokio::test(start_paused = true)]
async fn another_users_task_is_never_found() {
    let (_stage, tasks, id) = paused().await;
    let bobs = Tasks { user: "bob".parse().unwrap(), ..tasks };
    assert!(matches!(bobs.cancel(&id).await, Err(TaskError::NotFound)));
}
