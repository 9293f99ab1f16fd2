//! `concierge up` with the offline planner.

use crate::support::{HEADLINE, Program};

fn assert_holds(answer: &str, parts: &[&str]) {
    for part in parts {
        assert!(answer.contains(part), "no {part:?} in:\n{answer}");
    }
}

#[tokio::test]
async fn one_request_gets_three_parts_in_either_language_and_in_other_words() {
    let system = Program::start(&["up"], &[]).ready().await;
    assert_holds(
        &system.say(HEADLINE).await,
        &["Da Nang", "| 2 |", "create_booking", "`19:00`", "party_size `2`", "tourism", "sample data"],
    );
    assert_holds(&system.say("Yes, book it.").await, &["bk-"]);

    let vietnamese = "Lên lịch trình 2 ngày ở Đà Nẵng cuối tuần sau cho 2 người, đặt bàn ở Quán Ngon 123 vào Chủ nhật lúc 7 giờ tối, \
        và cho mình biết cổ phiếu du lịch tuần này thế nào.";
    assert_holds(&system.say(vietnamese).await, &["Đà Nẵng", "create_booking", "`19:00`", "ngành du lịch", "đồng ý"]);

    let reworded = "How are banking shares doing this week? I'd like a three-day itinerary for Hue. \
        Also reserve dinner for five tomorrow at 6:30 pm under the name Lan.";
    assert_holds(&system.say(reworded).await, &["Hue", "| 3 |", "`18:30`", "party_size `5`", "`Lan`", "banking"]);
}

#[tokio::test]
async fn with_the_restaurant_unreachable_the_other_parts_arrive_and_the_gap_is_named() {
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let system = Program::start(&["up"], &[("A2A_AGENT_RESTAURANT_URL", &format!("http://{closed_port}"))]);
    crate::support::eventually("the others", async || {
        let checks = system.get("/ready").await["checks"].take();
        checks["mcp"]["ok"] == true && checks["agents"]["available"][0] == "travel-buddy"
    })
    .await;
    let answer = system.say(HEADLINE).await;
    assert_holds(&answer, &["| 2 |", "tourism", "could not do it: “book a table", "Unreachable now: RESTAURANT"]);
}

#[tokio::test]
async fn the_planner_asks_for_what_is_missing_and_admits_what_is_beyond_it() {
    let system = Program::start(&["up"], &[]).ready().await;
    assert_holds(&system.say("Book a table for 3").await, &["the date and time"]);
    assert_holds(&system.say("Tomorrow at 8pm").await, &["`20:00`", "party_size `3`"]);
    assert_holds(&system.say("Write a sonnet").await, &["could not do it"]);
    assert_holds(&system.say("Hello").await, &["offline planner"]);
}
