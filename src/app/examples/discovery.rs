//! A turn never waits long for an agent or server that is down.

use std::time::Duration;

use tokio::time::Instant;

use super::stage::{Stage, pass};

async fn offered(stage: &Stage) -> Vec<String> {
    stage.engine.setup().directory.catalog().await.offered().map(|tool| tool.name.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn the_first_turn_waits_two_seconds_at_most_for_the_first_round() {
    for (discovery_seconds, waited, tools) in [(1, 1, 3), (60, 2, 0)] {
        let (stage, began) = (Stage::new(), Instant::now());
        *stage.peers.discovery_time.lock() = Duration::from_secs(discovery_seconds);
        assert_eq!((offered(&stage).await.len(), began.elapsed().as_secs()), (tools, waited));
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_down_is_named_and_the_next_turn_finds_it_back() {
    let stage = Stage::new();
    *stage.peers.is_down.lock() = true;
    pass(100.0).await;
    assert_eq!(stage.engine.setup().directory.catalog().await.unreachable, ["SPA", "tables"]);
    pass(1.0).await;
    *stage.peers.is_down.lock() = false;
    assert_eq!(offered(&stage).await, ["spa", "look", "book"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_refresh_keeps_the_tools_on_offer() {
    let stage = Stage::new();
    pass(1.0).await;
    *stage.peers.is_down.lock() = true;
    assert!(stage.engine.setup().directory.probe().await.iter().all(|source| !source.reachable));
    assert_eq!(offered(&stage).await, ["spa", "look", "book"]);
}

#[tokio::test(start_paused = true)]
async fn a_healthy_server_is_listed_every_ten_minutes_and_a_dead_one_with_growing_pauses() {
    for (is_down, listings) in [(false, 2..=2), (true, 20..=30)] {
        let stage = Stage::new();
        *stage.peers.is_down.lock() = is_down;
        pass(610.0).await;
        assert!(listings.contains(&*stage.peers.listings.lock()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_outside_allow_is_not_offered() {
    let stage = Stage::with(|profile, _| {
        profile.servers[0].allow = Some(vec!["look".into()]);
        None
    });
    assert_eq!(offered(&stage).await, ["spa", "look"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_says_its_tools_changed_is_listed_again() {
    let stage = Stage::new();
    pass(1.0).await;
    *stage.peers.has_dropped_book.lock() = true;
    stage.peers.change.notify_one();
    pass(1.0).await;
    assert_eq!(offered(&stage).await, ["spa", "look"]);
}

#[tokio::test(start_paused = true)]
async fn what_one_user_has_at_a_server_is_offered_to_no_other() {
    let stage = Stage::with(|profile, _| {
        profile.servers[0].is_personal = true;
        None
    });
    for (user, tools) in [("alice", ["spa", "look_of_alice", "book_of_alice"]), ("bob", ["spa", "look", "book"])] {
        let catalog = stage.engine.setup().directory.catalog_for(&user.parse().unwrap()).await;
        assert_eq!(catalog.offered().map(|tool| tool.name.as_str()).collect::<Vec<_>>(), tools);
    }
}
