//! `[reminders]`, `[background]` and `[[webhooks]]`, as written.

use std::{num::NonZeroU16, time::Duration};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{env::Env, rule::Wait, server_entry::WebUrl, settings::Settings};
use crate::{
    adapters::notifying::Webhook,
    domain::{notice::Topic, profile::BackgroundPolicy, reminder::ReminderPolicy},
};

const MOST_WEBHOOKS: usize = 16;
const GIVE_UP: Duration = Duration::from_hours(24);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemindersEntry {
    per_user: Option<NonZeroU16>,
    min_interval: Option<Wait>,
    max_delay: Option<Wait>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BackgroundEntry {
    after: Wait,
    give_up: Option<Wait>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookEntry {
    url: WebUrl,
    secret_env: String,
    events: Option<Vec<Topic>>,
}

fn needs_database(what: &str, settings: &Settings) -> Result<()> {
    ensure!(
        settings.has_database(),
        "{what} needs DATABASE_URL. AgentBase Memory cannot keep a timer with a conversation"
    );
    Ok(())
}

impl RemindersEntry {
    pub fn policy(self, settings: &Settings) -> Result<ReminderPolicy> {
        needs_database("[reminders]", settings)?;
        let usual = ReminderPolicy::default();
        Ok(ReminderPolicy {
            per_user: self.per_user.map_or(usual.per_user, |most| most.get().into()),
            min_interval: self.min_interval.map_or(usual.min_interval, |wait| wait.0),
            max_delay: self.max_delay.map_or(usual.max_delay, |wait| wait.0),
            ..usual
        })
    }
}

impl BackgroundEntry {
    pub fn policy(self, settings: &Settings) -> Result<BackgroundPolicy> {
        needs_database("[background]", settings)?;
        let (after, give_up) = (self.after.0, self.give_up.map_or(GIVE_UP, |wait| wait.0));
        ensure!(after < give_up, "[background]: `after` must be shorter than `give_up`");
        Ok(BackgroundPolicy { after, give_up, lease: settings.lease() })
    }
}

pub fn webhooks(entries: Vec<WebhookEntry>, env: &Env, settings: &Settings) -> Result<Vec<Webhook>> {
    let mut all: Vec<Webhook> = Vec::new();
    ensure!(entries.len() <= MOST_WEBHOOKS, "there may be {MOST_WEBHOOKS} [[webhooks]]");
    for WebhookEntry { url, secret_env, events } in entries {
        needs_database("[[webhooks]]", settings)?;
        let secret = env.secret(&secret_env)?.with_context(|| format!("[[webhooks]]: {secret_env} must be set"))?;
        let topics = events.unwrap_or(Topic::ALL.into());
        ensure!(!topics.is_empty(), "[[webhooks]]: `events` is empty; leave it out for all");
        ensure!(
            all.iter().all(|other| other.url != url.0),
            "two [[webhooks]] have the same `url`; join their `events`"
        );
        all.push(Webhook::new(url.0, &secret, topics).with_context(|| {
            format!("{secret_env} must be whsec_ and 24 or more bytes in base64; make one with `echo whsec_$(openssl rand -base64 32)`")
        })?);
    }
    Ok(all)
}
