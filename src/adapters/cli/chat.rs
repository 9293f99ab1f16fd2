//! `concierge chat`: a terminal client that shows each step as it runs.

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio::io::{AsyncBufReadExt, BufReader};
use url::Url;

use super::printable;
use crate::{
    adapters::{
        API_KEY_HEADER, SESSION_HEADER, USER_HEADER,
        outbound::{cause, client_for},
    },
    domain::{ids::ConversationKey, text::one_line},
};

pub struct Chat {
    pub url: Url,
    pub key: ConversationKey,
    pub api_key: Option<SecretString>,
}

impl Chat {
    pub async fn converse(&self) -> Result<()> {
        let is_interactive = std::io::stdin().is_terminal();
        if is_interactive {
            eprintln!("Talking to {} as {}. Ctrl-D ends the chat.", self.url, self.key.user);
        }
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        loop {
            if is_interactive {
                eprint!("\n> ");
            }
            let Some(line) = lines.next_line().await? else { return Ok(()) };
            match if line.trim().is_empty() { Ok(()) } else { self.say(&line).await } {
                Err(error) if is_interactive => eprintln!("{}", printable(&error.to_string())),
                outcome => outcome?,
            }
        }
    }

    pub async fn say(&self, message: &str) -> Result<()> {
        let mut events = std::pin::pin!(SseByteStream::new(self.post(message).await?.bytes_stream()));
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

    async fn post(&self, message: &str) -> Result<reqwest::Response> {
        let address = format!("{}/api/chat/stream", self.url.as_str().trim_end_matches('/'));
        let mut request = client_for(&self.url)?
            .post(address)
            .header(USER_HEADER, &*self.key.user)
            .header(SESSION_HEADER, &*self.key.session);
        if let Some(key) = &self.api_key {
            request = request.header(API_KEY_HEADER, key.expose_secret());
        }
        let sent = request.json(&json!({ "message": message, "keep_approvals": true })).send().await;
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
