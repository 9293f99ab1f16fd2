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
    pub mod stored;
    pub mod wire;

    pub const USER_HEADER: &str = "X-GreenNode-AgentBase-User-Id";
}

use std::sync::LazyLock;

use adapters::{
    a2a::{card, model::Version, progress::Progress, read},
    agentbase::checkpoint,
    models::{assembly::Assembly, endpoint::Api},
    stored,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use domain::{consent::is_plain_yes, event::Event, ids::Name, step::Step, thread::Thread};
use serde_json::json;

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match TARGET.as_str() {
        "model-stream" => {
            [Api::Chat, Api::Responses, Api::Messages].into_iter().for_each(|api| model_stream(&text, api))
        }
        "a2a-0.3" => a2a(&text, Version::V0_3),
        "a2a-1.0" => a2a(&text, Version::V1),
        "card" => agent_card(&text),
        "checkpoint" => python_checkpoint(bytes),
        "typed-yes" => typed_yes(&text),
        other => panic!("no target named {other}"),
    }
});

/// What cannot be read back would leave its conversation stuck.
fn assert_storable(step: Step) {
    stored::read_events(stored::FORMAT, &stored::write_events(&[Event::Replied(step)]).unwrap()).unwrap();
}

fn model_stream(text: &str, api: Api) {
    let (mut assembly, mut shown) = (Assembly::new(api), String::new());
    for line in text.lines() {
        if assembly.read(None, line).is_err() {
            return;
        }
        if let Some((news, append)) = assembly.answer.news() {
            shown = if append { shown + news } else { news.to_owned() };
        }
    }
    if let Ok(completion) = assembly.finish(&[], "model", "provider".into()) {
        assert!(completion.step.text().starts_with(&shown));
        assert_storable(completion.step);
    }
}

fn a2a(text: &str, version: Version) {
    let mut progress = Progress::new(Thread { context: "context".into(), task: None });
    for event in text.lines().filter_map(|line| read::event(&serde_json::from_str(line).ok()?)) {
        assert!(read::event(&version.event(&event)).is_some(), "what was read cannot be written back");
        progress.take(event);
    }
    let thread = progress.into_reply(true).thread.unwrap();
    let ids = [Some(&thread.context), thread.task.as_ref()];
    assert!(ids.into_iter().flatten().all(|id| (1..=512).contains(&id.len())), "an agent's ids are opaque, but stored");
}

fn agent_card(text: &str) {
    if let Ok(Ok(remote)) = serde_json::from_str(text).map(|value| card::read(&value)) {
        remote.card.name.parse::<Name>().unwrap();
        assert!(
            remote.card.description.chars().count() <= 1_000 && !remote.card.description.contains(char::is_control)
        );
    }
}

/// The bytes are tried as the whole channel, and as one message in it.
fn python_checkpoint(bytes: &[u8]) {
    let pack = |value: rmpv::Value| {
        let mut packed = Vec::new();
        rmpv::encode::write_value(&mut packed, &value).unwrap();
        packed
    };
    let typed = |packed: &[u8]| json!({ "type": "msgpack", "data": BASE64_STANDARD.encode(packed) });
    let map = |name: &str, value| rmpv::Value::Map(vec![(name.into(), value)]);
    let versions = pack(map("channel_versions", map("messages", "1".into())));
    let one_message = pack(vec![rmpv::Value::Ext(5, bytes.to_vec())].into());
    for (checkpoint, channel) in [(&*versions, bytes), (&*versions, &*one_message), (bytes, &*one_message)] {
        let events = [
            json!({ "event_type": "checkpoint", "checkpoint_id": "1", "checkpoint_data": typed(checkpoint) }),
            json!({ "event_type": "channel_data", "channel": "messages", "version": "1", "value": typed(channel) }),
        ];
        let transcript = checkpoint::read(&events).unwrap_or_default();
        transcript.turns.into_iter().flat_map(|(_, steps)| steps).chain(transcript.cut_turn).for_each(assert_storable);
    }
}

fn typed_yes(text: &str) {
    if is_plain_yes(text) {
        assert!(!text.contains(|letter: char| letter == '?' || letter.is_ascii_digit()));
        for doubt in ["no", "not", "but", "don't", "không", "đừng", "dung", "chưa"] {
            assert!(!is_plain_yes(&format!("{doubt} {text}")) && !is_plain_yes(&format!("{text} {doubt}")));
        }
    }
}
