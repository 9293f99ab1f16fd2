//! What guests are shown, and answers on their way to a chat service.

use serde_json::json;

use super::{
    peers::calling,
    stage::{Stage, ended, pass, statuses},
};
use crate::{
    app::Update,
    domain::{approval::ReceiptStatus::Done, call::CallError, channel::Channel, request::Input, rules::Identity},
};

fn in_a_chat() -> Stage {
    let mut stage = Stage::with(|profile, _| {
        profile.channels = vec![Channel::Zalo];
        None
    });
    stage.key = Channel::Zalo.conversation("7", "7").unwrap();
    stage.store.state().key = stage.key.clone();
    stage
}

fn fails(stage: &Stage, times: usize) {
    stage.peers.results.lock().extend(vec![Err(CallError::NotConnected); times]);
}

#[tokio::test(start_paused = true)]
async fn answers_leave_in_order_and_go_on_from_their_part_after_a_failure() {
    let stage = in_a_chat();
    stage.peers.results.lock().push_back(Ok(Default::default()));
    fails(&stage, 3);
    ended(stage.say("Hello").await).await;
    ended(stage.say("Anyone?").await).await;
    pass(9.0).await;
    assert_eq!(stage.heard(), ["1a", "1b", "1b", "1b", "1b", "2a", "2b"]);
    assert_eq!(stage.store.state().timers, []);
}

#[tokio::test(start_paused = true)]
async fn a_typed_yes_counts_only_for_a_card_that_has_left() {
    for (failures, receipts) in [(0, vec![Done]), (99, vec![])] {
        let stage = in_a_chat();
        fails(&stage, failures);
        stage.raise_card().await;
        let last_seen = stage.engine.last_sent(&stage.key).await.unwrap();
        let yes = stage.submit(Input::Message("yes".into()), |request| request.last_seen = last_seen).await;
        assert_eq!(statuses(&ended(yes.unwrap()).await), receipts);
    }
}

#[tokio::test(start_paused = true)]
async fn a_guest_is_shown_no_step_and_no_name() {
    let stage = Stage::with(|profile, _| {
        profile.page.is_for_guests = true;
        None
    });
    stage.model_will([calling("spa", json!({ "request": "Prices?", "changes_something": false }))]);
    let (mut following, mut told) = (stage.say("Hello").await, Vec::new());
    while let Some(updates) = following.next().await {
        told.extend(updates.into_iter().map(|(_, update)| update));
    }
    assert!(
        matches!(&told[..], [Update::Token(_), Update::Ended(report)] if report.delegations.is_empty()),
        "{told:?}"
    );
    assert_eq!(stage.reports()[0].delegations.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_model_is_told_only_the_chosen_claims() {
    let stage = Stage::with(|profile, _| {
        profile.claims = vec!["tier".into()];
        None
    });
    let claims = json!({ "tier": "gold", "email": "a@example.com" }).as_object().cloned().unwrap();
    let identity = Identity { claims, ..Identity::default() };
    ended(stage.submit(Input::Message("Hello".into()), |request| request.identity = identity).await.unwrap()).await;
    let notes = stage.model.requests.lock()[0].rounds[0].notes.clone();
    assert!(notes.ends_with(r#"{"tier":"gold"}]"#), "{notes}");
}
