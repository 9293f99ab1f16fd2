//! Models and embeddings behind an OpenAI-compatible endpoint.

pub mod assembly;
mod chat;
mod embeddings;
mod endpoint;
mod request;
mod thinking;

pub use chat::{OpenAiModel, Sampling};
pub use embeddings::OpenAiEmbedder;
pub use endpoint::ModelEndpoint;
