//! MCP on rmcp: the client of every tool server, and the serving of the bundled ones.

mod asking;
mod calling;
mod client;
mod connection;
mod endpoint;
mod failure;
mod http;
mod inbox;
mod link;
mod listing;
mod program;
mod resources;
mod results;
pub mod server;
mod tasks;

pub use client::{McpClient, Patience};
pub use endpoint::{Program, ServerEndpoint, Transport};
pub use listing::argument_check;
