//! The benchmark's floor: a turn's five calls, with no logic and no storage.

use std::env::var;

use actix_web::{App, HttpResponse, HttpServer, error::ErrorBadGateway, web};
use futures::future::try_join_all;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Upstream {
    http: reqwest::Client,
    model: String,
    agents: Vec<String>,
    tools: String,
}

impl Upstream {
    async fn post(&self, url: &str, body: Value) -> reqwest::Result<reqwest::Response> {
        self.http.post(url).header("Accept", "application/json, text/event-stream").json(&body).send().await
    }

    async fn call(&self, url: &str, method: &str, params: Value) -> reqwest::Result<String> {
        self.post(url, json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })).await?.text().await
    }

    async fn turn(&self, message: &Value) -> reqwest::Result<reqwest::Response> {
        let mut messages = vec![json!({ "role": "user", "content": message })];
        self.post(&self.model, json!({ "stream": true, "messages": messages })).await?.bytes().await?;
        let delegation = json!({ "message": { "role": "user", "parts": [{ "kind": "text", "text": message }] } });
        let delegations = self.agents.iter().map(|url| self.call(url, "message/send", delegation.clone()));
        let tool = self.call(&self.tools, "tools/call", json!({ "name": "top_gainers", "arguments": {} }));
        let results = try_join_all(delegations.chain([tool])).await?;
        messages.extend(results.into_iter().map(|result| json!({ "role": "tool", "content": result })));
        self.post(&self.model, json!({ "stream": true, "messages": messages })).await
    }
}

async fn chat(upstream: web::Data<Upstream>, body: web::Json<Value>) -> actix_web::Result<HttpResponse> {
    let answer = upstream.turn(&body["message"]).await.map_err(ErrorBadGateway)?;
    Ok(HttpResponse::Ok().content_type("text/event-stream").streaming(answer.bytes_stream()))
}

#[actix_web::main]
async fn main() -> anyhow::Result<()> {
    let upstream = web::Data::new(Upstream {
        http: reqwest::Client::builder().no_proxy().build()?,
        model: format!("{}/chat/completions", var("LLM_BASE_URL")?),
        agents: var("RELAY_AGENT_URLS")?.split(',').map(str::to_owned).collect(),
        tools: var("RELAY_MCP_URL")?,
    });
    let app = move || {
        App::new()
            .app_data(upstream.clone())
            .route("/health", web::get().to(HttpResponse::Ok))
            .route("/api/chat/stream", web::post().to(chat))
    };
    Ok(HttpServer::new(app).workers(1).tcp_nodelay(true).bind(("127.0.0.1", var("PORT")?.parse()?))?.run().await?)
}
