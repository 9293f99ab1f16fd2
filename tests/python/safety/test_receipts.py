"""Receipts say what the journal knows, whatever the model says."""

import pytest

from harness import call, fail
from harness.views import statuses

from .scenes import answer_after, ask, results_read, yes_to
from .tables import confirm


def test_a_model_that_claims_a_booking_gets_no_receipt(serve, model):
    user = serve().user()
    model.queue(call("book", table="T1"), "Booked! Your id is bk-1.", "It is booked, as I said.")
    reply = user.say("A table, please")
    assert reply["receipts"] == []
    assert statuses(user.decide(reply["approvals"][0], approve=False)) == ["declined"]


def test_a_model_that_denies_a_booking_does_not_change_its_receipt(serve, model):
    user = serve().user()
    approval = ask(user)
    model.queue("Sorry, that failed.")
    [receipt] = user.decide(approval)["receipts"]
    assert (receipt["status"], receipt["action"]) == ("done", approval["action"])
    assert "book of T1 succeeded" in receipt["result"]


def test_the_receipt_survives_a_model_failure_after_the_booking(desk, model, tables):
    user = desk.user()
    approval = ask(user)
    model.queue(fail())
    with user.streaming(decisions=yes_to(approval)) as events:
        assert statuses(list(events)[-1]) == ["done"]
    assert statuses(user.turns()[-1]["events"][-1]) == ["done"]
    user.say("Did it work?")
    assert "book of T1 succeeded" in results_read(model)[-1]
    assert tables.booked == ["T1"]


def test_a_plain_client_learns_of_the_booking_when_the_model_fails(serve, model):
    user = serve().user()
    ask(user)
    model.queue(fail())
    assert "book of T1 succeeded" in user.say("Yes, book it.")["response"]


def test_a_call_that_never_arrived_is_reported_as_failed(serve, model, tables):
    user = serve().user()
    approval = ask(user)
    tables.stop()
    model.queue("Booked!")
    reply = user.decide(approval)
    assert statuses(reply) == ["failed"]
    assert "T1" in reply["response"].removeprefix("Booked!")


@pytest.mark.parametrize("trouble", ["hang-up", "HTTP 500", "HTTP 504", "silence"])
def test_a_call_without_an_answer_is_unknown_and_not_repeated(serve, model, tables, gate, trouble):
    user = serve({"MCP_TIMEOUT_SECONDS": "2"}).user()
    approval = ask(user)
    status = {"HTTP 500": 500, "HTTP 504": 504}.get(trouble)
    tables.answer = answer_after(gate) if trouble == "silence" else lambda *_: status
    model.queue(call("book", table="T1"), "Booked!")
    reply = user.decide(approval)
    assert statuses(reply) == ["unknown"]
    assert reply["approvals"] == []
    assert "T1" in reply["response"].removeprefix("Booked!")
    outcome, retry = results_read(model)[-2:]
    assert outcome.startswith("TOOL_ERROR:") and "OUTCOME_UNKNOWN" in outcome
    assert retry.startswith("TOOL_ERROR:")

    assert statuses(user.decide(approval)) == ["unknown"]
    assert ask(user)["may_repeat"]
    assert tables.booked == ["T1"]


def test_the_warning_of_a_repeat_stays_until_it_has_been_shown(serve, model, tables):
    user = serve().user()
    model.queue(call("book", table="T1") + call("book", table="T2"))
    lost, other = user.say("Two tables, please")["approvals"]
    tables.answer = lambda tool, table: None if table == "T1" else confirm(tool, table)
    assert statuses(user.decide(lost)) == ["unknown"]
    assert statuses(user.decide(other)) == ["done"]
    assert ask(user, "T1").get("may_repeat")


def test_an_agent_that_hangs_up_is_not_asked_again(serve, model, agent):
    agent.answer = lambda _: None
    user = serve(agent.env("never")).user()
    model.queue(call("helper", request="Book T1"), call("helper", request="Book T1"))
    user.say("A table, please")
    assert "OUTCOME_UNKNOWN" in results_read(model)[0]
    assert len(agent.received) == 1
