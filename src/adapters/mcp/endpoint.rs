//! Where a tool server is, and how we reach it.

use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

use crate::adapters::{credentials::Credentials, oauth::Registration};

/// Of one message.
pub const LARGEST_REPLY: usize = 16 << 20;

#[derive(Clone)]
pub enum Transport {
    Http(Url),
    Stdio(Program),
}

#[derive(Clone)]
pub struct Program {
    pub command: Vec<String>,
    pub env: Vec<(String, SecretString)>,
    /// `None` for ours.
    pub folder: Option<PathBuf>,
}

#[derive(Clone)]
pub struct ServerEndpoint {
    pub name: String,
    pub transport: Transport,
    pub credentials: Credentials,
    /// Set if each user signs in.
    pub sign_in: Option<Registration>,
    pub user_argument: Option<String>,
    pub offers_resources: bool,
    /// It may answer a call with a task.
    pub may_begin_tasks: bool,
    /// Where the operator sets the address and the key, for advice.
    pub settings: String,
}
