"""Elicitation: a server's question goes to the user whose call it is, and only they answer it."""

import pytest

from harness import call
from harness.views import statuses
from tool_servers.support.servers import EVERYTHING, PROGRAMS, section

CURIOUS = ["node", str(PROGRAMS / "curious.js")]


@pytest.fixture
def open_hotel(open_desk, hotel):
    def open_with_no_bookings(generation):
        desk = open_desk(section(hotel[generation]))
        desk.use("take_bookings")
        return desk

    return open_with_no_bookings


def question_after(model, user, tool, **arguments):
    """Approves a write, and gives the card that follows."""
    model.queue(call(tool, **arguments))
    [card] = user.say("Go on.")["approvals"]
    reply = user.decide(card)
    assert statuses(reply) == ["answered"]
    [question] = reply["approvals"]
    return question


def answer(user, card, **arguments):
    decisions = [{"id": card["id"], "approve": True, "arguments": arguments}]
    return user.http.post("/invocations", json={"decisions": decisions})


@pytest.mark.parametrize("generation", ["older", "newer"])
def test_two_users_each_get_their_own_question(open_hotel, model, generation):
    desk = open_hotel(generation)
    alice, bob = desk.user, desk.process.user("bob")
    hers, his = question_after(model, alice, "book", guest="An"), question_after(model, bob, "book", guest="Binh")
    assert [card["form"]["message"] for card in (hers, his)] == ["Which floor for An?", "Which floor for Binh?"]

    assert answer(bob, hers, floor=1).status_code == 404
    assert "at most 9" in bob.say("12")["approvals"][0]["note"]
    assert statuses(bob.say("2")) == ["done"]
    assert [statuses(answer(alice, hers, floor=3).json()) for _ in range(2)] == [["done"], ["done"]]

    assert desk.use("take_bookings") == "Binh on floor 2, An on floor 3"


@pytest.mark.parametrize("generation", ["older", "newer"])
def test_the_model_cannot_answer_and_the_user_can_decline(open_hotel, model, generation):
    desk = open_hotel(generation)
    question = question_after(model, desk.user, "book", guest="An")

    model.queue(call("book", guest="An", floor=5))
    assert not desk.user.say("Can you choose for me?")["receipts"]

    assert statuses(desk.user.decide(question, approve=False)) == ["failed"]
    assert desk.use("take_bookings") == "none"


def test_newer_questions_come_one_at_a_time_and_outlast_our_restart(open_hotel, model):
    desk = open_hotel("newer")
    first = question_after(model, desk.user, "book_stay", guest="An")
    [second] = answer(desk.user, first, floor=4, breakfast=True).json()["approvals"]
    assert second["form"]["message"] != first["form"]["message"]

    desk.process.restart().wait_ready()

    [receipt] = answer(desk.user, second, floor=4, breakfast=True).json()["receipts"]
    assert (receipt["status"], receipt["result"]) == ("done", "Booked An on floor 4. Breakfast is at 7.")
    assert desk.use("take_bookings") == "An on floor 4"


def test_an_older_question_is_lost_in_our_restart_and_its_call_is_not_repeated(open_hotel, model):
    desk = open_hotel("older")
    question_after(model, desk.user, "book", guest="An")

    desk.process.restart().wait_ready()

    assert statuses(desk.user.say("4")) == ["unknown"]
    assert desk.use("take_bookings") == "none"


def test_a_yes_that_a_later_card_asks_for_is_not_taken_as_the_answer(open_desk, everything, model):
    desk = open_desk(section(everything.url))
    question_after(model, desk.user, "trigger-elicitation-request")
    model.queue(call("toggle-subscriber-updates"))
    assert "Reply **yes** to go ahead" in desk.user.say("Can you switch the updates on first?")["response"]

    receipts = desk.user.say("yes")["receipts"]

    assert [receipt["action"]["tool"] for receipt in receipts] == ["toggle-subscriber-updates"]


def test_the_example_server_asks_for_a_form_and_for_a_visit_over_stdio(open_desk, model):
    desk = open_desk(section(EVERYTHING))

    question_after(model, desk.user, "trigger-elicitation-request")
    [receipt] = desk.user.say("name: Lê An, integer: 7")["receipts"]
    assert receipt["status"] == "done" and "Name: Lê An\n- Favorite Integer: 7" in receipt["result"]

    visit = question_after(model, desk.user, "trigger-url-elicitation", url="http://127.0.0.1/pay")
    assert visit["form"]["url"] == "http://127.0.0.1/pay"
    assert "completed the URL elicitation" in desk.user.decide(visit)["receipts"][0]["result"]


def test_a_call_that_is_refused_until_a_visit_is_sent_again_after_it(open_desk, everything, model):
    desk = open_desk(section(everything.url))
    visit = question_after(model, desk.user, "trigger-url-elicitation", url="http://127.0.0.1/pay", errorPath=True)

    [next_visit] = desk.user.decide(visit)["approvals"]

    assert statuses(desk.user.decide(next_visit)) == ["done"]


@pytest.mark.parametrize("tool", ["ask_twice", "ask_late"])
def test_over_stdio_a_stray_question_does_not_reach_the_next_user(open_desk, model, tool):
    """Alice's call is waiting for her first answer, or has timed out, when it asks during Bob's."""
    desk = open_desk(section(CURIOUS), MCP_TIMEOUT_SECONDS="1")
    desk.use(tool)

    model.queue(call("keep_busy"))

    assert "passport" not in desk.process.user("bob").say("Go on.")["response"]
