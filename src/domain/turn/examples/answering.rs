//! What people say to a card, other than a plain yes or no.

use serde_json::json;

use super::scene::Scene;
use crate::domain::{approval::ReceiptStatus::*, language::Language, request::Input};

fn keeping() -> Scene {
    let mut scene = Scene::with(|conduct| conduct.keep_approvals = true);
    scene.card_is_raised();
    scene
}

#[test]
fn a_side_question_leaves_the_card_open_and_it_is_put_again() {
    let mut scene = keeping();
    let card = scene.report().approvals;
    let report = scene.user_says("What time is breakfast?").model_says("At seven.").report();
    assert_eq!((report.approvals, report.receipts), (card, vec![]));
    assert!(report.notice.ends_with("Reply **yes** to go ahead, or **no** to decline."), "{}", report.notice);
    assert_eq!(scene.user_says("Yes 👍").sent_parties(), [2]);
}

#[test]
fn the_request_overrules_the_agent_file() {
    for keeps in [true, false] {
        let mut scene = Scene::with(|conduct| conduct.keep_approvals = !keeps);
        scene
            .card_is_raised()
            .arrives(Input::Message("Hmm".into()), |ticket| ticket.request.keep_approvals = Some(keeps));
        assert_eq!(scene.model_says("Take your time.").report().approvals.len(), usize::from(keeps));
    }
}

#[test]
fn a_no_declines_and_a_changed_request_replaces_the_card() {
    assert_eq!(keeping().user_says("No thanks").model_says("Fine.").statuses(), [Declined]);
    let mut scene = keeping();
    scene.user_says("Actually, make it 6").model_calls("book", json!({ "party": 6 })).model_says("Here.");
    assert_eq!((scene.statuses(), scene.report().approvals.len()), (vec![Declined], 1));
    assert_eq!(scene.user_says("yes").sent_parties(), [6]);
}

#[test]
fn a_card_that_is_proposed_again_or_for_another_tool_replaces_nothing() {
    let calls = [("book", json!({ "party": 2 })), ("book", json!({ "party": 3 })), ("cancel", json!({}))];
    let report = keeping().user_says("And one for 3").model_writes_and_calls("", &calls).model_says("Here.").report();
    assert_eq!((report.approvals.len(), report.receipts.len()), (3, 0));
}

#[test]
fn a_yes_beside_another_question_is_asked_about() {
    let mut scene = Scene::new();
    assert!(scene.model_books(2).model_says("Is anyone allergic to nuts?").report().notice.contains("**confirm**"));
    for _ in 0..2 {
        assert!(scene.user_says("yes").report().reply.starts_with("Was that yes for") && scene.sent.is_empty());
    }
    assert_eq!(scene.user_says("confirm").sent_parties(), [2]);
}

#[test]
fn an_edit_is_what_is_sent_and_what_the_model_is_shown() {
    let mut scene = Scene::new();
    scene.card_is_raised().user_edits(json!({ "party": "6", "guest": "bob" })).call_answers("B-17");
    assert_eq!(scene.sent[0].action().arguments(), json!({ "party": 6 }));
    assert!(scene.prompt().contains("Number(6)"));
    assert_eq!(scene.model_says("Booked.").report().receipts[0].action, scene.sent[0].action());
    assert_eq!(scene.ledger[0].proposed.as_ref().unwrap().arguments(), json!({ "party": 2 }));
}

#[test]
fn an_edit_that_fails_the_schema_sends_nothing_and_holds_up_the_rest() {
    let mut scene = Scene::new();
    scene
        .user_says("Move it")
        .model_writes_and_calls("", &[("book", json!({})), ("cancel", json!({}))])
        .model_says("Here.");
    let cards = scene.user_edits(json!({ "party": "many" })).report().approvals;
    assert!(scene.sent.is_empty() && cards[0].note.as_ref().unwrap().contains("party is no integer"));
    assert_eq!((cards[0].action.arguments(), cards.len()), (json!({}), 2));
    assert_eq!(scene.user_decides(true).sent.len(), 1);
}

#[test]
fn the_language_is_the_requests_else_the_messages_else_the_browsers() {
    use Language::*;
    for (message, named, accepted, word) in [
        ("Réservez une table pour deux", Some(German), Some(Spanish), "**ja**"),
        ("Réservez une table pour deux", None, Some(Spanish), "**oui**"),
        ("19:00", None, Some(Spanish), "**sí**"),
    ] {
        let mut scene = Scene::new();
        scene.arrives(Input::Message(message.into()), |ticket| {
            (ticket.request.language, ticket.request.accept_language) = (named.or(ticket.request.language), accepted)
        });
        let notice = scene.model_calls("book", json!({})).model_says("…").report().notice;
        assert!(notice.contains(word), "{notice}");
        assert_eq!(scene.user_says(word.trim_matches('*')).sent.len(), 1);
    }
}
