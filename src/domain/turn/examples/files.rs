//! Files in a conversation.

use serde_json::json;

use super::scene::Scene;
use crate::domain::{
    approval::Action,
    file::{FileKind, FileRef},
    request::Input,
};

/// A scan has no text, so the turn need not open it.
fn ticket() -> FileRef {
    FileRef {
        id: "f1".into(),
        name: "ticket.pdf".into(),
        media_type: "application/pdf".into(),
        bytes: 9,
        kind: FileKind::Scan,
    }
}

fn with_ticket(text: &str) -> Input {
    Input::message(text, vec![ticket()], 100).unwrap()
}

#[test]
fn a_message_with_a_file_is_never_a_yes() {
    let mut scene = Scene::new();
    scene.card_is_raised().arrives(with_ticket("yes"), |_| {}).model_says("I cannot read that.");
    assert_eq!(scene.sent, []);
    assert!(scene.state().has_outside_text);
    assert!(scene.report().unread[0].contains("ticket.pdf"));
}

#[test]
fn a_card_names_the_files_that_it_would_send() {
    let mut scene = Scene::new();
    scene.arrives(with_ticket("Book a massage with this voucher"), |_| {});
    scene.model_calls("spa", json!({ "request": "Book it", "changes_something": true, "files": ["other"] }));
    assert!(scene.last_result().contains("files in this conversation"));
    scene
        .model_calls("spa", json!({ "request": "Book it", "changes_something": true, "files": ["f1"] }))
        .model_says("");
    assert_eq!(
        scene.report().approvals[0].action,
        Action::Request { request: "Book it".into(), files: vec![ticket()] }
    );
    assert!(scene.report().notice.contains("ticket.pdf"));
}
