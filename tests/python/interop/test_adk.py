"""Google ADK's stock classes, as our agent and as our caller."""

import uuid

import httpx
import pytest

from harness import USER_HEADER, call
from interop.support.callers import SdkCaller
from interop.support.desk import remote


def booking(city):
    return {"tool": "book", "arguments": {"city": city}}


@pytest.fixture(params=["0", "1"], ids=["polled", "streamed"])
def desk(request, peers, puppeteer, open_desk):
    """Our agent, with the ADK agent as its helper."""
    puppeteer.answer_call = lambda call: {"result": f"Did {call['tool']} for {call['arguments']['city']}."}
    desk = open_desk(remote(peers.agent_url("adk", "")), A2A_STREAMING=request.param)
    # The ADK agent outlives the test, and remembers each conversation.
    desk.user = desk.process.user(session=uuid.uuid4().hex)
    return desk


@pytest.fixture
def adk_session(peers):
    """Opens an ADK session with one of our agents. It is a function from what the user says to what they see."""

    def open_session(desk, nested=False):
        caller, session = SdkCaller(peers.client("adk"), desk.url, "1.0"), uuid.uuid4().hex
        return lambda text: list(caller.perform("send", {"session": session, "nested": nested, "text": text}))

    return open_session


def test_the_model_reads_an_answer_without_its_thoughts_and_calls(desk):
    assert desk.delegate("Weather in Huế.") == "Did weather for Huế."


def test_a_confirmation_is_a_card_and_a_yes_runs_the_tool_once(desk, puppeteer):
    assert "AWAITING_APPROVAL:" in desk.delegate("Book Huế.")
    assert [approval["action"] for approval in desk.reply["approvals"]] == [booking("Huế")]
    assert not puppeteer.calls

    receipt = desk.approve()

    assert (receipt["status"], receipt["action"]) == ("done", booking("Huế"))
    assert "Did book for Huế." in receipt["result"]
    assert puppeteer.calls == [booking("Huế")]


def test_a_no_never_runs_the_tool(desk, puppeteer):
    desk.delegate("Book Huế.")
    [approval] = desk.reply["approvals"]

    [receipt] = desk.user.decide(approval, approve=False)["receipts"]

    assert receipt["status"] == "declined"
    assert desk.delegate("Weather in Vinh.") == "Did weather for Vinh."
    assert [call["tool"] for call in puppeteer.calls] == ["weather"]


def test_a_confirmed_tool_that_reports_an_error_is_not_done(desk, puppeteer):
    puppeteer.answer_call = lambda call: {"error": "No rooms left."}
    desk.delegate("Book Huế.")

    receipt = desk.approve()

    assert receipt["status"] == "failed"
    assert "No rooms left." in receipt["result"]


def test_two_confirmations_in_one_step_are_two_cards(desk, puppeteer):
    desk.delegate("Book Huế and Vinh.")
    cards = desk.reply["approvals"]
    assert [card["action"] for card in cards] == [booking("Huế"), booking("Vinh")]

    # ADK completes the task at the first answer, so the second has to reach it by the context alone.
    [first] = desk.user.decide(cards[0])["receipts"]
    assert puppeteer.calls == [booking("Huế")]
    [second] = desk.user.decide(cards[1])["receipts"]

    assert (first["status"], second["status"]) == ("done", "done")
    assert puppeteer.calls == [booking("Huế"), booking("Vinh")]


def test_each_adk_session_has_a_conversation_of_its_own(adk_session, open_desk, model):
    desk = open_desk(A2A_USER_PER_CONTEXT="1")
    one, other = adk_session(desk), adk_session(desk)

    assert one("Hello") == [{"text": "You said: Hello"}]
    other("Xin chào")
    one("Again")

    assert [request.user_texts for request in model.requests] == [["Hello"], ["Xin chào"], ["Hello", "Again"]]


@pytest.mark.parametrize("nested", [False, True], ids=["root", "sub-agent"])
def test_an_adk_users_yes_approves_our_gated_call(adk_session, open_desk, model, agent, nested):
    # A sub-agent sends a transcript of the handover along with the user's words.
    say = adk_session(open_desk(remote(agent.url, 'approval = "always"'), A2A_USER_PER_CONTEXT="1"), nested)
    model.queue(call("helper", request="Book a table."))

    assert "Book a table." in say("Book it")[-1]["input_required"]
    assert not agent.received
    [answer] = say("yes")
    say("yes")

    assert "Sent and answered" in answer["text"]
    assert len(agent.received) == 1


def test_by_default_adk_is_refused_and_our_card_names_the_header_it_lacks(adk_session, open_desk, model):
    desk = open_desk()

    [refusal] = adk_session(desk)("Hello")

    assert f"Missing {USER_HEADER}" in refusal["error"]
    assert not model.requests
    assert USER_HEADER in httpx.get(f"{desk.url}/.well-known/agent-card.json", trust_env=False).text
