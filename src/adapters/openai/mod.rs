//! Models and embeddings behind an OpenAI-compatible endpoint.

pub mod assembly;
mod calls;
mod chat;
mod dialect;
mod embeddings;
mod endpoint;
mod failure;
mod request;
mod thinking;

pub use chat::OpenAiModel;
pub use embeddings::OpenAiEmbedder;
pub use endpoint::ModelEndpoint;
pub use request::{Sampling, Tuning};
