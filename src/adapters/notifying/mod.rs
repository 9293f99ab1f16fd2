//! Posting notifications: to the operator's webhooks, to the addresses of A2A callers, and to chats.

mod hosts;
mod push;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
pub use hosts::PushHosts;
use url::Url;
pub use webhook::Webhook;

use super::{
    channels::{self, Bot},
    outbound::{asked_wait, cause, client_for},
};
use crate::{
    domain::profile::Profile,
    ports::{Courier, DELIVERY_TIMEOUT, Delivered, Parcel, Undelivered},
};

pub struct HttpCourier {
    pub profile: Arc<Profile>,
    pub bots: Vec<Arc<Bot>>,
    pub webhooks: Vec<Webhook>,
    pub push_hosts: PushHosts,
    pub clients: Clients,
}

/// A client depends only on a destination's scheme, and on whether it is loopback.
#[derive(Default)]
pub struct Clients(parking_lot::Mutex<[Option<reqwest::Client>; 4]>);

enum Refusal {
    /// HTTP 410.
    Gone,
    Other(Undelivered),
}

impl Clients {
    fn post(&self, url: &Url) -> Result<reqwest::RequestBuilder, Undelivered> {
        let kind = 2 * usize::from(url.scheme() == "https") + usize::from(super::outbound::is_loopback(url));
        let kept = &mut self.0.lock()[kind];
        let client = kept.clone().map_or_else(|| client_for(url), Ok);
        let client = kept.insert(client.map_err(|error| Undelivered::ForNow(cause(&error), None))?);
        Ok(client.post(url.clone()).timeout(DELIVERY_TIMEOUT))
    }
}

/// Only a 2xx succeeds, and no redirect is followed.
async fn send(request: reqwest::RequestBuilder) -> Result<(), Refusal> {
    let response = request.send().await.map_err(|error| {
        let host = error.url().and_then(Url::host_str).unwrap_or_default().to_owned();
        Refusal::Other(Undelivered::ForNow(format!("{host}: {}", cause(&error.without_url())), None))
    })?;
    let (status, host) = (response.status().as_u16(), response.url().host_str().unwrap_or_default());
    let asked = asked_wait(&response);
    match status {
        200..300 => Ok(()),
        410 => Err(Refusal::Gone),
        _ => Err(Refusal::Other(Undelivered::ForNow(format!("{host}: HTTP {status}"), asked))),
    }
}

#[async_trait]
impl Courier for HttpCourier {
    async fn deliver(&self, parcel: Parcel<'_>) -> Result<Delivered, Undelivered> {
        match parcel {
            Parcel::Chat { turn, part } => return channels::deliver(&self.bots, &self.profile, turn, part).await,
            Parcel::Webhook { to, id, key, notice } => {
                let webhook = self.webhooks.iter().find(|webhook| webhook.subscription().key == to);
                let webhook = webhook.ok_or(Undelivered::ForGood("its webhook is no longer configured".into()))?;
                webhook.post(&self.clients, id, webhook::payload(&self.profile.name, key, notice)).await
            }
            Parcel::Push { to, turns } => push::post(&self.clients, &self.push_hosts, to, turns).await,
        }
        .map(|()| Delivered::Whole)
    }
}
