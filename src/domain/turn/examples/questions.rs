//! A tool asks the user something, or wants them to sign in.

use serde_json::{Value, json};

use super::scene::{Scene, card_from_desk, from_desk, remote_card};
use crate::domain::{
    approval::{Approval, Decision, ReceiptStatus::*},
    call::{CallResult, Job, Reply, ReplyKind},
    form::{Form, Pause},
    ledger::Stage,
    request::{Caller, Input},
};

const LINK: &str = "https://sso.example/authorize?state=s3cret";

fn floor_form() -> Form {
    let schema = json!({ "properties": { "floor": { "type": "integer" } }, "required": ["floor"] });
    Form { message: "Which floor?".into(), schema, ..Form::default() }
}

fn asks() -> CallResult {
    Ok(Reply { pause: Some(Pause::Question { form: floor_form(), resume: "r1".into() }), ..Reply::default() })
}

fn wants_sign_in() -> CallResult {
    Ok(Reply { pause: Some(Pause::SignIn { link: LINK.into() }), ..Reply::default() })
}

/// The approved `book` has asked for the floor.
fn asked() -> Scene {
    let mut scene = Scene::new();
    scene.card_is_raised().user_decides(true).call_returns(asks());
    scene
}

/// What the running call was sent with.
fn sent_with(scene: &Scene) -> (Option<String>, Option<Value>) {
    let call = scene.state().open.unwrap().calls.into_iter().find(|call| call.is_running()).unwrap();
    (call.hold.resume, call.hold.answer)
}

#[test]
fn the_users_answer_finishes_the_same_action() {
    let mut scene = asked();
    assert_eq!(scene.statuses(), [Answered]);
    assert!(scene.report().notice.contains("Which floor?"));
    assert_eq!(sent_with(scene.user_says("3")), (Some("r1".into()), Some(json!({ "floor": 3 }))));
    assert_eq!(scene.call_answers("B-17").model_says("Booked.").statuses(), [Done]);
    assert_eq!(scene.ledger.iter().map(|line| line.stage.clone()).collect::<Vec<_>>(), [Stage::Ended(Done)]);
}

#[test]
fn neither_a_model_nor_a_second_click_answers() {
    let mut scene = Scene::new();
    let card = scene.card_is_raised().report().approvals[0].id.clone();
    scene
        .user_decides(true)
        .call_returns(asks())
        .user_says("Can you pick one?")
        .model_calls("book", json!({ "party": 2, "floor": 3 }));
    assert!(scene.last_result().contains("waiting for the user"));
    scene.model_says("Which floor?").arrives(Input::Decisions(vec![Decision::new(card, true)]), |_| {});
    scene.caller = Caller::Relay;
    scene.user_says("3").model_says("Noted.");
    assert_eq!((scene.sent.len(), scene.report().approvals.len()), (1, 1));
}

#[test]
fn an_answer_that_does_not_fit_or_a_side_question_leaves_it_open() {
    let mut scene = asked();
    let report = scene.user_says("the top one").model_says("A number, please.").report();
    assert!(report.notice.contains("floor must be a whole number"));
    scene.user_says("Is there a lift?").model_says("Yes.");
    assert_eq!((scene.sent.len(), scene.report().approvals.len()), (1, 1));
}

#[test]
fn a_no_reaches_the_tool_and_its_reply_is_not_called_done() {
    let mut scene = asked();
    assert_eq!(sent_with(scene.user_says("no")), (Some("r1".into()), None));
    assert_eq!(scene.call_answers("Nothing was booked.").model_says("All right.").statuses(), [Answered]);
}

#[test]
fn silence_leaves_a_write_unknown_and_a_read_expired() {
    assert_eq!(asked().minutes_pass(20).user_says("3").model_says("Too late.").statuses(), [Unknown]);
    let mut scene = Scene::new();
    scene.user_says("Look").model_calls("look", json!({})).call_returns(asks()).model_says("One moment.");
    assert_eq!(scene.minutes_pass(20).user_says("3").model_says("Too late.").statuses(), [Expired]);
}

#[test]
fn an_answer_is_not_sent_again_after_a_crash() {
    let mut scene = asked();
    scene.user_says("3").restart(None).model_says("I cannot tell.");
    assert_eq!((scene.sent.len(), scene.statuses()), (2, vec![Unknown]));
}

#[test]
fn a_question_stops_the_actions_after_it() {
    let mut scene = Scene::new();
    scene
        .user_says("Move it")
        .model_writes_and_calls("", &[("book", json!({})), ("cancel", json!({}))])
        .model_says("Here.");
    scene.user_decides(true).call_returns(asks());
    assert_eq!((scene.sent.len(), scene.statuses()), (1, vec![Answered, Failed]));
}

#[test]
fn only_the_user_sees_a_sign_in_link_and_then_goes_on_or_asks_again() {
    for goes_on in [true, false] {
        let mut scene = Scene::with(|conduct| conduct.keep_approvals = true);
        scene.user_says("Look").model_calls("look", json!({})).call_returns(wants_sign_in());
        assert!(!scene.prompt().contains("s3cret"));
        assert!(scene.model_says("Please sign in.").report().notice.contains(LINK));
        if goes_on {
            scene.user_says("yes")
        } else {
            scene.user_says("Look again").model_calls("look", json!({}))
        };
        assert_eq!(sent_with(&scene).0, None);
        assert!(!scene.call_answers("Seen").prompt().contains("s3cret"));
        assert_eq!((scene.model_says("Here.").report().approvals, scene.sent.len()), (vec![], 2));
    }
}

#[test]
fn another_agents_question_gets_the_answer_or_the_no_as_a_decision() {
    for (message, approve, arguments) in [("3", true, Some(json!({ "floor": 3 }))), ("no", false, None)] {
        let mut scene = Scene::new();
        let question = Reply {
            approvals: vec![Approval { form: Some(floor_form()), ..remote_card() }],
            ..card_from_desk().unwrap()
        };
        scene
            .user_says("Book")
            .model_asks("desk", "Book")
            .call_returns(Ok(question))
            .model_says("One moment.")
            .user_says(message);
        assert!(
            matches!(&scene.sent[1], Job::Decide { approve: given, arguments: sent, .. } if (*given, sent) == (approve, &arguments))
        );
        let receipts = vec![remote_card().receipt(Answered, "Noted")];
        scene.call_returns(from_desk(ReplyKind::Answer, "Noted").map(|reply| Reply { receipts, ..reply }));
        assert_eq!(scene.model_says("Noted.").statuses(), [Answered]);
    }
}
