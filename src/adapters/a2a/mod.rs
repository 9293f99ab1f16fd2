//! A2A 0.3 and 1.0: one model, a reader for both versions, a writer for each, and the client.
//!
//! The server is in `http::a2a`.

mod adk;
pub mod card;
mod client;
pub mod model;
pub mod read;
mod security;
pub mod view;
pub mod write;

pub use client::{A2aClient, AgentEndpoint};
pub use model::APPROVAL_EXTENSION;

/// The 1.0 name, then the 0.3 one.
pub const EXTENSION_HEADERS: [&str; 2] = ["A2A-Extensions", "X-A2A-Extensions"];
pub const VERSION_HEADER: &str = "A2A-Version";
/// The agents that a request has passed through.
pub const VIA_HEADER: &str = "X-Concierge-Via";
pub const CARD_PATH: &str = "/.well-known/agent-card.json";

/// Followed by a token, it is where other agents push the news of their tasks.
pub const PUSH_PATH: &str = "/a2a/push/";
