//! More than fits in a prompt: a long result, and a thousand tools.

use serde_json::json;

use super::scene::{Scene, tool};
use crate::domain::catalog::{Offer, ToolSpec};

fn offered(scene: &Scene) -> Vec<String> {
    scene.request().tools.iter().map(|tool| tool.name.clone()).collect()
}

#[test]
fn a_long_result_can_be_searched_and_read_on_in_later_turns_too() {
    let mut scene = Scene::with(|conduct| conduct.result_chars = 1_000);
    assert!(!offered(scene.user_says("May I bring a dog?")).contains(&"read_result".into()));
    scene.model_calls("look", json!({})).call_answers(&format!("{}Pets stay free.", "Towels are white. ".repeat(500)));
    assert!(!scene.last_result().contains("Pets") && offered(&scene).contains(&"read_result".into()));
    assert!(scene.model_calls("read_result", json!({ "query": "pet" })).last_result().contains("Pets stay free."));
    scene.model_says("Yes.").user_says("And the end?").model_calls("read_result", json!({ "offset": 8_990 }));
    assert_eq!(scene.last_result(), "re white. Pets stay free.");
    assert!(scene.model_calls("read_result", json!({ "id": "r000000" })).last_result().starts_with("TOOL_ERROR"));
}

#[test]
fn of_a_thousand_tools_the_model_gets_the_relevant_ones_and_finds_the_rest() {
    let mut scene = Scene::with(|conduct| conduct.context_tokens = 1_000_000);
    let filler = |number| tool(&format!("report_{number}"), &"Makes a report. ".repeat(30), false, true).into();
    scene.catalog.add((0..1_000).map(filler).chain([tool("getTideTable", "", false, true).into()]));
    let tokens = |scene: &Scene| scene.request().tools.iter().map(|tool| tool.tokens()).sum::<usize>();
    let first = offered(scene.user_says("Make report 731"));
    assert!(
        ["report_731", "spa", "search_tools"].iter().all(|name| first.contains(&(*name).into()))
            && tokens(&scene) <= 6_000
    );
    assert!(!first.contains(&"getTideTable".into()));
    assert!(scene.model_calls("search_tools", json!({ "query": "tides" })).last_result().contains("getTideTable"));
    assert!(offered(&scene).contains(&"getTideTable".into()) && tokens(&scene) <= 6_000);
}

#[test]
fn a_tool_for_links_is_offered_once_a_result_names_it() {
    let mut scene = Scene::new();
    scene.catalog.add([ToolSpec { offer: Offer::WhenNamed, ..tool("reader", "", false, true) }.into()]);
    assert!(!offered(scene.user_says("Look")).contains(&"reader".into()));
    assert!(
        offered(scene.model_calls("look", json!({})).call_answers("(reader reads such a link.)"))
            .contains(&"reader".into())
    );
}
