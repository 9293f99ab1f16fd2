//! What a client of the Python samples relies on.

use serde_json::{Value, json};

use crate::support::{Peers, Program, calls};

#[tokio::test]
async fn a_reply_and_a_stream_have_the_samples_fields() {
    let peers = Peers::start([calls("helper", &["a"]), crate::support::says("Fine."), calls("helper", &["b"])]);
    let concierge = peers.serve(&[]).await;
    let (_, reply) = concierge.post("/invocations", json!({ "input": " Hello " })).await;
    assert_eq!(
        [&reply["status"], &reply["agent"], &reply["response"], &reply["delegations"][0]["agent"]],
        ["success", "trip-concierge", "Fine.", "helper"]
    );
    assert!(
        reply["timestamp"].as_str().unwrap().ends_with("+07:00") && reply["request_id"].as_str().unwrap().len() == 12
    );

    let (session, sent) = peers.state.delegations.lock().remove(0);
    assert_eq!(
        [&json!(session), &sent["params"]["message"]["contextId"], &sent["method"]],
        ["s1:helper", "s1:helper", "message/send"]
    );
    assert_eq!(sent["params"]["configuration"], json!({ "blocking": false, "acceptedOutputModes": ["text/plain"] }));

    let types: Vec<_> = concierge.stream("Again").await.iter().map(|frame| frame["type"].clone()).collect();
    assert_eq!(types, ["delegate", "delegate_done", "token", "done"]);
    assert_eq!(concierge.get("/api/info").await["agents"][0]["name"], "helper");
}

#[tokio::test]
async fn refusals_have_the_samples_shapes() {
    let concierge = Program::start(&["serve"], &[("LLM_MODEL", "offline")]);
    for (body, expected) in [
        (json!([]), 400),
        (json!({ "message": " " }), 400),
        (json!({ "message": "ế".repeat(4_001) }), 400),
        (json!({ "op": "whoami" }), 403),
    ] {
        let (status, reply) = concierge.post("/invocations", body).await;
        assert_eq!(
            (status, &reply["error_type"], &reply["details"]["status_code"]),
            (expected, &json!("GreenNodeRequestError"), &json!(expected))
        );
    }
    assert_eq!(concierge.post("/invocations", json!({ "message": "ế".repeat(4_000) })).await.0, 200);
    let nameless =
        concierge.request("POST", "/api/chat/stream").json(&json!({ "message": "Hi" })).send().await.unwrap();
    assert_eq!(
        (nameless.status().as_u16(), &nameless.json::<Value>().await.unwrap()["status"]),
        (400, &json!("error"))
    );
}

#[tokio::test]
async fn the_key_guards_all_but_the_public_routes() {
    let concierge = Program::start(&["serve"], &[("LLM_MODEL", "offline"), ("AGENT_API_KEY", "key")]);
    let status =
        async |method, path| concierge.as_alice(method, path).header("X-API-Key", "kez").send().await.unwrap().status();
    for (method, path) in [
        ("POST", "/invocations"),
        ("POST", "/invocations/"),
        ("POST", "/a2a"),
        ("GET", "/ready"),
        ("GET", "//api/actors"),
        ("GET", "/api/%61ctors"),
    ] {
        assert_eq!(status(method, path).await, 401, "{path}");
    }
    for path in ["/", "/health", "/.well-known/agent-card.json"] {
        assert_eq!(status("GET", path).await, 200, "{path}");
    }
    assert_eq!(concierge.get("/api/info").await, json!({ "agent": "trip-concierge", "auth_required": true }));
}

#[tokio::test]
async fn a_keyless_server_refuses_other_sites() {
    let concierge = Program::start(&["serve"], &[("LLM_MODEL", "offline")]);
    for (header, value, expected) in [
        ("Host", "example.com", 403),
        ("Origin", "https://example.com", 403),
        ("Origin", "null", 403),
        ("Origin", &concierge.url, 200),
    ] {
        assert_eq!(
            concierge.request("GET", "/api/actors").header(header, value).send().await.unwrap().status(),
            expected,
            "{header}: {value}"
        );
    }
}

#[tokio::test]
async fn a2a_answers_the_samples_requests_in_the_samples_shapes() {
    let peers = Peers::start([]);
    let concierge = peers.serve(&[]).await;
    let request = |method| json!({ "id": "1", "method": method, "params": { "message": { "parts": [{ "text": "Hel" }, { "text": "lo" }] } } });
    let result = concierge.post("/a2a", request("message/send")).await.1["result"].take();
    assert_eq!(
        [&result["kind"], &result["role"], &result["contextId"], &result["parts"][0]["text"]],
        ["message", "agent", "s1", "Fine."]
    );
    assert_eq!(peers.asked(), ["Hello"]);

    let frames = concierge.frames("/a2a", request("message/stream")).await;
    let outline = |frame: &Value| {
        json!([frame["result"]["status"]["state"], frame["result"]["final"], frame["result"]["lastChunk"]])
    };
    let expected =
        json!([["working", false, null], [null, null, false], [null, null, true], ["completed", true, null]]);
    assert_eq!(Value::from_iter(frames.iter().map(outline)), expected);
}
