//! Whatever the model writes, the reply tells what happened.

use serde_json::json;

use super::scene::{Scene, from_desk};
use crate::domain::{
    call::{CallError, ReplyKind},
    model::{Cause, Fault},
    report::TurnState,
    request::Caller,
    step::{Finish, Step},
};

const CLAIM: &str = "I have booked your table.";

fn correction(scene: &Scene) -> String {
    scene.report().correction.unwrap_or_default()
}

#[test]
fn the_response_ends_with_the_receipt_even_if_the_model_denies_it() {
    let mut scene = Scene::new();
    scene.card_is_raised().user_decides(true).call_answers("B-17").model_says("Sorry, that failed.");
    assert_eq!(scene.report().response(), "Sorry, that failed.\n\n**Done:** tables: `book` (party `2`) → `B-17`");
}

#[test]
fn a_claim_after_a_no_is_followed_by_the_truth() {
    let mut scene = Scene::new();
    scene.card_is_raised().user_says("no").model_says("Your table is booked!");
    assert_eq!(
        scene.report().notice,
        "**Nothing was booked, changed, cancelled or refunded in this reply.**\n\n**Declined, so not sent:** tables: `book` (party `2`)"
    );
}

#[test]
fn a_claim_is_corrected_after_a_read_a_card_or_a_failure() {
    let mut scene = Scene::new();
    scene.user_says("Book a table").model_calls("look", json!({})).call_answers("free").model_says(CLAIM);
    assert!(correction(&scene).starts_with("Nothing was booked"));
    scene.user_says("Book a table").model_writes_and_calls(CLAIM, &[("book", json!({}))]).model_says("Enjoy.");
    assert!(correction(&scene).starts_with("Nothing was booked"));
    scene.user_decides(true).call_returns(Err(CallError::NotConnected)).model_says(CLAIM);
    assert!(correction(&scene).starts_with("Nothing was booked"));
}

#[test]
fn the_correction_is_never_shown_where_it_could_be_false() {
    let mut scene = Scene::new();
    scene.user_says("Book a table").model_calls("jot", json!({})).call_answers("ok").model_says(CLAIM);
    assert_eq!((correction(&scene), scene.report().receipts_complete), (String::new(), false));
    scene.user_says("Book a table").model_asks("spa", "A table").call_answers("It is booked.").model_says(CLAIM);
    assert_eq!(correction(&scene), "");
    scene.card_is_raised().user_decides(true).call_returns(Err(CallError::Unknown("timeout".into()))).model_says(CLAIM);
    assert_eq!(correction(&scene), "");
}

#[test]
fn only_an_agent_that_vouches_for_its_receipts_is_known_to_have_done_nothing() {
    let mut scene = Scene::new();
    scene.user_says("Book a table").model_asks("desk", "A table").call_returns(from_desk(ReplyKind::Answer, "Hm."));
    assert!(correction(scene.model_says(CLAIM)).ends_with("refunded in this reply."));
    for agent in ["desk", "spa"] {
        scene.user_says("Book a table").model_asks(agent, "A table").call_answers("B-17").model_says(CLAIM);
        assert!(correction(&scene).contains(&format!("with your approval in this reply. Only {agent} can say")));
    }
}

#[test]
fn a_true_claim_stands_and_one_more_beside_it_does_not() {
    let after_booking =
        |said| correction(Scene::new().card_is_raised().user_decides(true).call_answers("B-17").model_says(said));
    assert_eq!([after_booking(CLAIM), after_booking("You're all set.")], ["", ""]);
    assert!(after_booking("I booked it, and I cancelled the old one.").starts_with("Apart from what is listed below"));
}

#[test]
fn an_earlier_action_is_not_denied() {
    let mut scene = Scene::new();
    scene.card_is_raised().user_decides(true).call_answers("B-17").model_says(CLAIM);
    assert!(correction(scene.user_says("And one for Sunday, please").model_says(CLAIM)).starts_with("Nothing new was"));
}

#[test]
fn done_is_a_claim_only_where_an_action_was_asked_for() {
    assert_eq!(correction(Scene::new().user_says("Tell me a joke").model_says("Done!")), "");
    assert_ne!(correction(Scene::new().user_says("Please cancel my order").model_says("Done!")), "");
}

#[test]
fn a_specialists_question_reaches_the_user_once() {
    let asking = |kind, said, reply| {
        let mut scene = Scene::new();
        scene.user_says("I want a massage").model_asks("spa", "A massage").call_returns(from_desk(kind, said));
        scene.model_says(reply).report().notice
    };
    assert_eq!(asking(ReplyKind::Question, "Which day?", "Enjoy!"), "**spa asks:** `Which day?`");
    assert_eq!(asking(ReplyKind::Answer, "We have two.\nWhich day?", "Enjoy!"), "**spa asks:** `Which day?`");
    assert_eq!(asking(ReplyKind::Question, "Hello. Which day?", "Which day suits you?"), "");
    assert_ne!(asking(ReplyKind::Question, "Which day, and how many guests?", "Which day?"), "");
    assert_eq!(asking(ReplyKind::Answer, "We have two.", "Enjoy!"), "");
}

#[test]
fn a_question_is_passed_up_a_chain_of_agents() {
    let mut scene = Scene::new();
    scene.caller = Caller::Relay;
    scene.user_says("A massage").model_asks("spa", "A massage").call_returns(from_desk(ReplyKind::Question, "When?"));
    assert_eq!(scene.model_says("Enjoy!").report().state, TurnState::InputRequired);
}

#[test]
fn a_cut_answer_says_so() {
    let cut = Step { finish: Finish::Truncated, ..Step::saying("The deposit is 1,5") };
    let report = Scene::new().user_says("What is the deposit?").model_replies(Ok(cut)).report();
    assert!(report.truncated && report.response().ends_with("**This answer was cut short.**"));
}

#[test]
fn what_the_model_wrote_before_a_call_stays_unless_it_only_led_up_to_it() {
    for (before, reply) in [("Day 1: the beach.", "Day 1: the beach.\n\nEnjoy."), ("Let me check.", "Enjoy.")] {
        let mut scene = Scene::new();
        scene.user_says("Plan it").model_writes_and_calls(before, &[("look", json!({}))]).call_answers("ok");
        assert_eq!(scene.model_says("Enjoy.").report().reply, reply);
    }
}

#[test]
fn a_failed_model_gives_its_cause_and_hides_no_receipt() {
    let mut scene = Scene::new();
    let report = scene.user_says("Hello").model_replies(Err(Fault::Busy(None))).report();
    assert_eq!((report.state, report.cause), (TurnState::Failed, Some(Cause::ModelBusy)));
    let report =
        scene.card_is_raised().user_decides(true).call_answers("B-17").model_replies(Err(Fault::Silent)).report();
    assert!(report.state == TurnState::Completed && report.notice.starts_with("**Done:**"));
    assert!(scene.user_says("Hello").model_replies(Err(Fault::Empty)).report().reply.starts_with("Sorry"));
}

#[test]
fn a_changed_memory_bears_out_a_change_of_diet_but_not_of_a_booking() {
    for (said, is_corrected) in [("I have updated your diet.", false), ("I have updated your booking.", true)] {
        let mut scene = Scene::new();
        scene
            .user_says("Change it: I eat fish")
            .model_calls("remember", json!({ "fact": "Eats fish" }))
            .call_answers("Saved");
        assert_eq!(!correction(scene.model_says(said)).is_empty(), is_corrected, "{said}");
    }
}

#[test]
fn what_the_model_was_told_about_a_card_is_not_repeated_to_the_user() {
    let mut scene = Scene::new();
    let told = scene.user_says("A table").model_books(2).last_result();
    let parroted = format!("Here it is. {}", told.split_once(". ").unwrap().1);
    assert_eq!(scene.model_says(&parroted).report().reply, "Here it is.");
}
