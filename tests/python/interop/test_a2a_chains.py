"""Agents on our engine call each other: approvals across hops, questions and cycles."""

import pytest

from harness import ScriptedModel, call
from interop.support.callers import DIALECTS, Refused, WireCaller
from interop.support.desk import remote, repeat_results
from interop.support.events import APPROVAL_EXTENSION


@pytest.fixture
def gated(open_desk, agent):
    desk = open_desk(remote(agent.url, 'approval = "always"'))
    desk.plan("Book a table.")
    return desk


@pytest.mark.parametrize(
    ("headers", "fields"),
    [
        ({"A2A-Extensions": f"urn:other, {APPROVAL_EXTENSION}"}, {}),
        ({"X-A2A-Extensions": APPROVAL_EXTENSION}, {}),
        ({}, {"extensions": [APPROVAL_EXTENSION]}),
    ],
)
def test_a_caller_that_activated_the_extension_cannot_approve_by_text(gated, agent, headers, fields):
    caller = WireCaller(gated.url, "1.0", headers=headers)
    paused = caller.send("Book it", **fields)
    assert paused.data["approvals"]

    caller.send("yes", **paused.ids, **fields)

    assert not agent.received


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_plain_caller_stands_for_its_user_and_may_type_yes(gated, agent, dialect):
    caller = WireCaller(gated.url, dialect)
    paused = caller.send("Book it")
    assert paused.state == "input-required" and "Book a table." in paused.status_text

    assert caller.send("yes", **paused.ids).state == "completed"
    assert len(agent.received) == 1


def test_a_decline_sends_nothing(gated, agent):
    caller = WireCaller(gated.url, "1.0", headers={"A2A-Extensions": APPROVAL_EXTENSION})

    finished = caller.decide(caller.send("Book it"), approve=False)

    assert [receipt["status"] for receipt in finished.data["receipts"]] == ["declined"]
    assert not agent.received


def test_cancelling_the_task_withdraws_its_approval(gated, agent):
    caller = WireCaller(gated.url, "1.0")
    paused = caller.send("Book it")

    caller.cancel(paused.task_id)
    caller.send("yes", contextId=paused.context_id)

    assert not agent.received


def test_a_question_travels_up_and_its_answer_down(open_desk, launch):
    with ScriptedModel(repeat_results) as inner_model:
        inner = launch.agent("ask_user = true", name="helper", env=inner_model.env)
        inner_model.queue(call("ask_user", question="Which city?"))
        desk = open_desk(remote(inner.url))

        assert desk.delegate("Plan a trip.").startswith("INPUT_REQUIRED: Which city?")
        assert desk.delegate("Huế") == "You said: Huế"
        assert [task["status"]["state"] for task in WireCaller(inner.url, "1.0").list()["tasks"]] == [
            "TASK_STATE_COMPLETED"
        ]


def test_a_cycle_ends_at_the_first_repeat(launch, model):
    def delegate_once(request):
        return repeat_results(request) if request.results else call(next(iter(request.tools)), request="You do it.")

    model.script = delegate_once
    # Each needs the other's card to start, so the first learns of the second when it restarts.
    ping = launch.agent(name="ping", env=model.env)
    pong = launch.agent(remote(ping.url), name="pong", env=model.env).wait_ready()
    ping.restart({"A2A_AGENTS": "PONG", "A2A_AGENT_PONG_URL": pong.url}).wait_ready()

    response = ping.user().say("Go")["response"]

    assert "TOOL_ERROR:" in response and "cycle" in response.lower()
    assert len(model.requests) == 4


def test_a_chain_of_more_than_eight_agents_is_refused(open_desk, model):
    url = open_desk().url

    def send_through(count):
        via = ", ".join(f"agent-{number}" for number in range(count))
        return WireCaller(url, "1.0", headers={"X-Concierge-Via": via}).send("Hello")

    assert send_through(7).state == "completed"
    with pytest.raises(Refused):
        send_through(9)
    assert len(model.requests) == 1
