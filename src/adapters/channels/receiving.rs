//! From a service's update to a turn.
//!
//! Invariant: an update is acknowledged only once it is stored, or its sender has been told why not.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all};
use indexmap::IndexMap;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::time::sleep;
use url::Url;

use super::{
    Bot, WEBHOOK_PATH,
    arrival::{Arrival, Said, Source},
    markup::Style,
    telegram, zalo,
};
use crate::{
    adapters::{
        files::{FileError, FileStore, Upload},
        outbound::{cause, client_for, may_follow},
    },
    app::{Engine, Refusal, StoreError},
    domain::{
        channel::Channel,
        file::FileRef,
        phrasebook::Lines,
        request::{Input, TurnRequest},
        rules::Identity,
        text::clip,
        thread::sha256_hex,
    },
    ports::Undelivered,
};

const POLL_SECONDS: u64 = 30;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(40);
const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
const LONGEST_ALERT: usize = 200;

/// It must be delivered again. The text is for the log.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unstored(String);

enum NoTurn {
    /// What its sender is told.
    Because(String),
    Later(Unstored),
}

pub struct BotDoor {
    pub bot: Arc<Bot>,
    pub engine: Arc<Engine>,
    pub files: Arc<FileStore>,
}

impl From<StoreError> for NoTurn {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unreadable(_) => {
                Self::Because("This conversation cannot be read. Please tell the staff.".into())
            }
            error => Self::Later(Unstored(error.to_string())),
        }
    }
}

impl From<FileError> for NoTurn {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Store(error) => error.into(),
            FileError::Busy => Self::Later(Unstored(error.to_string())),
            refusal => Self::Because(format!("The file was not taken: {refusal}.")),
        }
    }
}

impl BotDoor {
    /// Registers the webhook, or else polls until the server stops.
    pub async fn open(self: Arc<Self>, public_url: Option<Url>) {
        let hook = public_url.filter(|_| self.bot.polls != Some(true));
        let (mut offset, mut pause, mut last_failure) = (0, PAUSES.0, String::new());
        // Only when told to, since a copy on a laptop would take the bot from the one in production.
        let mut must_unhook = self.bot.polls == Some(true);
        while !self.engine.is_draining() {
            let outcome = match &hook {
                Some(base) => match self.register(base).await {
                    Ok(()) => return,
                    failure => failure,
                },
                None if must_unhook => self.bot.call("deleteWebhook", json!({})).await.map(|_| must_unhook = false),
                None => self.poll(offset).await.map(|next| offset = next),
            };
            let Err(failure) = outcome else {
                (pause, last_failure) = (PAUSES.0, String::new());
                continue;
            };
            if std::mem::replace(&mut last_failure, failure.to_string()) != last_failure {
                tracing::error!("no messages arrive from [{}] for now: {failure}", self.bot.channel.name());
            }
            sleep(if let Undelivered::ForNow(_, Some(asked)) = failure { asked.clamp(pause, PAUSES.1) } else { pause })
                .await;
            pause = (pause * 2).min(PAUSES.1);
        }
    }

    async fn register(&self, base: &Url) -> Result<(), Undelivered> {
        let url = format!("{}{WEBHOOK_PATH}{}", base.as_str().trim_end_matches('/'), self.bot.channel.name());
        let mut hook = json!({ "url": url, "secret_token": self.bot.secret().expose_secret() });
        if self.bot.channel == Channel::Telegram {
            hook["allowed_updates"] = json!(telegram::UPDATES);
        }
        self.bot.call("setWebhook", hook).await.map(drop)
    }

    /// Gives the offset that acknowledges them all. After a failure they come again, and the stored ones are repeats.
    async fn poll(&self, offset: i64) -> Result<i64, Undelivered> {
        let asking = json!({ "offset": offset, "timeout": POLL_SECONDS, "allowed_updates": telegram::UPDATES });
        let (me, updates) = (self.bot.about().await?, self.bot.call("getUpdates", asking).await?);
        let updates = updates.as_array().map_or(&[][..], Vec::as_slice);
        if updates.is_empty() {
            sleep(PAUSES.0 / 10).await;
        }
        let mut by_conversation = IndexMap::<_, Vec<_>>::new();
        for arrival in updates.iter().filter_map(|update| telegram::read(update, me)) {
            by_conversation.entry(arrival.key.clone()).or_default().push(arrival);
        }
        let in_order = async |arrivals: Vec<Arrival>| {
            for arrival in arrivals {
                self.take(arrival).await.map_err(|why| Undelivered::ForNow(why.0, None))?;
            }
            Ok(())
        };
        join_all(by_conversation.into_values().map(in_order)).await.into_iter().collect::<Result<(), _>>()?;
        Ok(updates.iter().filter_map(|update| update["update_id"].as_i64()).max().map_or(offset, |last| last + 1))
    }

    /// The body of a webhook's request.
    pub async fn receive(&self, update: &Value) -> Result<(), Unstored> {
        let arrival = match self.bot.channel {
            Channel::Telegram => {
                telegram::read(update, self.bot.about().await.map_err(|why| Unstored(why.to_string()))?)
            }
            Channel::Zalo => zalo::read(update),
        };
        match arrival {
            Some(arrival) => self.take(arrival).await,
            None => Ok(()),
        }
    }

    async fn take(&self, arrival: Arrival) -> Result<(), Unstored> {
        let words = match self.start(&arrival).await {
            Ok(()) => None,
            Err(NoTurn::Because(why)) => Some(why),
            Err(NoTurn::Later(why)) => return Err(why),
        };
        let (bot, chat) = (self.bot.clone(), self.bot.channel.chat_of(&arrival.key).unwrap_or_default());
        let (method, mut parameters) = match (&arrival.said, words.clone(), bot.channel) {
            (Said::Click { query, .. }, words, _) => {
                let text = words.as_deref().map(|words| clip(words, LONGEST_ALERT)).unwrap_or_default();
                (
                    "answerCallbackQuery",
                    json!({ "callback_query_id": query, "text": text, "show_alert": words.is_some() }),
                )
            }
            (_, Some(words), Channel::Telegram) => {
                ("sendMessage", telegram::message(chat, &[(Style::Plain, words)], arrival.message_id.as_deref()))
            }
            (_, Some(words), Channel::Zalo) => ("sendMessage", zalo::message(chat, &words)),
            (_, None, Channel::Telegram) => ("sendChatAction", telegram::to(chat)),
            (_, None, Channel::Zalo) => ("sendChatAction", json!({ "chat_id": chat })),
        };
        if method == "sendChatAction" {
            parameters["action"] = "typing".into();
        }
        let telling = tokio::spawn(async move { bot.call(method, parameters).await });
        if words.is_some()
            && let Ok(Err(why)) = telling.await
        {
            tracing::warn!(
                user = &*arrival.key.user,
                "a message was not taken, and its sender could not be told: {why}"
            );
        }
        Ok(())
    }

    fn line(&self, arrival: &Arrival, which: impl Fn(&Lines) -> String) -> NoTurn {
        let profile = self.engine.profile();
        NoTurn::Because(which(&profile.phrases(arrival.language).lines))
    }

    async fn start(&self, arrival: &Arrival) -> Result<(), NoTurn> {
        let (engine, profile, key) = (&self.engine, self.engine.profile(), &arrival.key);
        let (input, last_seen) = match &arrival.said {
            Said::Start => return Err(NoTurn::Because(clip(&profile.description, zalo::LONGEST_TEXT).into())),
            Said::Unsupported => return Err(self.line(arrival, |lines| lines.unsupported_message.clone())),
            Said::Click { decision, .. } => (Input::Decisions(vec![decision.clone()]), None),
            Said::Message { text, file, may_be_a_yes } => {
                let last_seen = if *may_be_a_yes { engine.last_sent(key).await? } else { Some(0) };
                let mut files = Vec::new();
                if let Some((name, source)) = file {
                    files.push(self.fetch(arrival, name, source).await?);
                }
                let input = Input::message(text, files, profile.conduct.message_chars);
                (input.map_err(|why| NoTurn::Because(why.to_string()))?, last_seen)
            }
        };
        let claims = arrival.name.iter().map(|name| ("name".to_owned(), name.as_str().into())).collect();
        let request = TurnRequest {
            detached: true,
            retry_key: Some(sha256_hex(&format!("{} {} {}", self.bot.id(), key.session, arrival.delivery))),
            message_id: arrival.message_id.clone(),
            accept_language: arrival.language,
            identity: profile.needed_of(Identity { claims, ..Identity::default() }),
            last_seen,
            ..engine.request(input)
        };
        let id = request.id.clone();
        match engine.submit(key.clone(), request).await {
            Ok(first) if first.id != id => self.outcome_of(arrival, &first.id).await,
            // A file that is delivered again has a new id.
            Ok(_) | Err(Refusal::KeyReused) => Ok(()),
            Err(Refusal::UnknownApproval) => Err(self.line(arrival, |lines| lines.not_your_card.clone())),
            Err(Refusal::TooFast(_) | Refusal::QueueFull) => Err(self.line(arrival, |lines| lines.too_fast.clone())),
            Err(Refusal::Store(error)) => Err(error.into()),
            Err(refusal @ (Refusal::Busy | Refusal::Cycle)) => Err(NoTurn::Later(Unstored(refusal.to_string()))),
        }
    }

    /// A second click starts no turn, and must not leave its user thinking that it counted.
    async fn outcome_of(&self, arrival: &Arrival, first: &str) -> Result<(), NoTurn> {
        let Said::Click { decision, .. } = &arrival.said else { return Ok(()) };
        let report = self.engine.turn(&arrival.key.user, first).await?.and_then(|turn| turn.report);
        let receipt = report.into_iter().flat_map(|report| report.receipts).find(|receipt| receipt.id == decision.id);
        let profile = self.engine.profile();
        let phrases = profile.phrases(arrival.language);
        let outcome = receipt.map(|receipt| super::without_markup(&phrases.receipt(&receipt)));
        Err(NoTurn::Because(format!("{} {}", phrases.lines.already_decided, outcome.unwrap_or_default()).trim().into()))
    }

    async fn fetch(&self, arrival: &Arrival, name: &str, source: &Source) -> Result<FileRef, NoTurn> {
        let unread = |why: String| {
            tracing::warn!(user = &*arrival.key.user, "a file could not be fetched: {why}");
            self.line(arrival, |lines| lines.file_unread.replace("{name}", clip(name, 200)))
        };
        let address = match source {
            Source::Url(url) => url.clone(),
            Source::Id(id) => {
                let file =
                    self.bot.call("getFile", json!({ "file_id": id })).await.map_err(|why| unread(why.to_string()))?;
                self.bot.address("file/", file["file_path"].as_str().unwrap_or_default())
            }
        };
        let url = Url::parse(&address).ok().filter(|url| may_follow(&self.bot.api, url));
        let url = url.ok_or_else(|| unread("its address is not https".into()))?;
        let lost = |error: reqwest::Error| unread(cause(&error.without_url()));
        let response = client_for(&url).map_err(lost)?.get(url).timeout(DOWNLOAD_TIMEOUT).send().await.map_err(lost)?;
        if !response.status().is_success() {
            return Err(unread(format!("HTTP {}", response.status().as_u16())));
        }
        let (mut upload, mut chunks) = (Upload::new(name, "")?, response.bytes_stream());
        while let Some(chunk) = chunks.next().await {
            upload.add(&chunk.map_err(lost)?).await?;
        }
        Ok(self.files.take(&arrival.key.user, upload, None).await?)
    }
}
