//! Models behind OpenAI's chat and Responses APIs and Anthropic's Messages API, and embeddings.

pub mod assembly;
mod calls;
mod chat;
mod client;
mod connection;
mod dialect;
mod embeddings;
mod endpoint;
mod failure;
mod messages;
mod request;
mod responses;
mod thinking;

pub use client::ModelClient;
pub use embeddings::OpenAiEmbedder;
pub use endpoint::{Api, ModelEndpoint};
pub use request::{Sampling, Tuning};
