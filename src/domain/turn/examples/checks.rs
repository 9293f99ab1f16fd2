//! A tool's server is asked before its card is shown.

use std::sync::Arc;

use serde_json::json;

use super::scene::Scene;
use crate::domain::{
    approval::ReceiptStatus::*,
    call::{CallError, Job, Reply, ReplyKind},
    catalog::Preview,
    language::Language,
    request::Input,
    turn::{Effect, Stop},
};

fn being_checked() -> Scene {
    let mut scene = Scene::new();
    let book = scene.catalog.tools.iter_mut().find(|tool| tool.name == "book").unwrap();
    Arc::make_mut(book).preview = Some(Preview { tool: "try_booking".into(), takes_language: true });
    scene.arrives(Input::Message("Une table".into()), |ticket| ticket.request.language = Some(Language::French));
    scene.model_calls("book", json!({ "party": 2 }));
    scene
}

#[test]
fn the_check_gets_the_arguments_and_the_language_and_is_asked_again_after_a_crash() {
    let mut scene = being_checked();
    let arguments = json!({ "party": 2, "language": "fr" });
    let check = Job::Tool { server: "tables".into(), tool: "try_booking".into(), arguments };
    assert!(matches!(&scene.effects[..], [Effect::Preview { job, .. }] if *job == check));
    assert!(matches!(&scene.restart(None).effects[..], [Effect::Preview { job, .. }] if *job == check));
}

#[test]
fn what_is_impossible_gets_no_card_and_the_refusal_counts_as_outside_text() {
    let mut scene = being_checked();
    scene.check_returns(Ok(Reply::new(ReplyKind::Failure, "Full. 21:00 is free.")));
    assert_eq!(scene.last_result(), "TOOL_ERROR: tool 'book' failed: Full. 21:00 is free.");
    scene.model_calls("remember", json!({ "fact": "Pays by gift card" })).model_says("It is full.");
    assert!(scene.report().approvals.is_empty() && scene.sent.is_empty());
}

#[test]
fn the_servers_words_go_on_the_card_and_a_check_that_fails_leaves_it_bare() {
    for (result, summary) in [
        (Ok(Reply::answer("A table\nfor two")), Some("A table for two")),
        (Ok(Reply::answer(r#"{"summary": "A table for two"}"#)), Some("A table for two")),
        (Ok(Reply::answer(r#"{"free": ["T1"]}"#)), None),
        (Err(CallError::NotConnected), None),
    ] {
        let report = being_checked().check_returns(result).model_says("Here.").report();
        assert_eq!(report.approvals[0].summary.as_deref(), summary);
        assert_eq!(report.notice.contains("`A table for two`"), summary.is_some());
    }
}

#[test]
fn an_edit_drops_the_words_for_what_it_replaces() {
    let mut scene = being_checked();
    scene.check_returns(Ok(Reply::answer("A table for two"))).model_says("Here.");
    let report = scene.user_edits(json!({ "party": 6 })).call_answers("B-17").model_says("Done.").report();
    assert_eq!((report.receipts[0].status, &report.receipts[0].summary), (Done, &None));
    assert_eq!(scene.ledger[0].summary, None);
}

#[test]
fn a_stop_does_not_wait_for_the_check() {
    assert!(being_checked().stop(Stop::Cancelled, "").report().approvals.is_empty());
}
