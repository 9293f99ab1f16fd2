//! What `guided = true` takes off the model's hands.

use serde_json::{Value, json};

use super::scene::{Scene, agent, card_from_desk, from_desk, tool};
use crate::domain::{
    approval::Action,
    call::{Job, Reply, ReplyKind},
    catalog::{AgentGate, Preview},
    request::{Caller, Input},
};

const TWO_PARTS: &str = "Plan a trip to Hue, and show me the stock prices";

fn guided() -> Scene {
    Scene::with(|rules| (rules.guided, rules.recalls) = (true, true))
}

/// The tools that the reply's schema offers for each part.
fn choices(scene: &Scene) -> Value {
    let parts = scene.request().reply_schema.as_ref().unwrap()["properties"].as_object().unwrap();
    let names = |part: &Value| {
        part["anyOf"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["properties"]["name"]["enum"][0].clone())
            .collect::<Value>()
    };
    parts.iter().map(|(words, part)| (words, names(part))).collect()
}

fn card(scene: &mut Scene, message: &str, arguments: Value) -> Value {
    let Action::Tool { arguments, .. } =
        scene.user_says(message).model_calls("book", arguments).model_says("Here.").report().approvals.remove(0).action
    else {
        panic!("the card is not a tool's")
    };
    arguments
}

#[test]
fn each_part_gets_a_call_and_each_answer_reaches_the_user() {
    let mut scene = guided();
    let offered = json!({ "Plan a trip to Hue": ["desk", "none"], "show me the stock prices": ["look", "none"] });
    assert_eq!(choices(scene.user_says(TWO_PARTS)), offered);
    scene.model_says(
        r#"{"Plan a trip to Hue": {"name": "desk"}, "show me the stock prices": {"name": "look", "arguments": {}}}"#,
    );
    assert_eq!(scene.sent[0].action(), Action::request("Plan a trip to Hue"));
    scene.call_returns(from_desk(ReplyKind::Answer, "Day 1: the citadel.")).call_answers("XSEA 43");
    assert!(scene.request().tools.is_empty() && !scene.prompt().contains("citadel"));
    assert_eq!(scene.model_says("XSEA is at 43.").report().reply, "XSEA is at 43.\n\n### Desk\n\nDay 1: the citadel.");
}

#[test]
fn a_model_can_always_step_outside_the_choices() {
    let mut scene = guided();
    scene.user_says(TWO_PARTS).model_says(r#"{"Plan a trip to Hue": {"name": "none"}}"#);
    assert!(scene.request().reply_schema.is_none() && !scene.request().tools.is_empty());
    assert_eq!(guided().user_says(TWO_PARTS).model_says("I cannot.").report().reply, "I cannot.");
    assert!(
        !guided().user_says(TWO_PARTS).model_calls("look", json!({})).call_answers("ok").request().tools.is_empty()
    );
    assert!(guided().user_says("Good morning!").request().reply_schema.is_none());
    assert!(Scene::new().user_says(TWO_PARTS).request().reply_schema.is_none());
}

#[test]
fn a_specialists_own_words_and_cards_need_no_model() {
    let mut scene = guided();
    scene
        .user_says("Plan a trip")
        .model_asks("desk", "A trip")
        .call_returns(from_desk(ReplyKind::Question, "Where to?"));
    assert_eq!(scene.report().response(), "Where to?");
    assert_eq!(choices(scene.user_says("Hue")), json!({ "Hue": ["desk", "none"] }));
    let report = scene.model_asks("desk", "Hue").call_returns(card_from_desk()).report();
    assert_eq!((report.reply.as_str(), report.approvals.len()), ("", 1));

    let mut specialist = guided();
    specialist.caller = Caller::Relay;
    assert_eq!(specialist.user_says("A table").model_calls("book", json!({})).report().approvals.len(), 1);
}

#[test]
fn a_date_that_fell_back_on_the_clock_becomes_the_day_that_the_user_named() {
    for (message, given, expected) in [
        ("A table tomorrow", "2026-12-25", "2026-12-26"),
        ("A table on Sunday", "2023-10-15", "2026-12-27"),
        ("A table on Sunday", "2027-01-03", "2027-01-03"),
        ("A table this evening", "2026-12-25", "2026-12-25"),
    ] {
        assert_eq!(card(&mut guided(), message, json!({ "date": given }))["date"], expected, "{message}");
    }
    let invented =
        guided().user_says("A table for two").model_calls("book", json!({ "date": "2026-12-25" })).last_result();
    assert!(invented.contains("the user has named no day"));
}

#[test]
fn an_allergy_reaches_the_notes_once() {
    let mut scene = guided();
    scene.facts = vec!["Likes jazz.".into(), "Is allergic to peanuts.".into()];
    assert_eq!(card(&mut scene, "A table", json!({ "notes": "Window" }))["notes"], "Is allergic to peanuts. Window");
    assert_eq!(card(&mut scene, "A table", json!({ "notes": "Peanut allergy" }))["notes"], "Peanut allergy");
    assert_eq!(
        card(&mut scene, "A table", json!({ "notes": "Extra peanuts" }))["notes"],
        "Is allergic to peanuts. Extra peanuts"
    );
}

#[test]
fn an_agent_that_shares_the_message_gets_the_users_own_words() {
    let mut scene = Scene::new();
    scene.catalog.add([agent("inn", "", AgentGate::Never, false, true).into()]);
    scene.user_says("A room at 19:00, for Lan").model_asks("inn", "A room");
    let Job::Delegate { request, .. } = &scene.sent[0] else { panic!("nothing was delegated") };
    assert_eq!(request, "A room\n\nThe user also said: A room at 19:00, for Lan");
}

#[test]
fn a_day_is_counted_from_the_message_that_named_it() {
    let mut scene = guided();
    scene.user_says("A table tomorrow").model_says("For how many?").minutes_pass(24 * 60);
    assert_eq!(card(&mut scene, "Two of us", json!({ "date": "2023-10-15" }))["date"], "2026-12-26");
}

#[test]
fn a_read_about_last_week_keeps_its_date() {
    let mut scene = guided();
    scene.user_says("Prices on Monday?").model_calls("look", json!({ "date": "2026-12-21" }));
    assert!(matches!(&scene.sent[0], Job::Tool { arguments, .. } if arguments["date"] == "2026-12-21"));
}

#[test]
fn a_no_that_asks_for_more_reaches_the_model() {
    for (message, asks_model) in [("No, thanks", false), ("No, make it Sunday", true)] {
        let mut scene = guided();
        scene.user_says("Plan a trip").model_asks("desk", "A trip").call_returns(card_from_desk());
        scene.user_says(message).call_returns(from_desk(ReplyKind::Answer, ""));
        assert_eq!(!scene.effects.is_empty(), asks_model, "{message}");
    }
}

#[test]
fn pinned_facts_go_with_a_booking_request_to_an_agent_that_cannot_recall_them() {
    for (request, has_them) in [("Book a massage", true), ("When are you open?", false)] {
        let mut scene = guided();
        scene.facts = vec!["Is pregnant".into()];
        let sent = scene.user_says("Hm").model_asks("spa", request).sent[0].action().quoted();
        assert_eq!(sent.contains("About me: Is pregnant."), has_them, "{sent}");
    }
}

#[test]
fn an_allergy_is_not_forgotten_unasked() {
    for (message, sent) in [
        ("Hello", 0),
        ("Forget the eggs", 0),
        ("Please forget that", 1),
        ("I am no longer allergic to eggs or nuts", 1),
    ] {
        let mut scene = guided();
        assert_eq!(
            scene
                .user_says(message)
                .model_calls("forget", json!({ "fact": "Is allergic to nuts and eggs" }))
                .sent
                .len(),
            sent
        );
    }
}

#[test]
fn the_users_own_request_is_not_put_to_them_as_a_question() {
    let mut scene = guided();
    scene.user_says("A table for two").model_calls("ask_user", json!({ "question": "A table for two" }));
    assert!(scene.last_result().contains("the user's own request"));
}

#[test]
fn a_lone_number_changes_a_call_that_the_model_only_repeats() {
    for (message, party) in [("Sorry, we are 6", 6), ("Make that at 6", 4), ("Is parking 6?", 4), ("From 4 to 6", 4)] {
        let mut scene = guided();
        card(&mut scene, "A table for 4", json!({ "party": 4 }));
        assert_eq!(card(&mut scene, message, json!({ "party": 4 }))["party"], party, "{message}");
    }
}

#[test]
fn a_complete_order_that_is_handed_back_leaves_only_its_tool() {
    for (message, is_constrained) in
        [("Book a table tomorrow", true), ("Book a table", false), ("Show my table tomorrow", false)]
    {
        let mut scene = guided();
        (scene.profile.agents, scene.catalog) = Default::default();
        scene.catalog.add([tool("reserve", "Books a table.", true, false).into()]);
        scene.catalog.add([crate::domain::catalog::ToolSpec::ask_user().into()]);
        assert!(scene.user_says(message).request().reply_schema.is_none());
        assert_eq!(
            scene.model_calls("ask_user", json!({ "question": message })).request().reply_schema.is_some(),
            is_constrained,
            "{message}"
        );
    }
}

/// Another agent's request, whose details the model has tried in a read.
fn after_a_trial(message: &str, tried: Value, has_check: bool) -> Scene {
    let (mut scene, mut reserve) = (guided(), tool("reserve", "Books a table.", true, false));
    reserve.parameters["required"] = json!(["party", "date"]);
    reserve.preview = has_check.then(|| Preview { tool: "try_booking".into(), takes_language: false });
    (scene.profile.agents, scene.catalog) = Default::default();
    scene.catalog.add([reserve.into()]);
    scene.catalog.add([tool("free", "Shows what is free.", false, true).into()]);
    scene.arrives(Input::Message(message.into()), |ticket| ticket.request.caller = Caller::Relay);
    scene.model_calls("free", tried).call_answers("T1");
    scene
}

#[test]
fn an_order_whose_details_were_tried_in_a_read_goes_on_to_its_card() {
    let details = json!({ "party": 2, "date": "2099-01-02" });
    for (message, tried, has_check) in [
        ("Show what is free tomorrow", &details, true),
        ("Book a table tomorrow", &json!({ "date": "2099-01-02" }), true),
        ("Book a table tomorrow", &details, false),
    ] {
        assert_eq!(after_a_trial(message, tried.clone(), has_check).request().reply_schema, None, "{message} {tried}");
    }
    let mut scene = after_a_trial("Book a table tomorrow", details.clone(), true);
    scene.model_says(&json!({ "Book a table tomorrow": { "name": "reserve", "arguments": details } }).to_string());
    assert_eq!(scene.check_returns(Ok(Reply::answer("A table for two"))).report().approvals.len(), 1);
}

#[test]
fn a_pinned_diet_fills_a_choice_that_the_model_left_out() {
    for (fact, diet) in [("Is vegan", json!("vegan")), ("Is not vegan", json!(null))] {
        let (mut scene, mut dishes) = (guided(), tool("dishes", "Lists dishes.", false, true));
        dishes.parameters["properties"]["diet"] = json!({ "enum": ["vegan", "halal"] });
        scene.catalog.add([dishes.into()]);
        scene.facts = vec![fact.into()];
        assert_eq!(scene.user_says("Hm").model_calls("dishes", json!({})).sent[0].action().arguments()["diet"], diet);
    }
}
