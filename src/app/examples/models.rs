//! Fallbacks, budgets, what is recorded of a model call, and a reload.

use std::sync::Arc;

use super::{
    peers::FakeModel,
    stage::{Stage, ended, named, pass, statuses},
};
use crate::domain::{
    approval::ReceiptStatus::Done,
    model::{Cause, Fault},
    profile::Profile,
    report::TurnState,
    timeline::Moment,
};

async fn with_fallback(stage: &Stage) -> Arc<FakeModel> {
    let (mut parts, fallback) = (stage.parts(), Arc::new(FakeModel::default()));
    parts.models.push(named("second", fallback.clone()));
    stage.engine.reload(parts).await;
    fallback
}

fn with_budget(tokens: u64) -> Stage {
    Stage::with(|profile, _| {
        profile.conduct.tokens_per_day = Some(tokens);
        None
    })
}

#[tokio::test(start_paused = true)]
async fn a_fallback_takes_over_and_the_failing_model_is_left_alone_for_a_while() {
    for fault in [Fault::Unavailable, Fault::Busy(None), Fault::RefusedKey, Fault::Silent] {
        let stage = Stage::new();
        let fallback = with_fallback(&stage).await;
        let asked = || [stage.model.requests.lock().len(), fallback.requests.lock().len()];
        stage.model_will([Err(fault)]);
        assert_eq!(ended(stage.say("Hello").await).await.reply, "Fine.");
        ended(stage.say("And now?").await).await;
        assert_eq!((asked(), stage.engine.model_failure()), ([1, 2], None), "{fault:?}");
        pass(60.0).await;
        ended(stage.say("And later?").await).await;
        assert_eq!(asked(), [2, 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_fallback_repeats_what_the_user_has_seen() {
    let stage = Stage::new();
    let fallback = with_fallback(&stage).await;
    *stage.model.first_words.lock() = "The table";
    stage.model_will([Err(Fault::Unavailable)]);
    assert_eq!(ended(stage.say("Hello").await).await.state, TurnState::Failed);
    assert_eq!(fallback.requests.lock().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn over_budget_an_approved_action_still_runs_and_the_next_day_is_new() {
    let stage = with_budget(80);
    let yes = stage.raise_card().await;
    let report = ended(stage.submit(yes, |_| {}).await.unwrap()).await;
    assert_eq!((statuses(&report), stage.heard()), (vec![Done], vec!["book".to_owned()]));
    let refused = ended(stage.say("Hello").await).await;
    assert_eq!((refused.cause, stage.model.requests.lock().len()), (Some(Cause::OverBudget), 2));
    pass(24.0 * 3_600.0).await;
    assert_eq!(ended(stage.say("Hello").await).await.usage.unwrap().tokens(), 40);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_stopped_counts_all_the_same() {
    let stage = with_budget(1);
    let following = stage.say("Hello").await;
    pass(0.5).await;
    stage.engine.cancel(&stage.key.user, &following.id).await.unwrap();
    assert_eq!(ended(following).await.usage.unwrap().calls, 1);
    assert_eq!(ended(stage.say("Hello").await).await.cause, Some(Cause::OverBudget));
}

#[tokio::test(start_paused = true)]
async fn a_timeline_holds_each_attempt_with_its_request() {
    let stage = Stage::new();
    stage.model_will([Err(Fault::Unavailable)]);
    stage.raise_card().await;
    let record = stage.engine.turns(&stage.key, u64::MAX, 1).await.unwrap().remove(0);
    let told = |(_, moment)| match moment {
        Moment::Model(call) => format!("{} {}", call.request.starts_with("You are the desk."), call.failure.is_some()),
        Moment::Call(call) => format!("{} with {} card", call.name, call.cards.len()),
        other => format!("{other:?}"),
    };
    let timeline: Vec<_> = stage.engine.timeline(&record).await.unwrap().0.into_iter().map(told).collect();
    assert_eq!(timeline, ["true true", "true false", "book with 1 card", "true false"]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_keeps_its_prompt_through_a_reload() {
    let stage = Stage::new();
    stage.model_will([super::peers::calling("look", serde_json::json!({}))]);
    let following = stage.say("Hello").await;
    pass(0.5).await;
    let mut parts = stage.parts();
    parts.profile = Arc::new(Profile { prompt: "You are new.".into(), ..Profile::clone(&parts.profile) });
    stage.engine.reload(parts).await;
    assert_eq!(ended(following).await.state, TurnState::Completed);
    ended(stage.say("And now?").await).await;
    let are_new: Vec<_> =
        stage.model.requests.lock().iter().map(|request| request.system.starts_with("You are new.")).collect();
    assert_eq!(are_new, [false, false, true]);
}
