//! What the routes share.

use std::sync::Arc;

use actix_web::web;
use parking_lot::Mutex;
use secrecy::SecretString;
use url::Url;

use super::jwt::Issuer;
use crate::{
    adapters::{agentbase::Iam, files::FileStore, notifying::PushHosts, oauth::SignIns, telemetry::Metrics},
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
    pub fn model(&self) -> String {
        self.engine.setup().models[0].name.clone()
    }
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
