//! The HTTP API of a bot. Both services take the token in the path, and answer `{ok, result}`.
//!
//! Invariant: no error holds an address, since that holds the token.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    adapters::outbound::{asked_wait, cause, client_for, read_body},
    domain::{channel::Channel, text::one_line, thread::sha256_hex},
    ports::{DELIVERY_TIMEOUT, Undelivered},
};

/// A hundred updates of the longest kind.
const LARGEST_REPLY: usize = 16 << 20;

pub struct Bot {
    pub channel: Channel,
    pub(super) api: Url,
    token: SecretString,
    /// As the agent file has it. `None` leaves it to whether the agent has a public address.
    pub polls: Option<bool>,
    http: reqwest::Client,
    about: OnceCell<Value>,
}

impl Bot {
    pub fn new(channel: Channel, api: Url, token: SecretString, polls: Option<bool>) -> reqwest::Result<Self> {
        Ok(Self { channel, http: client_for(&api)?, api, token, polls, about: OnceCell::new() })
    }

    /// For its webhook. Every replica derives the same one, and it tells nothing of the token.
    pub fn secret(&self) -> SecretString {
        sha256_hex(&format!("webhook of {}", self.token.expose_secret())).into()
    }

    pub fn secret_header(&self) -> &'static str {
        match self.channel {
            Channel::Telegram => "X-Telegram-Bot-Api-Secret-Token",
            Channel::Zalo => "X-Bot-Api-Secret-Token",
        }
    }

    /// The part of the token that is public.
    pub(super) fn id(&self) -> &str {
        self.token.expose_secret().split_once(':').map_or("", |(id, _)| id)
    }

    pub(super) fn address(&self, prefix: &str, rest: &str) -> String {
        format!("{}/{prefix}bot{}/{rest}", self.api.as_str().trim_end_matches('/'), self.token.expose_secret())
    }

    pub(super) async fn about(&self) -> Result<&Value, Undelivered> {
        self.about.get_or_try_init(|| self.call("getMe", json!({}))).await
    }

    /// Gives its name. The error is for the operator.
    pub async fn check(&self) -> Result<String, String> {
        let about = self.about().await.map_err(|failure| failure.to_string())?;
        Ok(about["username"].as_str().or(about["account_name"].as_str()).unwrap_or_default().to_owned())
    }

    pub(super) async fn call(&self, method: &str, parameters: Value) -> Result<Value, Undelivered> {
        let service = self.channel.name();
        let lost =
            |error: reqwest::Error| Undelivered::ForNow(format!("{service}: {}", cause(&error.without_url())), None);
        let wait = DELIVERY_TIMEOUT + Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0));
        let response =
            self.http.post(self.address("", method)).json(&parameters).timeout(wait).send().await.map_err(lost)?;
        let status = response.status().as_u16();
        let asked = asked_wait(&response);
        let mut reply: Value =
            serde_json::from_slice(&read_body(response, LARGEST_REPLY).await.map_err(lost)?).unwrap_or_default();
        if reply["ok"] == true {
            return Ok(reply["result"].take());
        }
        let code = reply["error_code"].as_i64().unwrap_or(status.into());
        let said = reply["description"].as_str().unwrap_or_default().replace(self.token.expose_secret(), "…");
        let why = format!("{service} answered {method} with {code} {}", one_line(&said, 200));
        Err(match code {
            // The chat is gone, or has blocked the bot. A refused token may be mended meanwhile.
            400 | 403 => Undelivered::ForGood(why),
            _ => {
                Undelivered::ForNow(why, reply["parameters"]["retry_after"].as_u64().map(Duration::from_secs).or(asked))
            }
        })
    }
}
