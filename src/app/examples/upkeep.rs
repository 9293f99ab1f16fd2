//! Facts are read from messages after the reply.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::stage::{Stage, ended, pass};
use crate::{
    app::{MemoryService, MemoryUpkeep},
    domain::{
        memory::{Fact, MemoryPolicy},
        model::{Fault, Purpose},
        step::Step,
    },
    ports::{MockMemory, MockMemoryIndex},
};

/// With the facts that it saves.
fn remembering(extractions: impl IntoIterator<Item = Result<Step, Fault>>) -> (Stage, Arc<Mutex<Vec<Fact>>>) {
    let (saved, mut store, mut index) = (Arc::new(Mutex::new(Vec::new())), MockMemory::new(), MockMemoryIndex::new());
    let saving = saved.clone();
    store.expect_search().returning(|_, _, _, _| Ok(Vec::new()));
    store.expect_list().returning(|_, _, _, _| Ok(Vec::new()));
    store.expect_pinned().returning(|_| Ok(Vec::new()));
    store.expect_strategies().returning(|_| Ok(Vec::new()));
    store.expect_erase().returning(|_| Ok(()));
    store.expect_add().returning(move |_, new| {
        saving.lock().push(new.fact.clone());
        Ok(Some(new.fact))
    });
    index.expect_purge_expired().returning(|| Ok(()));
    let stage = Stage::with(|_, ports| {
        Some(Arc::new(MemoryService::new(MemoryPolicy::example(), Arc::new(store), None, ports.clock.clone())))
    });
    MemoryUpkeep { memory: stage.engine.memory.clone().unwrap(), index: Arc::new(index), engine: stage.engine.clone() }
        .start();
    stage.model.extractions.lock().extend(extractions);
    (stage, saved)
}

fn finding(quote: &str, strategy: &str) -> Result<Step, Fault> {
    Ok(Step::saying(json!({ "facts": [{ "quote": quote, "text": quote, "strategy": strategy }] }).to_string()))
}

fn extractions(stage: &Stage) -> usize {
    stage.model.requests.lock().iter().filter(|request| matches!(request.purpose, Purpose::Extract)).count()
}

#[tokio::test(start_paused = true)]
async fn a_fact_is_saved_after_the_reply_with_its_source_and_its_strategys_lifetime() {
    let (stage, saved) = remembering([finding("I am going to Hue", "plans")]);
    ended(stage.say("I am going to Hue in May").await).await;
    assert!(saved.lock().is_empty());
    pass(2.0).await;
    let Fact { source, strategy, expires_at, .. } = saved.lock().remove(0);
    assert_eq!(
        (source.unwrap(), strategy, expires_at.unwrap().as_second()),
        ("I am going to Hue".into(), "plans".into(), 60)
    );
    assert!(stage.store.state().jobs.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_plain_request_costs_no_model_call() {
    let (stage, _) = remembering([]);
    ended(stage.say("Show the menu").await).await;
    pass(5.0).await;
    assert_eq!((extractions(&stage), stage.store.state().jobs.len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn messages_outlast_an_outage_of_the_model_and_keep_their_order() {
    let outage = vec![Err(Fault::RefusedKey); 6];
    let (stage, saved) = remembering([outage, vec![finding("I am vegan", ""), finding("I eat fish now", "")]].concat());
    ended(stage.say("I am vegan").await).await;
    ended(stage.say("I eat fish now").await).await;
    pass(600.0).await;
    assert_eq!(Vec::from_iter(saved.lock().iter().map(|fact| fact.text.clone())), ["I am vegan", "I eat fish now"]);
}

#[tokio::test(start_paused = true)]
async fn a_model_that_never_answers_in_json_gets_three_tries() {
    let (stage, _) = remembering([]);
    ended(stage.say("I am vegan").await).await;
    pass(600.0).await;
    assert_eq!((extractions(&stage), stage.store.state().jobs.len()), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_saved_for_a_user_who_was_erased_meanwhile() {
    let (stage, saved) = remembering([finding("I am vegan", "")]);
    ended(stage.say("I am vegan").await).await;
    pass(0.5).await;
    stage.engine.erase_user(&stage.key.user).await.unwrap();
    pass(5.0).await;
    assert_eq!((extractions(&stage), saved.lock().len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_fact_is_saved_although_its_chat_is_deleted_at_once() {
    let (stage, saved) = remembering([finding("I am vegan", "")]);
    ended(stage.say("I am vegan").await).await;
    stage.engine.delete_session(&stage.key).await.unwrap();
    assert_eq!((saved.lock().len(), stage.store.state().turns.len()), (1, 0));
}
