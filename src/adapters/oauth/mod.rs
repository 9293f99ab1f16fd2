//! OAuth as a client: tokens of our own, and those of users who sign in.

mod cache;
mod discovery;
mod machine;
mod sign_in;

pub use cache::{TokenCache, claims};
pub use machine::MachineClient;
use secrecy::SecretString;
pub use sign_in::{CALLBACK_PATH, Callback, SignIns, UserClient, UserToken};

/// How the authorization server knows us.
#[derive(Clone, Default)]
pub struct Registration {
    /// For a user's sign-in, `None` registers us when needed.
    pub client_id: Option<String>,
    pub client_secret: Option<SecretString>,
    /// In PEM, in place of the secret.
    pub private_key: Option<SecretString>,
    /// Empty for those that the server names.
    pub scopes: Vec<String>,
    pub token_url: Option<url::Url>,
}
