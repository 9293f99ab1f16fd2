//! What the routes share.

use std::sync::Arc;

use actix_web::web;
use secrecy::SecretString;
use url::Url;

use super::jwt::Issuer;
use crate::{
    adapters::{agentbase::Iam, files::FileStore, oauth::SignIns, telemetry::Metrics},
    app::Engine,
    specialists::restaurant::Restaurant,
};

/// One agent, with what its routes must know of the process around it.
pub struct Site {
    pub engine: Arc<Engine>,
    /// The agents of this process that it delegates to, by label. They hold its users' words too.
    pub behind: Vec<(String, Arc<Engine>)>,
    /// If this process holds the bookings.
    pub restaurant: Option<Arc<Restaurant>>,
    /// `None` on AgentBase Memory alone.
    pub files: Option<Arc<FileStore>>,
    pub access: Access,
    pub metrics: Arc<Metrics>,
    pub largest_body: usize,
    pub public_url: Option<Url>,
    pub a2a_strict: bool,
    pub a2a_user_per_context: bool,
    /// If users sign in to one of its tool servers.
    pub sign_ins: Option<Arc<SignIns>>,
    pub model: String,
    pub memory_id: Option<String>,
    /// The origin of the first tool server.
    pub gateway: Option<String>,
    pub debug_ops: bool,
    /// False on AgentBase Memory alone.
    pub has_ledger: bool,
    pub iam: Option<Arc<Iam>>,
    pub started_at: jiff::Timestamp,
}

pub type Shared = web::Data<Site>;

#[derive(Clone)]
pub struct Access {
    pub api_key: Option<SecretString>,
    pub issuer: Option<Arc<Issuer>>,
    pub allow_anonymous: bool,
}

impl Access {
    pub fn is_required(&self) -> bool {
        self.api_key.is_some() || self.issuer.is_some()
    }

    pub fn is_local_only(&self) -> bool {
        !self.is_required() && !self.allow_anonymous
    }
}
