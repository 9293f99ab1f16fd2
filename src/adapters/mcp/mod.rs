//! MCP on rmcp: the client of every tool server, and the serving of the bundled ones.

mod client;
mod connection;
mod endpoint;
mod listing;
pub mod server;
mod transport;

pub use client::McpClient;
pub use endpoint::{ServerEndpoint, Transport};
