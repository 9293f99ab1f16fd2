"""Conversations written by the official SDK and its LangGraph bridge carry on, and stay readable to them."""

import base64
import json

import pytest

from agentbase.fake.faults import EVENT_LISTING
from agentbase.python_sample import QUOTE, PythonConversation, calling
from agentbase.scripts import asked, exchange, shown, transcript


@pytest.fixture
def old(platform):
    return PythonConversation(platform, "alice", "s1")


@pytest.mark.parametrize("database", ["", "sqlite://concierge.db"])
def test_an_old_conversation_continues_with_its_tool_calls(old, serve, model, database):
    old.turn("Giá SUN thế nào?", calling("stock_quote", "call-1", symbol="SUN"), "SUN ở mức 41,5.")
    process = serve(DATABASE_URL=database)

    process.user().say("Thanks")
    process.restart().user().say("Bye")

    call, result, answer = model.requests[-1].messages[2:5]
    assert asked(model.requests[-1]) == ["Giá SUN thế nào?", "Thanks", "Bye"]
    assert call["tool_calls"][0]["function"]["name"] == "stock_quote"
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {"symbol": "SUN"}
    assert (result["content"], answer["content"]) == (QUOTE, "SUN ở mức 41,5.")
    before = [("user", "Giá SUN thế nào?"), ("assistant", "SUN ở mức 41,5.")]
    assert transcript(process.user()) == before + exchange("Thanks", "Bye")


def test_a_summary_reaches_the_model_but_is_not_shown_as_the_users_words(old, serve, model):
    old.turn("A long story", "Noted.")
    old.turn("Hello", "Heard: Hello", summary="The user visits Hue in June.")
    alice = serve().user()

    alice.say("Where was I going?")

    assert "The user visits Hue in June." in shown(model.requests[-1])
    assert transcript(alice) == exchange("Hello", "Where was I going?")


def test_a_summary_that_swallowed_the_last_message_still_reaches_the_model(old, serve, model):
    old.turn("Giá SUN thế nào?", calling("stock_quote", "call-1", symbol="SUN"), "41,5.", summary="The user owns SUN.")
    alice = serve().user()

    alice.say("Should I sell?")

    assert "The user owns SUN." in shown(model.requests[-1])
    assert transcript(alice) == exchange("Should I sell?")


def test_the_call_of_a_cancelled_turn_is_unknown_and_is_not_sent(old, serve_desk, platform, model):
    old.cancelled_turn("Book a table at 19:00", "call-1")

    reply = serve_desk(SINGLE_REPLICA="1").user().say("yes")

    [result] = [message for message in model.requests[-1].messages if message["role"] == "tool"]
    assert "OUTCOME_UNKNOWN" in result["content"]
    assert reply["receipts"] == []
    assert not platform.gateway.attempts


@pytest.mark.parametrize("database", ["", "sqlite://concierge.db"])
def test_an_old_session_is_listed_and_shown_once_before_it_is_continued(old, serve, database):
    old.turn("Hello", "Heard: Hello")
    for role, message in exchange("Hello"):
        old.transcribe(role, message)
    alice = serve("travel-buddy", DATABASE_URL=database).user()

    assert alice.get("/api/actors")["actors"] == [{"actorId": "alice", "sessions": ["s1"]}]
    assert [(found["id"], found["title"]) for found in alice.get("/api/sessions")["sessions"]] == [("s1", "Hello")]
    assert transcript(alice) == exchange("Hello")


def test_the_latest_checkpoint_is_found_without_reading_every_page(old, serve, platform, model):
    messages = [f"Message {number}" for number in range(12)]
    for message in messages:
        old.turn(message, "Noted.")
    assert len(platform.memory.events["alice", "s1"]) > 100
    platform.requests.clear()

    serve().user().say("Hello")

    assert asked(model.requests[-1]) == [*messages, "Hello"]
    assert {request.query["page"] for request in platform.seen(EVENT_LISTING)} == {"1"}


def test_an_unreadable_checkpoint_falls_back_to_the_conversational_events(old, serve, platform, model):
    old.turn("Only in the checkpoint", "Noted.")
    for role, message in exchange("Hello"):
        old.transcribe(role, message)
    for payload in platform.memory.payloads("alice", "s1", "binary"):
        event = json.loads(base64.b64decode(payload["binaryData"]))
        if event.get("channel") == "messages":
            event["value"]["type"] = "a-future-encoding"
            payload["binaryData"] = base64.b64encode(json.dumps(event).encode()).decode()

    serve().user().say("Again")

    assert asked(model.requests[-1]) == ["Hello", "Again"]


def test_the_python_bridge_still_loads_and_continues_after_our_turns(old, serve):
    old.turn("Before", "Noted.")
    serve().user().say("Đà Nẵng 🌊")

    old.turn("After the rollback", "Noted again.")

    assert [message.content for message in old.load()] == ["Before", "Noted.", "After the rollback", "Noted again."]


def test_after_a_rollback_we_continue_from_what_the_sample_did_meanwhile(old, serve, model):
    old.turn("Before", "Noted.")
    serve().user().say("Lost in the rollback")
    old.turn("Meanwhile", "Noted.")

    serve().user().say("Back")
    serve().user().say("Still here")

    assert asked(model.requests[-1]) == ["Before", "Meanwhile", "Back", "Still here"]


def test_an_old_conversation_with_another_agent_continues_over_a2a(platform, serve, model):
    PythonConversation(platform, "alice", "s1:travel-buddy").turn("Plan Hue", "Noted.")
    parts = [{"kind": "text", "text": "And Hoi An"}]
    message = {"kind": "message", "messageId": "m1", "role": "user", "contextId": "s1:travel-buddy", "parts": parts}
    rpc = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}}

    reply = serve("travel-buddy").user().http.post("/a2a", json=rpc).json()

    assert reply["result"]["parts"][0]["text"] == "Heard: And Hoi An"
    assert asked(model.requests[-1]) == ["Plan Hue", "And Hoi An"]


def test_the_python_bridge_sees_a_session_that_we_began_as_empty(old, serve):
    serve().user().say("Hello")

    assert old.load() == []


@pytest.mark.parametrize("database", ["", "sqlite://concierge.db"])
def test_a_deleted_old_session_does_not_come_back(old, serve, platform, model, database):
    old.turn("A secret", "Noted.")
    process = serve(DATABASE_URL=database)
    process.user().say("Hello")

    assert process.user().http.delete("/api/sessions/s1").is_success
    assert old.load() == []
    process.restart().user().say("Anew")
    assert asked(model.requests[-1]) == ["Anew"]


def test_our_conversations_carry_on_after_a_move_to_a_database(serve, model):
    serve().user().say("Before")

    serve(DATABASE_URL="sqlite://concierge.db").user().say("After")

    assert asked(model.requests[-1]) == ["Before", "After"]
