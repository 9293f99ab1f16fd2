//! Finding an agent's card, and from it where and how to call.
//!
//! Invariant: requests go only to the origin that the operator configured.

use std::time::Duration;

use tokio::time::timeout;
use url::Url;

use super::{
    Remote,
    transport::{Fault, Request},
};
use crate::{
    adapters::a2a::{
        CARD_PATH,
        card::{self, RemoteCard},
        security::Security,
    },
    domain::text::one_line,
    ports::DiscoveryError,
};

const CARD_TIMEOUT: Duration = Duration::from_secs(10);
const OLD_CARD_PATH: &str = "/.well-known/agent.json";

#[derive(Clone)]
pub struct Route {
    pub card: RemoteCard,
    pub url: Url,
}

impl Remote {
    pub async fn discover(&self) -> Result<Route, DiscoveryError> {
        let fetched = timeout(CARD_TIMEOUT, self.fetch_card()).await.unwrap_or(Err(Fault::Broken("no answer in time")));
        let card = card::read(&fetched.map_err(|fault| self.advise("its card could not be fetched", &fault))?);
        let mut card =
            card.map_err(|problem| DiscoveryError(format!("{problem}; check {}", self.config.url_setting)))?;
        // Nothing is left of a name in another script.
        if !card.card.name.contains(char::is_alphanumeric) {
            card.card.name.clone_from(&self.config.label);
        }
        let Security { token_url, openid_url, scopes, .. } = &card.security;
        let named = token_url.as_ref().or(openid_url.as_ref()).and_then(|url| self.config.url.join(url).ok());
        if let Some((oauth, url)) = self.config.oauth.as_ref().zip(named) {
            oauth.follow_card(url, token_url.is_none(), scopes.clone());
        }
        let route = Route { url: self.address(&card)?, card };
        *self.route.lock() = Some(route.clone());
        Ok(route)
    }

    async fn fetch_card(&self) -> Result<serde_json::Value, Fault> {
        let (base, origin) =
            (self.config.url.as_str().trim_end_matches('/'), self.config.url.origin().ascii_serialization());
        let mut places = vec![
            format!("{base}{CARD_PATH}"),
            format!("{origin}{CARD_PATH}"),
            format!("{base}{OLD_CARD_PATH}"),
            format!("{origin}{OLD_CARD_PATH}"),
        ];
        places.dedup();
        let mut credentials = self.config.credentials.clone();
        // The card says where the token comes from.
        credentials.source.take_if(|_| self.config.oauth.as_ref().is_some_and(|oauth| !oauth.knows_its_issuer()));
        let mut outcome = Err(Fault::Broken("no card"));
        for url in places {
            let request = Request { url, headers: Vec::new(), body: None };
            outcome = async { request.send(&credentials).await?.json().await }.await;
            if !matches!(outcome, Err(Fault::Http { status: 404 | 405, .. } | Fault::Unreadable)) {
                break;
            }
        }
        outcome
    }

    fn address(&self, card: &RemoteCard) -> Result<Url, DiscoveryError> {
        if let Some(endpoint) = &self.config.endpoint {
            return Ok(endpoint.clone());
        }
        let base = &self.config.url;
        let folder =
            Url::parse(&format!("{}/", base.as_str().trim_end_matches('/'))).and_then(|folder| folder.join(&card.url));
        folder.ok().filter(|url| url.origin() == base.origin()).ok_or_else(|| {
            DiscoveryError(format!(
                "the card url {} is not on the configured origin {base}. Set that agent's A2A_PUBLIC_URL to its real \
                 address, or override the endpoint here (A2A_AGENT_{}_ENDPOINT, or `endpoint` in the agent file)",
                one_line(&card.url, 200),
                self.config.label.to_uppercase()
            ))
        })
    }

    pub fn advise(&self, what: &str, fault: &Fault) -> DiscoveryError {
        let (url, key) = (&self.config.url_setting, &self.config.key_setting);
        let advice = match fault {
            Fault::Http { status: 401 | 403, .. } if self.config.oauth.is_some() => {
                "check `oauth`; a card that is not public needs its `token_url`".into()
            }
            Fault::Http { status: 401 | 403, .. } => {
                format!("check {key}; if its runtime requires IAM, set A2A_IAM_AUTH=1")
            }
            Fault::NoToken(why) => why.clone(),
            _ => format!("check {url}, that the agent is running, and its IP access control"),
        };
        DiscoveryError(self.config.credentials.redact(&format!("{what} ({fault}); {advice}")))
    }
}
