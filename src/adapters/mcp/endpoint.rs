//! Where a tool server is, and how we reach it.

use secrecy::SecretString;
use url::Url;

use crate::adapters::outbound::Credentials;

#[derive(Clone)]
pub enum Transport {
    Http(Url),
    Stdio { command: Vec<String>, env: Vec<(String, SecretString)> },
}

#[derive(Clone)]
pub struct ServerEndpoint {
    pub name: String,
    pub transport: Transport,
    pub credentials: Credentials,
    pub user_argument: Option<String>,
    /// Where the operator sets the address and the key, for advice.
    pub settings: String,
}
