//! What other agents send.

use crate::{
    adapters::a2a::{card, model::Version, progress::Progress, read},
    domain::{ids::Name, thread::Thread},
};

pub fn events(text: &str, version: Version) {
    let mut progress = Progress::new(Thread { context: "context".into(), task: None });
    for event in text.lines().filter_map(|line| read::event(&serde_json::from_str(line).ok()?)) {
        assert!(read::event(&version.event(&event)).is_some(), "what was read cannot be written back");
        progress.take(event);
    }
    let thread = progress.into_reply(true).thread.unwrap();
    let ids = [Some(&thread.context), thread.task.as_ref()];
    assert!(ids.into_iter().flatten().all(|id| (1..=512).contains(&id.len())), "an agent's ids are opaque, but stored");
}

pub fn agent_card(text: &str) {
    if let Ok(Ok(remote)) = serde_json::from_str(text).map(|value| card::read(&value)) {
        remote.card.name.parse::<Name>().unwrap();
        assert!(
            remote.card.description.chars().count() <= 1_000 && !remote.card.description.contains(char::is_control)
        );
    }
}
