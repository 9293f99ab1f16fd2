//! Signing people in to the pages with OpenID Connect.

mod provider;
mod sessions;

pub use provider::{Attempt, Provider, Registration, SignInError};
pub use sessions::{LONGEST_SESSION, Sessions};
