//! The model client against servers that fail or depart from the format.

use serde_json::{Value, json};

use crate::support::{Peers, Script, says, stream_of};

fn last_type(frames: &[Value]) -> &str {
    frames.last().unwrap()["type"].as_str().unwrap()
}

#[tokio::test]
async fn a_passing_failure_is_retried_twice_and_a_lasting_one_never() {
    let failures = [429, 503, 500, 502, 503, 401].map(|status| Script::Fail(status, "secret cause"));
    let mut scripts = Vec::from(failures);
    scripts.insert(2, says("At last."));
    let peers = Peers::start(scripts);
    let concierge = peers.serve(&[]).await;
    assert_eq!((concierge.say("One").await.as_str(), peers.requests()), ("At last.", 3));
    assert_eq!((last_type(&concierge.stream("Two").await), peers.requests()), ("error", 6));
    let (status, reply) = concierge.post("/invocations", json!({ "message": "Three" })).await;
    assert_eq!((status, peers.requests()), (500, 7));
    assert!(!reply.to_string().contains("secret cause") && concierge.log().contains("secret cause"));
}

#[tokio::test]
async fn silence_times_out_and_shown_tokens_are_not_repeated() {
    let peers = Peers::start([
        Script::Stall(": thinking\n\n".into()),
        Script::Stall(stream_of(&[json!({ "content": "Hel" })], None)),
    ]);
    let frames = peers.serve(&[("LLM_TIMEOUT_SECONDS", "1")]).await.stream("Hi").await;
    assert_eq!(
        (&frames[0]["text"], frames.len(), last_type(&frames), peers.requests()),
        (&json!("Hel"), 2, "error", 2)
    );
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_and_a_cut_call_is_not_run() {
    let call = |index, arguments| json!({ "tool_calls": [{ "index": index, "function": { "name": "helper", "arguments": arguments } }] });
    let signature = json!({ "tool_calls": [{ "index": 0, "extra_content": { "google": "sig" } }] });
    let deltas = [
        json!({ "reasoning_content": "hm" }),
        call(0, r#"{"request":"a","changes_something":false}"#),
        signature,
        call(1, r#"{"request":"b"#),
    ];
    let answer = format!(
        "\u{feff}data: : ping\n\n{}data: [DONE]\n\n",
        stream_of(&[json!({ "content": "<thi" }), json!({ "content": "nk>x</think>Done." })], None)
    );
    let peers = Peers::start([Script::Stream(stream_of(&deltas, Some("length"))), Script::Stream(answer)]);
    assert_eq!(peers.serve(&[]).await.say("Go").await, "Done.");

    let step = peers.shown("assistant").remove(0);
    assert_eq!(
        (&step["reasoning_content"], &step["tool_calls"][0]["extra_content"]),
        (&json!("hm"), &json!({ "google": "sig" }))
    );
    assert!(peers.texts("tool")[1].starts_with("TOOL_ERROR:"));
    assert_eq!(peers.state.delegations.lock().len(), 1);
}

#[tokio::test]
async fn errors_under_http_200_and_unparsed_calls_are_not_answers() {
    let scripts =
        ["event: error\ndata: oops\n\n", "data: {\"error\":{\"code\":1}}\n\n"].map(|body| Script::Stream(body.into()));
    let peers = Peers::start(scripts.into_iter().chain([says("<tool_call>{\"name\":\"helper\"}</tool_call>")]));
    let concierge = peers.serve(&[]).await;
    for _ in 0..3 {
        let frames = concierge.stream("Go").await;
        concierge.as_alice("DELETE", "/api/sessions/s1").send().await.unwrap();
        assert_eq!((frames.len(), last_type(&frames)), (1, "error"));
    }
    assert!(concierge.log().contains("did not parse"));
}

#[tokio::test]
async fn a_server_that_cuts_the_prompt_is_warned_of() {
    let cut = stream_of(&[json!({ "content": "Ok." })], Some("stop"))
        + "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":2000}}\n\n";
    let peers = Peers::start([says(&"word ".repeat(5_000)), Script::Stream(cut)]);
    let concierge = peers.serve(&[]).await;
    concierge.say("One").await;
    assert!(!concierge.log().contains("OLLAMA_CONTEXT_LENGTH"));
    concierge.say("Two").await;
    assert!(concierge.log().contains("OLLAMA_CONTEXT_LENGTH"));
}
