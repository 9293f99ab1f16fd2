//! What the routes share.

use std::sync::Arc;

use actix_web::{HttpRequest, web};
use parking_lot::Mutex;
use secrecy::SecretString;
use url::Url;

use crate::{
    adapters::{
        agentbase::Iam,
        channels::BotDoor,
        files::FileStore,
        jwt::Issuer,
        notifying::PushHosts,
        oauth::SignIns,
        oidc::{Provider, Sessions},
        telemetry::Metrics,
        visitors::Visitors,
    },
    app::Engine,
    specialists::restaurant::Restaurant,
};

/// One agent, with what its routes must know of the process around it.
#[derive(Clone)]
pub struct Site {
    pub engine: Arc<Engine>,
    /// If this process holds the bookings.
    pub restaurant: Option<Arc<Restaurant>>,
    /// `None` on AgentBase Memory alone.
    pub files: Option<Arc<FileStore>>,
    pub access: Access,
    pub sessions: Option<Arc<Sessions>>,
    pub visitors: Option<Arc<Visitors>>,
    pub doors: Vec<Arc<BotDoor>>,
    pub metrics: Arc<Metrics>,
    pub largest_body: usize,
    pub public_url: Option<Url>,
    pub push_hosts: PushHosts,
    pub a2a_strict: bool,
    pub a2a_user_per_context: bool,
    /// Of each agent of its team whose users sign in to a tool server.
    pub sign_ins: Arc<Mutex<Vec<Arc<SignIns>>>>,
    pub memory_id: Option<String>,
    /// The origin of the first tool server.
    pub gateway: Option<String>,
    pub debug_ops: bool,
    /// False on AgentBase Memory alone.
    pub has_ledger: bool,
    pub iam: Option<Arc<Iam>>,
    pub started_at: jiff::Timestamp,
}

impl Site {
    /// With no slash at its end.
    pub fn base_url(&self, http: &HttpRequest) -> String {
        self.public_url.as_ref().map_or_else(
            || format!("{}://{}", http.connection_info().scheme(), http.connection_info().host()),
            |url| url.as_str().trim_end_matches('/').to_owned(),
        )
    }

    pub fn model(&self) -> String {
        self.engine.setup().models[0].name.clone()
    }
}

pub type Shared = web::Data<Site>;

#[derive(Clone, Default)]
pub struct Access {
    pub api_key: Option<SecretString>,
    pub issuer: Option<Arc<Issuer>>,
    pub provider: Option<Arc<Provider>>,
    /// The other sites whose pages may frame ours and call the API.
    pub origins: Vec<String>,
    pub allow_anonymous: bool,
}

impl Access {
    pub fn is_required(&self) -> bool {
        self.api_key.is_some() || self.issuer.is_some() || self.provider.is_some()
    }

    pub fn is_local_only(&self) -> bool {
        !self.is_required() && !self.allow_anonymous
    }
}
