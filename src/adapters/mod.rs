//! Everything that speaks a protocol, reads a setting or touches a database.

pub mod a2a;
pub mod agentbase;
pub mod channels;
pub mod cli;
pub mod config;
pub mod credentials;
pub mod documents;
pub mod event_loop;
pub mod files;
pub mod foreign_text;
pub mod http;
pub mod jwt;
pub mod mcp;
pub mod mocks;
pub mod models;
pub mod notifying;
pub mod oauth;
pub mod offline;
pub mod oidc;
pub mod outbound;
pub mod seal;
pub mod sql;
pub mod stored;
pub mod telemetry;
pub mod visitors;
pub mod wire;

pub const USER_HEADER: &str = "X-GreenNode-AgentBase-User-Id";
pub const SESSION_HEADER: &str = "X-GreenNode-AgentBase-Session-Id";
pub const API_KEY_HEADER: &str = "X-API-Key";

pub struct SystemClock;

impl crate::ports::Clock for SystemClock {
    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now()
    }
}
