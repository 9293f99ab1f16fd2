//! `concierge chat`: a terminal client that shows each step as it runs.

use std::{
    io::{IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use reqwest::{Method, RequestBuilder};
use rustyline::{Config, DefaultEditor, error::ReadlineError};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use url::Url;

use super::printable;
use crate::{
    adapters::{
        API_KEY_HEADER, SESSION_HEADER, USER_HEADER,
        files::Upload,
        outbound::{cause, client_for},
    },
    domain::{ids::ConversationKey, request::LONGEST_MESSAGE, text::one_line},
};

pub struct Chat {
    pub url: Url,
    pub key: ConversationKey,
    pub api_key: Option<SecretString>,
    /// The ids of the files for the next message.
    pub attached: Vec<Value>,
}

impl Chat {
    pub async fn attach(&mut self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            self.upload(&path.file_name().unwrap_or_default().to_string_lossy(), bytes).await?;
        }
        Ok(())
    }

    async fn upload(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        Upload::check_size(bytes.len()).map_err(|why| anyhow!("{name}: {why}"))?;
        let request = self.request(Method::POST, "/api/files")?.query(&[("name", name)]).body(bytes);
        let file: Value = self.send(request).await.map_err(|error| anyhow!("{name}: {error}"))?.json().await?;
        eprintln!("  {}", one_line(&format!("Attached {name}. {}", file["note"].as_str().unwrap_or_default()), 400));
        self.attached.push(file["id"].clone());
        Ok(())
    }

    async fn take_line(&mut self, line: &str) -> Result<()> {
        match line.trim().strip_prefix("/attach ") {
            // A terminal quotes the path of a file that is dropped on it.
            Some(path) => self.attach(&[Path::new(path.trim().trim_matches(['\'', '"'])).into()]).await,
            None if line.trim().is_empty() && self.attached.is_empty() => Ok(()),
            None => self.say(line).await,
        }
    }

    pub async fn converse(&mut self) -> Result<()> {
        let is_interactive = std::io::stdin().is_terminal();
        if is_interactive {
            eprintln!(
                "Talking to {} as {}. /attach FILE adds a file, and Ctrl-D ends the chat.",
                self.url, self.key.user
            );
        }
        // A terminal by itself cuts a long paste short, and sends each of its lines alone.
        let mut editor = DefaultEditor::with_config(Config::builder().auto_add_history(true).build())?;
        loop {
            if is_interactive {
                eprintln!();
            }
            let reading = move || (editor.readline(if is_interactive { "> " } else { "" }), editor);
            let line;
            (line, editor) = tokio::task::spawn_blocking(reading).await?;
            let line = match line {
                Err(ReadlineError::Eof | ReadlineError::Interrupted) => return Ok(()),
                line => line?,
            };
            match self.take_line(&line).await {
                Err(error) if is_interactive => eprintln!("{}", printable(&error.to_string())),
                outcome => outcome?,
            }
        }
    }

    pub async fn say(&mut self, mut message: &str) -> Result<()> {
        if message.chars().count() > LONGEST_MESSAGE {
            let info: Value = self.send(self.request(Method::GET, "/api/info")?).await?.json().await?;
            if info["message_chars"].as_u64().is_some_and(|longest| message.chars().count() as u64 > longest) {
                self.upload("pasted-text.txt", std::mem::take(&mut message).into()).await?;
            }
        }
        let body = json!({ "message": message, "keep_approvals": true, "attachments": self.attached });
        let response = self.send(self.request(Method::POST, "/api/chat/stream")?.json(&body)).await?;
        self.attached.clear();
        let mut events = std::pin::pin!(SseByteStream::new(response.bytes_stream()));
        let mut shown = String::new();
        while let Some(Ok(event)) = events.next().await {
            let frame: Value = serde_json::from_str(&event.data.unwrap_or_default()).unwrap_or_default();
            let text = |name: &str| frame[name].as_str().unwrap_or_default();
            let step = match text("type") {
                "token" if frame["model_busy_seconds"].is_u64() => {
                    format!("The model is busy; waiting {} s.", frame["model_busy_seconds"])
                }
                "token" => {
                    shown.push_str(text("text"));
                    write(text("text"))?;
                    continue;
                }
                "delegate" => format!("→ {}: {}", text("agent"), text("request")),
                "delegate_done" => format!(
                    "{} {} ({} ms)",
                    if frame["ok"] == true { "✓" } else { "✗" },
                    text("agent"),
                    frame["elapsed_ms"]
                ),
                "tool" => format!("→ {} {}", text("name"), frame["arguments"]),
                "done" => {
                    for file in frame["files"].as_array().into_iter().flatten() {
                        let own = || {
                            format!(
                                "{}?actor={}",
                                self.address(&format!("/api/files/{}", file["id"].as_str().unwrap_or_default())),
                                self.key.user
                            )
                        };
                        eprintln!(
                            "  {}",
                            one_line(
                                &format!("{}: {}", file["name"], file["url"].as_str().map_or_else(own, Into::into)),
                                600
                            )
                        );
                    }
                    return write(
                        &(text("response")
                            .strip_prefix(shown.trim_end())
                            .map_or(format!("\n{}", text("response")), str::to_owned)
                            + "\n"),
                    );
                }
                "error" => bail!("{} (request {})", text("error"), text("request_id")),
                _ => continue,
            };
            if !std::mem::take(&mut shown).is_empty() {
                write("\n")?;
            }
            eprintln!("  {}", one_line(&step, 400));
        }
        bail!("the connection to {} broke before the answer was complete", self.url)
    }

    fn address(&self, path: &str) -> String {
        format!("{}{path}", self.url.as_str().trim_end_matches('/'))
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let request = client_for(&self.url)?.request(method, self.address(path));
        let request = request.header(USER_HEADER, &*self.key.user).header(SESSION_HEADER, &*self.key.session);
        Ok(self.api_key.iter().fold(request, |request, key| request.header(API_KEY_HEADER, key.expose_secret())))
    }

    async fn send(&self, request: RequestBuilder) -> Result<reqwest::Response> {
        let sent = request.send().await;
        let response = sent.map_err(|error| {
            anyhow!("cannot reach {} ({}). Start `concierge up`, or pass --url", self.url, cause(&error))
        })?;
        match response.status().as_u16() {
            200 => Ok(response),
            401 => bail!("the agent refused the key; set AGENT_API_KEY to its key"),
            status => bail!(
                "HTTP {status}: {}",
                response.json::<Value>().await.unwrap_or_default()["error"].as_str().unwrap_or_default()
            ),
        }
    }
}

fn write(text: &str) -> Result<()> {
    let mut out = std::io::stdout();
    out.write_all(printable(text).as_bytes()).and_then(|()| out.flush()).context("cannot write the answer")
}
