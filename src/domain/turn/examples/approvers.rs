//! An action that waits for a role.

use serde_json::json;

use super::scene::{Scene, thread};
use crate::domain::{
    approval::ReceiptStatus::*,
    ledger::{Holder, LedgerRecord, Line, Stage},
    request::{Caller, Input},
    rules::{
        Case, Rule,
        Then::{Ask, Deny},
    },
    staff::{MayNotDecide, OPERATOR, Staff},
    turn::Stop,
};

fn needs(role: &str, from: i64) -> Rule {
    Rule::on_party("book", from..99, Ask, false).decided_by(role)
}

fn waiting() -> Scene {
    let mut scene = Scene::ruled_by([needs("manager", 9), needs("owner", 20)]);
    scene.model_books(10).model_says("Here.").user_says("yes");
    scene
}

#[test]
fn the_users_yes_only_passes_it_to_the_approver() {
    let mut scene = waiting();
    assert!(scene.report().notice.starts_with("**Waiting for manager to decide. Not sent yet:**"));
    assert_eq!(scene.user_decides(true).waits_for(), ["manager"]);
    assert!(scene.sent.is_empty());
}

#[test]
fn it_waits_whatever_the_user_says_until_its_time_is_up() {
    let mut scene = waiting();
    for message in ["yes", "no", "What time is breakfast?", "cancel"] {
        assert_eq!(scene.minutes_pass(24 * 60).user_says(message).model_says("Well.").waits_for(), ["manager"]);
    }
    assert_eq!(scene.model_books(10).model_says("It waits.").waits_for(), ["manager"]);
    assert_eq!(scene.minutes_pass(3 * 24 * 60).approver_decides("manager", true, |_| {}).statuses(), [Expired]);
    assert!(scene.sent.is_empty());
}

#[test]
fn a_stopped_turn_does_not_end_it() {
    let mut scene = Scene::ruled_by([needs("manager", 9)]);
    scene
        .user_says("Book")
        .model_writes_and_calls("", &[("book", json!({ "party": 2 })), ("book", json!({ "party": 9 }))]);
    scene.model_says("Here.").user_decides(true).stop(Stop::Cancelled, "").call_answers("B-17");
    assert_eq!(scene.waits_for(), ["manager"]);
}

#[test]
fn the_user_can_withdraw_it_and_a_model_cannot() {
    assert_eq!(waiting().user_says("Withdraw").statuses(), [Declined]);
    assert_eq!(waiting().user_decides(false).statuses(), [Declined]);
    let mut scene = waiting();
    scene.arrives(Input::Message("withdraw".into()), |ticket| ticket.request.caller = Caller::Relay);
    assert_eq!(scene.model_says("Hm.").waits_for(), ["manager"]);
}

#[test]
fn the_outcome_and_the_reason_reach_the_user_with_no_model() {
    let mut scene = waiting();
    let notice = scene.approver_decides("manager", true, |_| {}).call_answers("B-17").report().notice;
    assert_eq!(notice, "**Done:** tables: `book` (party `10`) → `B-17` Approved by manager. Reason: `A regular`");
    let deciders: Vec<_> = scene.ledger[0].decisions.iter().map(|one| (&*one.by, one.role.as_deref())).collect();
    assert_eq!(deciders, [("alice", None), ("mia", Some("manager"))]);
    // A client that shows only its own replies has not seen that turn.
    assert_eq!(scene.user_says("Any news?").model_says("It is booked.").report().notice, notice);
    assert_eq!(scene.user_says("Thanks").model_says("Welcome.").statuses(), []);
}

#[test]
fn a_refusal_is_told_to_the_user_and_to_the_model() {
    let mut scene = waiting();
    let notice = scene.approver_decides("manager", false, |_| {}).report().notice;
    assert!(notice.starts_with("**Refused by manager, so not sent:**") && notice.ends_with("`A regular`"), "{notice}");
    assert!(scene.user_says("Any news?").prompt().contains("A regular") && scene.sent.is_empty());
}

#[test]
fn nobody_decides_their_own_or_for_another_role_or_before_the_user() {
    let mut scene = waiting();
    assert_eq!(scene.approver_decides("manager", true, |review| review.by = "alice".into()).waits_for(), ["manager"]);
    assert_eq!(scene.approver_decides("owner", true, |_| {}).waits_for(), ["manager"]);
    scene.user_says("withdraw").model_books(10).model_says("Here.");
    assert_eq!(scene.approver_decides("manager", true, |_| {}).waits_for(), ["user"]);
    assert!(scene.sent.is_empty());
}

#[test]
fn an_approvers_edit_passes_the_rules_and_voids_earlier_approvals() {
    let mut scene = waiting();
    let edit = |party| {
        move |review: &mut crate::domain::approval::Review| review.decision.arguments = Some(json!({ "party": party }))
    };
    assert_eq!(scene.approver_decides("manager", true, edit(25)).waits_for(), ["owner"]);
    assert_eq!(scene.approver_decides("owner", true, edit(22)).waits_for(), ["manager"]);
    assert_eq!(scene.approver_decides("manager", true, |_| {}).sent_parties(), [22]);
}

#[test]
fn what_stands_behind_it_is_put_back_to_the_user() {
    let mut scene = Scene::ruled_by([needs("manager", 9)]);
    scene.user_says("Move it").model_writes_and_calls("", &[("book", json!({ "party": 9 })), ("cancel", json!({}))]);
    assert_eq!(scene.model_says("Here.").user_says("yes").waits_for(), ["manager", "user"]);
    assert!(scene.sent.is_empty() && scene.report().notice.contains("An action before this one has to wait"));
}

#[test]
fn what_was_put_back_needs_more_than_an_ok_and_falls_with_a_refusal() {
    for second in [needs("manager", 9), Rule { tool: "cancel".into(), condition: None, ..needs("manager", 0) }] {
        let mut scene = Scene::ruled_by([needs("manager", 9), second]);
        scene
            .user_says("Move it")
            .model_writes_and_calls("", &[("book", json!({ "party": 9 })), ("cancel", json!({}))]);
        assert_eq!(scene.model_says("Here.").user_says("yes").user_says("ok thanks").waits_for(), ["manager", "user"]);
        assert!(scene.report().notice.contains("has to wait") && scene.report().notice.contains("**confirm**"));
        assert_eq!(scene.approver_decides("manager", false, |_| {}).statuses(), [Declined, Failed]);
        assert!(scene.sent.is_empty() && scene.report().approvals.is_empty());
    }
}

#[test]
fn staff_decide_only_what_waits_here_for_their_role_and_is_not_their_own() {
    let mut scene = waiting();
    let line = scene.ledger.remove(0);
    let waits =
        |role: Option<&str>, holder| Stage::Waiting { role: role.map(Into::into), expires_at: scene.now, holder };
    let holder = Holder { label: "desk".into(), approval: "far-1".into(), thread: thread() };
    let staff = |name: &str, role: &str| Staff { name: name.into(), roles: vec![role.into()] };
    for (who, stage, verdict) in [
        (staff("mia", "manager"), line.stage.clone(), Ok("manager")),
        (staff("mia", OPERATOR), line.stage.clone(), Ok("manager")),
        (staff("mia", "cook"), line.stage.clone(), Err(MayNotDecide::OtherRole)),
        (staff("alice", OPERATOR), line.stage.clone(), Err(MayNotDecide::Own)),
        (staff("mia", OPERATOR), waits(None, None), Err(MayNotDecide::WaitsForUser)),
        (staff("mia", OPERATOR), waits(Some("manager"), Some(holder)), Err(MayNotDecide::HeldElsewhere)),
        (staff("mia", OPERATOR), Stage::Ended(Done), Err(MayNotDecide::Settled("done"))),
    ] {
        let record =
            LedgerRecord { number: 1, user: "alice".parse().ok(), session: None, line: Line { stage, ..line.clone() } };
        assert_eq!(who.may_decide(&record), verdict);
    }
    assert_eq!(staff("mia", "owner").approver_roles(&scene.profile), ["owner"]);
    assert_eq!(staff("mia", OPERATOR).approver_roles(&scene.profile), ["manager", "owner"]);
}

#[test]
fn at_the_approvers_yes_the_rules_see_the_roles_that_the_user_last_had() {
    let mut only_members = Rule::on_party("book", 0..0, Deny, false);
    only_members.condition.as_mut().unwrap().test = Box::new(|case: &Case| Some(case.identity.roles.is_empty()));
    let mut scene = Scene::ruled_by([needs("manager", 9)]);
    scene.model_books(10).model_says("Here.");
    scene.arrives(Input::Message("yes".into()), |ticket| ticket.request.identity.roles = vec!["member".into()]);
    scene.profile.rules.push(only_members.into());
    assert_eq!(scene.approver_decides("manager", true, |_| {}).sent_parties(), [10]);
}
