//! The real binary, in a folder of its own.

use std::{
    io::{BufRead, BufReader},
    process::{Child, ChildStdout, Command, Stdio},
};

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const HEADLINE: &str = "Plan 2 days in Da Nang next weekend for 2 people, book a table at Quán Ngon 123 on Saturday \
    at 19:00, and tell me how tourism stocks did this week.";

pub struct Program {
    pub url: String,
    command: Command,
    child: Child,
    _output: BufReader<ChildStdout>,
    folder: TempDir,
    http: Client,
}

fn launch(command: &mut Command) -> (Child, BufReader<ChildStdout>, String) {
    let mut child = command.spawn().unwrap();
    let (mut output, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    output.read_line(&mut line).unwrap();
    (child, output, line.trim().strip_prefix("listening on ").expect("it did not start").to_owned())
}

impl Program {
    pub fn start(arguments: &[&str], env: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_concierge"));
        command
            .args(arguments)
            .current_dir(&folder)
            .env_clear()
            .env("PORT", "0")
            .env("DATABASE_URL", "sqlite://store.db");
        command
            .envs(env.iter().copied())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(folder.path().join("log")).unwrap());
        let (child, _output, url) = launch(&mut command);
        Self {
            url,
            command,
            child,
            _output,
            folder,
            http: Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
        }
    }

    pub async fn ready(self) -> Self {
        super::eventually("readiness", async || self.get("/ready").await["status"] == "ok").await;
        self
    }

    pub fn crash_and_restart(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        (self.child, self._output, self.url) = launch(&mut self.command);
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// With no identity.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub fn as_alice(&self, method: &str, path: &str) -> RequestBuilder {
        self.request(method, path)
            .header("X-GreenNode-AgentBase-User-Id", "alice")
            .header("X-GreenNode-AgentBase-Session-Id", "s1")
    }

    pub async fn get(&self, path: &str) -> Value {
        self.as_alice("GET", path).send().await.unwrap().json().await.unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        let response = self.as_alice("POST", path).json(&body).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// The `response` of a turn that must succeed.
    pub async fn say(&self, message: &str) -> String {
        let (status, reply) = self.post("/invocations", json!({ "message": message })).await;
        assert_eq!(status, 200, "{reply}\n{}", self.log());
        reply["response"].as_str().unwrap().to_owned()
    }

    pub async fn frames(&self, path: &str, body: Value) -> Vec<Value> {
        let text = self.as_alice("POST", path).json(&body).send().await.unwrap().text().await.unwrap();
        text.split_terminator("\n\n")
            .map(|frame| serde_json::from_str(frame.strip_prefix("data: ").unwrap()).unwrap())
            .collect()
    }

    pub async fn stream(&self, message: &str) -> Vec<Value> {
        self.frames("/api/chat/stream", json!({ "message": message })).await
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
