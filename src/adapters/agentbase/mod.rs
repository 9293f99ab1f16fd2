//! GreenNode AgentBase: its IAM token, and its Memory service as a store for conversations and facts.

pub mod checkpoint;
mod iam;
mod journal;
mod records;
mod service;
mod session;

pub use iam::Iam;
pub use journal::{Duties, PlatformJournal};
pub use records::{PlatformMemory, STRATEGIES};
pub use service::{MemoryEndpoint, Service};
