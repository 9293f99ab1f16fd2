//! Fuzz targets for the parsers that we wrote. `FUZZ_TARGET` chooses one.
//!
//! The pure modules are compiled in by path, which keeps the servers and the stores out of the build.
#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/domain/mod.rs"]
mod domain;
#[path = "../../src/ports/mod.rs"]
mod ports;
#[path = "../../src/adapters"]
mod adapters {
    pub mod a2a {
        pub mod adk;
        pub mod card;
        pub mod model;
        #[path = "client/progress.rs"]
        pub mod progress;
        pub mod read;
        pub mod security;
        pub mod write;
    }
    pub mod agentbase {
        pub mod checkpoint;
    }
    pub mod channels {
        pub mod arrival;
        pub mod markup;
        pub mod telegram;
        pub mod zalo;
    }
    pub mod config {
        pub mod condition;
        pub mod env;
        pub mod mcp_json;
        pub mod rule;
        pub mod server_entry;
    }
    pub mod credentials;
    pub mod documents {
        pub mod splitting;
    }
    pub mod files {
        pub const PAGE_BREAK: char = '\u{c}';
    }
    pub mod foreign_text;
    pub mod http {
        pub mod cursors;
        pub mod forwarded;
        pub mod openai {
            pub mod request;
        }
    }
    pub mod mcp {
        pub mod results;
    }
    pub mod models {
        pub mod assembly;
        pub mod calls;
        pub mod chat;
        pub mod dialect;
        pub mod endpoint;
        pub mod failure;
        pub mod messages;
        pub mod request;
        pub mod responses;
        pub mod thinking;
    }
    pub mod notifying {
        pub mod hosts;
    }
    pub mod offline;
    pub mod stored;
    pub mod wire;

    pub const API_KEY_HEADER: &str = "X-API-Key";
    pub const USER_HEADER: &str = "X-GreenNode-AgentBase-User-Id";
}
#[path = "../../src/app"]
mod app {
    pub mod feed;
    pub mod updates;

    /// Only `app` may drive a projector.
    pub fn resume(from: updates::Cursor, progress: &feed::Progress) -> Vec<(updates::Cursor, updates::Update)> {
        updates::UpdateProjector::new(from).catch_up(progress)
    }
}

mod agents;
mod answers;
mod documents;
mod doors;
mod messages;
mod models;
mod operators;
mod resuming;
mod stores;
mod times;
mod tools;

use std::sync::LazyLock;

use adapters::a2a::model::Version;
use jiff::Timestamp;

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dispatch(&TARGET, bytes);
});

/// Each target has a folder of its name in `seeds`.
fn dispatch(target: &str, bytes: &[u8]) {
    let lossy = String::from_utf8_lossy(bytes);
    let text: &str = &lossy;
    match target {
        "a2a-0.3" => agents::events(text, Version::V0_3),
        "a2a-1.0" => agents::events(text, Version::V1),
        "addresses" => answers::addresses(text),
        "call-arguments" => models::call_arguments(text),
        "card" => agents::agent_card(text),
        "chat-markup" => answers::chat_markup(text),
        "chat-update" => doors::chat_update(bytes),
        "checkpoint" => stores::python_checkpoint(bytes),
        "claims" => answers::claims(text),
        "clauses" => messages::clauses(text),
        "condition" => operators::condition(text),
        "dates" => times::dates(text),
        "document" => documents::document(text),
        "event-cursor" => resuming::event_cursor(text),
        "extraction" => models::extraction(text),
        "foreign-json" => tools::foreign_json(bytes),
        "form" => tools::form(text),
        "format-1" => stores::format_1(text),
        "forwarded-for" => doors::forwarded_for(text),
        "history" => resuming::history(text),
        "list-cursor" => resuming::list_cursor(text),
        "long-text" => documents::long_text(text),
        "mcp-json" => operators::mcp_json(text),
        "model-error" => models::error(text),
        "model-stream" => models::stream(text),
        "offline-planner" => messages::offline_planner(text),
        "openai-request" => doors::openai_request(text),
        "phrases" => operators::phrases(text),
        "push-hosts" => operators::push_hosts(text),
        "reminder" => times::reminder(text),
        "rule" => operators::rule(text),
        "schema" => tools::schema(text),
        "split" => models::split(text),
        "thinking" => models::thinking(text),
        "tool-result" => tools::tool_result(text),
        "typed-yes" => messages::typed_yes(text),
        other => panic!("no target named {other}"),
    }
}

/// The first line and the rest, for a target that takes two inputs.
fn halves(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// Two days before the clocks in Europe go forward.
fn now() -> Timestamp {
    "2027-03-26T10:00:00Z".parse().unwrap()
}
