//! Standard Webhooks, with the symmetric signature.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use aws_lc_rs::hmac;
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use super::{Clients, Refusal, send};
use crate::{
    adapters::wire::Action,
    domain::{
        approval::USER,
        ids::ConversationKey,
        ledger::Stage,
        notice::{News, Notice, Subscription, Topic},
        thread::sha256_hex,
    },
    ports::Undelivered,
};

const SHORTEST_SECRET: usize = 24;

#[derive(Clone)]
pub struct Webhook {
    pub url: Url,
    key: Arc<hmac::Key>,
    topics: Vec<Topic>,
    /// It has answered 410, and gets nothing more until a reload or a restart.
    is_gone: Arc<AtomicBool>,
}

impl Webhook {
    /// `None` if the secret is not of the standard's form.
    pub fn new(url: Url, secret: &SecretString, topics: Vec<Topic>) -> Option<Self> {
        let encoded = secret.expose_secret().trim_start_matches("whsec_").trim_end_matches('=');
        let bytes = BASE64_STANDARD_NO_PAD.decode(encoded).ok().filter(|bytes| bytes.len() >= SHORTEST_SECRET)?;
        Some(Self { url, key: hmac::Key::new(hmac::HMAC_SHA256, &bytes).into(), topics, is_gone: Arc::default() })
    }

    /// An address may hold a secret, so only its hash is stored.
    pub fn subscription(&self) -> Subscription {
        Subscription { key: sha256_hex(self.url.as_str())[..16].to_owned(), topics: self.topics.clone() }
    }

    pub(super) async fn post(&self, clients: &Clients, id: &str, payload: Value) -> Result<(), Undelivered> {
        let gone = || Undelivered::ForGood(format!("{} answered 410 Gone", self.url.host_str().unwrap_or_default()));
        if self.is_gone.load(Ordering::Relaxed) {
            return Err(gone());
        }
        let (body, now) = (payload.to_string(), jiff::Timestamp::now().as_second());
        let signature = BASE64_STANDARD.encode(hmac::sign(&self.key, format!("{id}.{now}.{body}").as_bytes()));
        let request = (clients.post(&self.url)?)
            .header("Content-Type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", format!("v1,{signature}"));
        send(request.body(body)).await.map_err(|refusal| match refusal {
            Refusal::Gone => {
                self.is_gone.store(true, Ordering::Relaxed);
                gone()
            }
            Refusal::Other(failure) => failure,
        })
    }
}

pub(super) fn payload(agent: &str, key: &ConversationKey, notice: &Notice) -> Value {
    let mut data = json!({ "agent": agent, "user": key.user, "session": key.session, "request_id": notice.request_id });
    let details = match &notice.news {
        News::Message { cause, text } => json!({ "cause": cause, "text": text }),
        News::Action(line) => {
            let (action, last) = (Action::from(line.action.clone()), line.decisions.last());
            let mut about = json!({ "id": line.id, "target": line.target, "action": action, "summary": line.summary });
            if let Stage::Waiting { role, expires_at, .. } = &line.stage {
                (about["waiting_for"], about["expires_at"]) =
                    (json!(role.as_deref().unwrap_or(USER)), json!(expires_at));
                about["send_at"] = json!(line.send_at);
            } else {
                (about["status"], about["result"]) = (json!(line.stage.name()), json!(line.result));
                about["decided_by"] = json!(last.map(|decided| &decided.by));
            }
            about
        }
    };
    details.as_object().into_iter().flatten().for_each(|(name, value)| data[name] = value.clone());
    json!({ "type": notice.news.topic().map(Topic::name), "timestamp": notice.at, "data": data })
}
