"""`concierge chat` against a running agent."""

import re

import pytest

from harness import call, consult, fail
from operations.support.commands import run
from operations.support.servers import nowhere

KEY = {"AGENT_API_KEY": "key"}
CONTROL = "\x1b[2J\x1b]0;title\x07\r\x08\x9b"


@pytest.fixture
def desk(launch, model, agent, notes):
    return launch.agent(notes.toml(), env=model.env | agent.env() | KEY).wait_ready()


@pytest.fixture
def chat(launch, desk):
    def run_chat(*arguments, stdin="", env=KEY):
        identity = ["--url", desk.url, "--user", "alice", "--session", "s1"]
        return run(launch, "chat", *arguments, *identity, env=env, stdin=stdin)

    return run_chat


def test_one_message_shows_the_delegation_and_the_answer_once(chat, desk, model):
    model.queue(consult("helper", "Is it open?"), "Quán mở cửa.")

    code, said = chat("Ask the helper")

    assert code == 0
    assert "helper" in said and "Is it open?" in said
    assert said.count("Quán mở cửa.") == 1
    assert [turn["message"] for turn in desk.user().turns()] == ["Ask the helper"]


def test_a_conversation_lasts_until_the_input_ends(chat, desk, model):
    model.queue("First answer.", "Second answer.")

    code, said = chat(stdin="one\n\ntwo\n")

    assert code == 0 and "First answer." in said and "Second answer." in said
    assert [turn["message"] for turn in desk.user().turns()] == ["one", "two"]


@pytest.mark.parametrize(("answer", "sent"), [("yes\n", ["save_note"]), ("no\n", []), ("\n", []), ("", [])])
def test_an_action_is_shown_and_sent_only_after_a_yes(chat, model, notes, answer, sent):
    model.queue(call("save_note", text="tulip"))
    model.script = lambda _: "Noted."

    code, said = chat(stdin=f"Save it\n{answer}")

    assert code == 0 and "tulip" in said
    assert notes.called == sent


def test_an_action_left_by_one_message_is_approved_by_the_next(chat, model, notes):
    model.queue(call("save_note", text="tulip"), "Shall I?", "Saved.")

    assert "tulip" in chat("Save it")[1]
    assert notes.called == []
    assert "Saved." in chat("yes")[1]
    assert notes.called == ["save_note"]


def test_control_characters_do_not_reach_the_terminal(chat, model, agent):
    agent.answer = lambda _: f"agent{CONTROL}"
    model.queue(consult("helper", f"request{CONTROL}") + call("save_note", text=f"note{CONTROL}"), f"a{CONTROL}end")

    _, said = chat("Go")

    assert "end" in said
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", said)


def test_a_failed_turn_gives_its_request_id(chat, desk, model):
    model.queue(fail())
    code, said = chat("Hello")
    assert code == 1 and desk.user().turns()[0]["request_id"] in said


def test_a_wrong_key_names_the_variable(chat):
    code, said = chat("Hello", env={"AGENT_API_KEY": "wrong"})
    assert code == 1 and "AGENT_API_KEY" in said


def test_a_server_that_is_down_is_named(launch):
    url = nowhere()
    code, said = run(launch, "chat", "Hello", "--url", url)
    assert code == 1 and url in said
