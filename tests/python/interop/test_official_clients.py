"""The official A2A clients call our server."""

import pytest

from harness import call, fail, say, wait_until
from interop.support.callers import SdkCaller, refusal
from interop.support.desk import remote
from interop.support.events import APPROVAL_EXTENSION, assemble

CLIENTS = [("python1", "1.0"), ("python1", "http+json"), ("python03", "0.3"), ("js", "1.0"), ("js", "http+json")]


@pytest.fixture(params=CLIENTS, ids="-".join)
def client(request, peers, open_desk, agent):
    sdk, dialect = request.param
    desk = open_desk("ask_user = true\n" + remote(agent.url, 'approval = "always"'), AGENT_API_KEY="desk-key")
    return SdkCaller(peers.client(sdk), desk.url, dialect, headers={"X-API-Key": "desk-key"})


def test_send_and_stream_share_a_conversation(client, model):
    model.queue("Xin chào!", "One two three.")

    reply = client.send("Hello")
    events = list(client.stream("Count", contextId=reply.context_id))

    assert reply.text == "Xin chào!"
    assert reply.kind == ("message" if client.dialect == "0.3" else "task")
    assert assemble(events) == "One two three."
    assert events[-1].state == "completed"
    assert (model.requests[1].user_texts, model.requests[1].messages[2]["content"]) == (["Hello", "Count"], "Xin chào!")


def test_a_long_task_can_be_polled_and_subscribed_to(client, model, gate):
    model.queue(say("Slow but sure.").stalled(gate, after_words=1))

    started = client.start("Take your time")
    assert started.state in ("submitted", "working")
    client.wait_for(started.task_id, "working")
    subscription = client.subscribe(started.task_id)
    first = next(subscription)
    gate.set()
    events = [first, *subscription]

    assert assemble(events) == "Slow but sure."
    assert events[-1].state == "completed"
    assert client.get(started.task_id).text == "Slow but sure."


def test_a_question_is_answered_on_the_same_task(client, model):
    model.queue(call("ask_user", question="Which city?"), "Huế it is.")

    paused = client.send("Plan a trip")
    finished = client.send("Huế", **paused.ids)

    assert (paused.state, paused.status_text) == ("input-required", "Which city?")
    assert (finished.task_id, finished.state, finished.text) == (paused.task_id, "completed", "Huế it is.")
    assert model.requests[1].user_text == "Huế"


def test_an_approval_is_decided_with_a_data_part(client, model, agent):
    client.headers["X-A2A-Extensions" if client.dialect == "0.3" else "A2A-Extensions"] = APPROVAL_EXTENSION
    model.queue(call("helper", request="Book a table."))

    paused = list(client.stream("Book it"))[-1]
    [approval] = paused.data["approvals"]
    assert (paused.state, approval["action"]["request"]) == ("input-required", "Book a table.")
    assert not agent.received
    finished = client.decide(paused)

    [receipt] = finished.data["receipts"]
    assert (finished.state, receipt["id"], receipt["status"]) == ("completed", approval["id"], "answered")
    assert len(agent.received) == 1


def test_a_working_task_is_cancelled(client, model, gate):
    model.queue(say("Too late.").stalled(gate))
    started = client.start("Take your time")
    wait_until(lambda: model.requests)

    assert client.cancel(started.task_id).state == "canceled"
    assert client.get(started.task_id).state == "canceled"


def test_errors_keep_their_codes_and_hide_their_cause(client, model):
    model.queue(fail(400, "secret cause"))

    failed = list(client.stream("Hello"))[-1]

    assert failed.state == "failed"
    assert "secret cause" not in str(failed.body)
    assert refusal(lambda: client.get("no-such-task")) == -32001
    assert refusal(lambda: list(client.subscribe("no-such-task"))) == -32001
    assert refusal(lambda: client.cancel(failed.task_id)) == -32002
    assert refusal(lambda: client.send("More", **failed.ids)) == -32004


@pytest.mark.parametrize("sdk", ["python1", "js"])
@pytest.mark.parametrize("dialect", ["1.0", "http+json"])
def test_tasks_are_listed_through_the_card_that_is_1_0_only(peers, open_desk, sdk, dialect):
    client = SdkCaller(peers.client(sdk), f"{open_desk().url}/a2a/v1", dialect)

    sent = client.send("Hello")

    assert [task["id"] for task in client.list()["tasks"]] == [sent.task_id]
