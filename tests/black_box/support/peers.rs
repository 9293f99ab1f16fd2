//! A scripted model, and an agent named `helper` that does what each request's text says.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, http::StatusCode, web};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Program;

pub enum Script {
    Stream(String),
    /// The stream, and then silence.
    Stall(String),
    Fail(u16, &'static str),
}

#[derive(Default)]
pub struct State {
    replies: Mutex<VecDeque<Script>>,
    pub summaries: Mutex<VecDeque<Script>>,
    pub model_requests: Mutex<Vec<Value>>,
    /// With the session header of each.
    pub delegations: Mutex<Vec<(String, Value)>>,
    pub running: AtomicUsize,
    pub most_running: AtomicUsize,
}

pub struct Peers {
    pub url: String,
    pub state: web::Data<State>,
}

pub fn stream_of(deltas: &[Value], finish_reason: Option<&str>) -> String {
    let chunks = deltas.iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    let end = finish_reason.map(|reason| json!({ "choices": [{ "finish_reason": reason }] }));
    chunks.chain(end).map(|chunk| format!("data: {chunk}\n\n")).collect()
}

pub fn says(text: &str) -> Script {
    Script::Stream(stream_of(&[json!({ "content": text })], Some("stop")))
}

/// Every call has the same id, as some servers give them.
pub fn calls(tool: &str, requests: &[&str]) -> Script {
    let call = |(index, request)| json!({ "index": index, "id": "call", "function": { "name": tool, "arguments": json!({ "request": request, "changes_something": false }).to_string() } });
    Script::Stream(stream_of(
        &[json!({ "tool_calls": Value::from_iter(requests.iter().enumerate().map(call)) })],
        Some("tool_calls"),
    ))
}

/// As providers demand: each call has a fresh id and valid JSON, and its result comes next.
fn is_paired(messages: &[Value]) -> bool {
    let (mut open, mut seen) = (VecDeque::new(), Vec::new());
    for message in messages {
        let expected = open.pop_front().unwrap_or(&Value::Null);
        if message["tool_call_id"] != *expected || !message["content"].is_string() {
            return false;
        }
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            if seen.contains(&&call["id"])
                || serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap()).is_err()
            {
                return false;
            }
            seen.push(&call["id"]);
            open.push_back(&call["id"]);
        }
    }
    open.is_empty()
}

async fn model(state: web::Data<State>, request: web::Json<Value>) -> HttpResponse {
    if !is_paired(request["messages"].as_array().unwrap()) {
        return HttpResponse::BadRequest().body("calls and results do not pair");
    }
    let script = if request["messages"][0]["content"].as_str().unwrap().starts_with("Summarise") {
        state.summaries.lock().pop_front().unwrap_or_else(|| says("A summary."))
    } else {
        state.model_requests.lock().push(request.0);
        state.replies.lock().pop_front().unwrap_or_else(|| says("Fine."))
    };
    match script {
        Script::Stream(body) => HttpResponse::Ok().content_type("text/event-stream").body(body),
        Script::Stall(body) => HttpResponse::Ok()
            .streaming(stream::iter([Ok::<_, actix_web::Error>(body.into())]).chain(stream::pending())),
        Script::Fail(status, body) => {
            HttpResponse::build(StatusCode::from_u16(status).unwrap()).insert_header(("Retry-After", 0)).body(body)
        }
    }
}

/// Counts a request until it is answered or its client leaves.
struct Running(web::Data<State>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Ordering::SeqCst);
    }
}

async fn agent(state: web::Data<State>, http: HttpRequest, request: web::Json<Value>) -> HttpResponse {
    let session = http.headers().get("X-GreenNode-AgentBase-Session-Id").unwrap().to_str().unwrap();
    state.delegations.lock().push((session.to_owned(), request.clone()));
    state.most_running.fetch_max(state.running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
    let _running = Running(state);
    let text = request["params"]["message"]["parts"][0]["text"].as_str().unwrap();
    tokio::time::sleep(Duration::from_millis(if text == "hang" { 600_000 } else { 20 })).await;
    if let Some(status) = text.parse().ok().and_then(|status| StatusCode::from_u16(status).ok()) {
        return HttpResponse::build(status).insert_header(("Retry-After", 0)).finish();
    }
    let answer = if text == "flood" { "x".repeat(5 << 20) } else { format!("did {text}") };
    HttpResponse::Ok().json(
        json!({ "id": request["id"], "result": { "kind": "message", "role": "agent", "parts": [{ "text": answer }] } }),
    )
}

impl Peers {
    pub fn start(replies: impl IntoIterator<Item = Script>) -> Self {
        let state = web::Data::new(State { replies: Mutex::new(replies.into_iter().collect()), ..State::default() });
        let shared = state.clone();
        let app = move || {
            App::new()
                .app_data(shared.clone())
                .route("/chat/completions", web::post().to(model))
                .route(
                    "/.well-known/agent-card.json",
                    web::get().to(async || web::Json(json!({ "name": "helper", "url": "/a2a" }))),
                )
                .route("/a2a", web::post().to(agent))
        };
        let server =
            HttpServer::new(app).workers(1).disable_signals().h1_allow_half_closed(false).bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.addrs()[0]);
        tokio::spawn(server.run());
        Self { url, state }
    }

    /// Trip Concierge on this model and this agent.
    pub async fn serve(&self, env: &[(&str, &str)]) -> Program {
        let own = [("LLM_BASE_URL", self.url.as_str()), ("A2A_AGENTS", "HELPER"), ("A2A_AGENT_HELPER_URL", &self.url)];
        Program::start(&["serve"], &[&own, env].concat()).ready().await
    }

    pub fn requests(&self) -> usize {
        self.state.model_requests.lock().len()
    }

    /// The messages of one role in the latest request to the model.
    pub fn shown(&self, role: &str) -> Vec<Value> {
        let requests = self.state.model_requests.lock();
        requests.last().unwrap()["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == role)
            .cloned()
            .collect()
    }

    /// The user's messages, without the engine's lines after them.
    pub fn asked(&self) -> Vec<String> {
        self.texts("user").iter().map(|text| text.split_once("\n\n[Sent ").unwrap().0.to_owned()).collect()
    }

    pub fn texts(&self, role: &str) -> Vec<String> {
        self.shown(role).iter().map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn the_scripted_model_rejects_an_unpaired_history() {
    let asking = json!({ "content": "", "tool_calls": [{ "id": "1", "function": { "arguments": "{}" } }] });
    let (result, user) = (json!({ "content": "r", "tool_call_id": "1" }), json!({ "content": "hi" }));
    assert!(is_paired(&[asking.clone(), result.clone(), user.clone()]));
    assert!(!is_paired(&[asking.clone(), user]) && !is_paired(&[asking]) && !is_paired(&[result]));
}
