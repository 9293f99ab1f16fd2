//! Approvers, and the agents that hold an action for theirs.

use serde_json::json;

use super::{
    peers::calling,
    stage::{Stage, ended, pass, statuses},
};
use crate::{
    app::{ReviewError, Tasks},
    domain::{
        approval::{Action, Approval, Decision, ReceiptStatus::*},
        call::{Reply, ReplyKind},
        report::TurnState,
        rules::{Rule, Then},
        staff::{MayNotDecide, Staff},
        thread::Thread,
    },
};

fn staff(name: &str, role: &str) -> Staff {
    Staff { name: name.into(), roles: vec![role.into()] }
}

/// With the id of the action that waits for the manager.
async fn waiting() -> (Stage, String) {
    let stage = Stage::with(|profile, _| {
        profile.rules = vec![
            Rule { condition: None, ..Rule::on_party("book", 0..0, Then::Ask, false) }.decided_by("manager").into(),
        ];
        None
    });
    let yes = stage.raise_card().await;
    let id = ended(stage.submit(yes, |_| {}).await.unwrap()).await.approvals.remove(0).id;
    (stage, id)
}

#[tokio::test(start_paused = true)]
async fn only_the_role_or_an_operator_decides_and_never_their_own() {
    let (mut stage, id) = waiting().await;
    stage.crash_and_restart();
    for (who, why) in [(staff("alice", "operator"), MayNotDecide::Own), (staff("bob", "chef"), MayNotDecide::OtherRole)]
    {
        let refusal = stage.engine.review(&who, Decision::new(&id, true), None).await;
        assert!(matches!(refusal, Err(ReviewError::NotTheirs(found)) if found == why));
    }
    let record = stage.engine.review(&staff("olga", "operator"), Decision::new(&id, true), None).await.unwrap();
    assert_eq!((record.line.stage.name(), stage.heard()), ("done", vec!["book".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn of_two_approvers_at_once_the_second_is_told_that_it_is_settled() {
    let (stage, id) = waiting().await;
    let review =
        async |name, approve| stage.engine.review(&staff(name, "manager"), Decision::new(&id, approve), None).await;
    let (first, second) = tokio::join!(review("mia", true), review("max", false));
    assert!(first.is_ok() && matches!(second, Err(ReviewError::NotTheirs(MayNotDecide::Settled("done")))));
    assert_eq!(stage.heard(), ["book"]);
}

#[tokio::test(start_paused = true)]
async fn a_yes_is_checked_against_what_the_server_lists_now() {
    let stage = Stage::new();
    let yes = stage.raise_card().await;
    *stage.peers.has_dropped_book.lock() = true;
    assert_eq!(statuses(&ended(stage.submit(yes, |_| {}).await.unwrap()).await), [Failed]);
    assert!(stage.heard().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_paused_task_whose_card_has_expired_ends_when_it_is_looked_at() {
    let stage = Stage::new();
    stage.raise_card().await;
    let (tasks, id) = (
        Tasks { engine: stage.engine.clone(), user: stage.key.user.clone() },
        stage.store.state().turns[0].ticket.request.task.clone(),
    );
    assert_eq!(tasks.look_at(&id).await.unwrap().last.state, TurnState::InputRequired);
    pass(901.0).await;
    let report = tasks.look_at(&id).await.unwrap().last.report.unwrap();
    assert_eq!((report.state, statuses(&report)), (TurnState::Completed, vec![Expired]));
}

#[tokio::test(start_paused = true)]
async fn the_agent_that_holds_an_action_is_asked_until_it_is_decided() {
    let stage = Stage::new();
    *stage.peers.spa_relays.lock() = true;
    let card = Approval::new("far-1", "far", Action::request("A massage"), jiff::Timestamp::MAX);
    let held = Approval { approver: Some("manager".into()), is_confirmed: true, ..card.clone() };
    let thread = Some(Thread { context: "context".into(), task: Some("task-1".into()) });
    let asking =
        |card| Ok(Reply { approvals: vec![card], thread: thread.clone(), ..Reply::new(ReplyKind::Question, "") });
    let decided = Ok(Reply { receipts: vec![card.receipt(Done, "At 5")], ..Reply::answer("") });
    stage.peers.results.lock().extend([asking(card.clone()), asking(held.clone()), asking(held), decided]);
    stage.model_will([calling("spa", json!({ "request": "A massage" }))]);
    ended(stage.say("A massage").await).await;
    ended(stage.say("yes").await).await;
    pass(600.0).await;
    let turns = stage.engine.turns(&stage.key, u64::MAX, 10).await.unwrap();
    assert_eq!((turns.len(), statuses(turns[2].report.as_ref().unwrap())), (3, vec![Done]));
    assert_eq!(stage.heard()[2..], ["inquire task-1", "inquire task-1"]);
}
