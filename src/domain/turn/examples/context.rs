//! What the model is sent, and what is sent instead when it refuses.

use serde_json::json;

use super::scene::{Scene, tool};
use crate::domain::{
    model::{Fault, Purpose},
    report::TurnState,
    step::{Finish, Step},
};

/// Each turn is about 250 tokens.
fn chat(scene: &mut Scene, turns: usize) {
    for number in 0..turns {
        scene.user_says(&format!("note-{number} {}", "x".repeat(900)));
        if is_summarising(scene) {
            scene.model_replies(Err(Fault::Refused));
        }
        scene.model_says("Noted.");
    }
}

fn is_summarising(scene: &Scene) -> bool {
    matches!(scene.request().purpose, Purpose::Summarise)
}

#[test]
fn each_request_begins_with_the_one_before() {
    let mut scene = Scene::with(|rules| rules.recalls = true);
    scene.facts = vec!["Likes tea".into()];
    let before = scene.user_says("Please book a table").model_calls("book", json!({})).request().clone();
    let after = scene.model_says("Here it is.").minutes_pass(5).user_says("no").request();
    let (first, newest) = (&after.rounds[0], &after.rounds[1].notes);
    assert!(after.system == before.system && first.steps.starts_with(&before.rounds[0].steps));
    assert_eq!((&first.message, &first.notes), (&before.rounds[0].message, &before.rounds[0].notes));
    assert!(newest.contains("10:05") && newest.contains("Likes tea"));
    assert!(newest.contains("The user did not approve, so it was never sent"));
}

#[test]
fn a_forgotten_fact_leaves_the_earlier_messages_too() {
    let mut scene = Scene::with(|rules| rules.recalls = true);
    scene.facts = vec!["Likes tea".into()];
    scene.user_says("Hello").model_says("Hi.").facts.clear();
    assert!(!scene.user_says("Again").prompt().contains("tea"));
}

#[test]
fn days_and_hours_are_worked_out_for_the_model() {
    let mut scene = Scene::new();
    let notes = &scene.user_says("A table tomorrow at 7 pm").request().rounds[0].notes;
    assert_eq!(notes, "[Sent 2026-12-25T10:00+00:00 (Friday) in UTC]\n[tomorrow means 2026-12-26]\n[7 pm means 19:00]");
}

#[test]
fn recall_is_offered_only_while_there_may_be_more() {
    let offers_recall = |recalls| {
        let mut scene = Scene::with(|rules| rules.recalls = recalls);
        scene.user_says("Hello").request().tools.iter().any(|tool| tool.name == "recall")
    };
    assert!(offers_recall(false) && !offers_recall(true));
}

#[test]
fn a_refusal_is_answered_with_less_and_the_next_turn_starts_there() {
    let mut scene = Scene::new();
    chat(&mut scene, 12);
    let mut size = scene.user_says("Hello").request().tokens();
    for fault in [Fault::Overflow, Fault::Refused] {
        let smaller = scene.model_replies(Err(fault)).request().tokens();
        assert!(smaller <= std::mem::replace(&mut size, smaller) * 3 / 4);
    }
    scene.model_says("Hi.").user_says("Again");
    while is_summarising(&scene) {
        assert!(scene.request().tokens() < 1_500);
        scene.model_says("A summary.");
    }
    assert!(scene.request().tokens() < 1_500 && scene.prompt().contains("A summary."));
}

#[test]
fn a_blocked_message_costs_only_its_own_turn() {
    let mut scene = Scene::new();
    scene.user_says("My dog is Biscuit").model_says("Nice.").user_says("Something blocked");
    while !scene.effects.is_empty() {
        scene.model_replies(Err(Fault::Refused));
    }
    assert_eq!(scene.report().state, TurnState::Failed);
    scene.user_says("Hello").model_replies(Err(Fault::Refused));
    assert!(scene.prompt().contains("Biscuit") && !scene.prompt().contains("blocked"));
    assert!(!scene.model_says("Hi.").user_says("Again").prompt().contains("blocked"));
}

#[test]
fn a_cut_or_failed_summary_loses_nothing_and_a_backlog_goes_in_pieces() {
    let mut scene = Scene::with(|rules| rules.context_tokens = 3_000);
    chat(&mut scene, 40);
    scene.user_says("Hello").model_replies(Ok(Step { finish: Finish::Truncated, ..Step::saying("The guest") }));
    assert!(!is_summarising(&scene) && scene.prompt().contains("note-0 ") && !scene.prompt().contains("The guest"));
    scene.model_says("Hi.").user_says("Again");
    for _ in 0..3 {
        assert!(is_summarising(&scene) && scene.request().tokens() < 3_000);
        scene.model_says("A summary.");
    }
    assert!(!is_summarising(&scene) && !scene.prompt().contains("note-0 "));
}

#[test]
fn long_results_and_many_tools_are_cut_to_the_budget() {
    let mut scene = Scene::new();
    let calls: Vec<_> = (0..12).map(|party| ("look", json!({ "party": party }))).collect();
    scene.user_says("Look them up").model_writes_and_calls("", &calls);
    (0..12).for_each(|_| _ = scene.call_answers(&"x".repeat(8_000)));
    assert!((12_000..=16_000).contains(&scene.request().tokens()));

    let mut scene = Scene::new();
    (0..400).for_each(|number| {
        _ = scene.catalog.add([tool(&format!("t{number}"), &"Does a job. ".repeat(20), false, true).into()])
    });
    scene.catalog.add([tool("weather", "Tells the weather.", false, true).into()]);
    let request = scene.user_says("How is the weather?").request();
    let is_offered = |name: &str| request.tools.iter().any(|tool| tool.name == name);
    assert!(request.tools.len() < 200 && is_offered("weather") && is_offered("ask_user"));
}

#[test]
fn a_passing_server_error_does_not_shrink_later_turns() {
    let mut scene = Scene::new();
    chat(&mut scene, 12);
    scene.user_says("Hello").model_replies(Err(Fault::ServerError)).model_says("Hi.");
    assert!(scene.user_says("Again").prompt().contains("note-0 "));
}
