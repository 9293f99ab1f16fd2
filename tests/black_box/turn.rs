//! Budgets, ordering, summaries, restarts and delegation failures.

use std::sync::atomic::Ordering;

use serde_json::json;

use crate::support::{Peers, Script, calls, eventually, says};

#[tokio::test]
async fn a_model_that_never_stops_calling_gets_ten_steps_and_the_user_an_apology() {
    let peers = Peers::start((0..30).map(|_| calls("invented", &["a", "b"])));
    let concierge = peers.serve(&[]).await;
    assert!(concierge.say("Please do the thing").await.starts_with("Sorry"));
    assert_eq!(peers.requests(), 10);
    assert_eq!(peers.texts("tool").iter().position(|result| result.contains("limit of 12 tool calls")), Some(12));
    assert!(concierge.say("Làm giúp mình nhé").await.starts_with("Xin lỗi"));
}

#[tokio::test]
async fn calls_to_one_agent_run_in_order_and_the_fourth_is_refused() {
    let peers = Peers::start([calls("helper", &["a", "b", "c", "d"])]);
    peers.serve(&[]).await.say("Go").await;
    let results = peers.texts("tool");
    assert_eq!(results[..3], ["did a", "did b", "did c"]);
    assert!(results[3].starts_with("TOOL_ERROR:") && results[3].contains("limit of 3"));
    assert_eq!(peers.state.most_running.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn only_a_request_that_provably_did_not_arrive_is_resent() {
    let cases = [("429", 3, false), ("400", 1, false), ("503", 1, true), ("hang", 1, true), ("flood", 1, true)];
    let peers = Peers::start(cases.iter().flat_map(|(request, ..)| [calls("helper", &[request]), says("Done.")]));
    for (request, attempts, is_unknown) in cases {
        // After an unknown outcome, the same user's next request would need a yes.
        let concierge = peers.serve(&[("A2A_TIMEOUT_SECONDS", "2")]).await;
        concierge.say("Go").await;
        let result = peers.texts("tool").pop().unwrap();
        assert!(result.starts_with("TOOL_ERROR: agent 'helper' failed:"), "{result}");
        assert_eq!(
            (std::mem::take(&mut *peers.state.delegations.lock()).len(), result.contains("OUTCOME_UNKNOWN")),
            (attempts, is_unknown),
            "{request}"
        );
    }
}

#[tokio::test]
async fn a_client_that_leaves_cancels_its_calls_and_the_session_goes_on() {
    let peers = Peers::start([calls("helper", &["hang"])]);
    let concierge = peers.serve(&[]).await;
    let stream = concierge.as_alice("POST", "/api/chat/stream").json(&json!({ "message": "Go" })).send().await.unwrap();
    eventually("the call", async || peers.state.running.load(Ordering::SeqCst) == 1).await;
    drop(stream);
    eventually("the call to be dropped", async || peers.state.running.load(Ordering::SeqCst) == 0).await;
    assert_eq!(concierge.say("Again").await, "Fine.");
    assert_eq!(peers.asked(), ["Go", "Again"]);
}

#[tokio::test]
async fn a_summary_keeps_the_last_twelve_messages_and_a_failed_one_loses_nothing() {
    let peers = Peers::start((0..8).flat_map(|_| [calls("helper", &["a"]), says("Done.")]));
    peers.state.summaries.lock().push_back(Script::Fail(400, "no"));
    let mut concierge = peers.serve(&[("CONTEXT_TOKENS", "50")]).await;
    for number in 1..=6 {
        concierge.say(&format!("Message {number}")).await;
    }
    assert!(peers.state.summaries.lock().is_empty() && peers.texts("user")[0].contains("A summary."));

    concierge.crash_and_restart();
    concierge.say("Message 7").await;
    let asked = peers.asked();
    assert!(asked[0].contains("A summary.") && asked[0].ends_with("Message 4"), "{asked:?}");
    assert_eq!(concierge.get("/api/history?session=s1").await["events"][0]["message"], "Message 1");
}

#[tokio::test]
async fn while_summaries_fail_the_model_sees_everything() {
    let peers = Peers::start([]);
    peers.state.summaries.lock().extend((0..9).map(|_| Script::Fail(400, "no")));
    let concierge = peers.serve(&[("CONTEXT_TOKENS", "100")]).await;
    for number in 1..=9 {
        concierge.say(&format!("Message {number}")).await;
    }
    assert!(peers.state.summaries.lock().len() < 9);
    assert_eq!(peers.texts("user").len(), 9);
}

#[tokio::test]
async fn the_prompt_has_the_time_and_names_an_agent_that_died() {
    let peers = Peers::start([]);
    let mortal = crate::support::Program::start(&["serve", "restaurant"], &[("LLM_MODEL", "offline")]);
    let concierge = peers.serve(&[("A2A_AGENTS", "HELPER,MORTAL"), ("A2A_AGENT_MORTAL_URL", &mortal.url)]).await;
    drop(mortal);
    eventually("the degraded state", async || {
        concierge.get("/ready").await["checks"]["agents"]["unavailable"] == json!(["MORTAL"])
    })
    .await;
    concierge.say("Hello").await;
    let prompt = peers.texts("user").remove(0);
    assert!(
        prompt.contains("Unreachable now: restaurant")
            && prompt.contains("+07:00 (")
            && prompt.contains("day) in Asia/Ho_Chi_Minh"),
        "{prompt}"
    );
}
