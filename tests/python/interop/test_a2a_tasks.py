"""Every turn served over A2A is a task: private, durable, and the same on every replica."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from harness import call, say, wait_until
from interop.support.callers import DIALECTS, WireCaller, refusal
from interop.support.events import assemble, text_of

ASKS = "ask_user = true\n"
QUESTION = call("ask_user", question="Which city?")


@pytest.fixture
def desk(open_desk):
    return open_desk(ASKS)


@pytest.fixture(params=DIALECTS)
def caller(request, desk):
    return WireCaller(desk.url, request.param)


def test_a_task_is_private_to_its_user(caller, desk, model):
    model.queue(QUESTION)
    paused = caller.send("My secret plan")
    bob = WireCaller(desk.url, caller.dialect, user="bob")

    assert refusal(lambda: bob.get(paused.task_id)) == -32001
    assert refusal(lambda: bob.cancel(paused.task_id)) == -32001
    assert refusal(lambda: list(bob.subscribe(paused.task_id))) == -32001
    assert refusal(lambda: bob.send("Huế", **paused.ids)) == -32001
    assert WireCaller(desk.url, "1.0", user="bob").list()["tasks"] == []
    bob.send("Hello", contextId=paused.context_id)
    assert "My secret plan" not in str(model.requests[-1].messages)
    assert caller.get(paused.task_id).state == "input-required"


def test_the_ids_of_an_answer_are_checked_and_completed(caller, model):
    model.queue(QUESTION)
    paused = caller.send("Plan a trip")

    assert refusal(lambda: caller.send("Huế", taskId="no-such-task")) == -32001
    assert refusal(lambda: caller.send("Huế", taskId=paused.task_id, contextId="another")) == -32602
    finished = caller.send("Huế", taskId=paused.task_id)
    assert (finished.ids, finished.state) == (paused.ids, "completed")
    assert refusal(lambda: caller.send("More", **paused.ids)) == -32004
    assert refusal(lambda: list(caller.subscribe(paused.task_id))) == -32004


def test_history_holds_every_exchange_of_the_task(caller, model):
    model.queue(QUESTION, call("ask_user", question="Which day?"), "Planned.")
    paused = caller.send("Plan a trip")
    for answer in ("Huế", "Monday"):
        caller.send(answer, **paused.ids)

    def history(**params):
        return [text_of(message["parts"]) for message in caller.get(paused.task_id, **params).body.get("history", [])]

    assert history()[:5] == ["Plan a trip", "Which city?", "Huế", "Which day?", "Monday"]
    assert history(historyLength=2) == history()[-2:]
    assert history(historyLength=0) == []


def test_a_paused_task_can_be_cancelled_and_its_conversation_goes_on(caller, model):
    model.queue(QUESTION)
    paused = caller.send("Plan a trip")

    assert caller.cancel(paused.task_id).state == "canceled"

    assert caller.send("Hello", contextId=paused.context_id).text == "You said: Hello"
    assert caller.get(paused.task_id).state == "canceled"


@pytest.mark.parametrize("dialect", ["1.0", "http+json"])
def test_a_1_0_subscription_to_a_paused_task_waits_for_what_comes_next(desk, model, dialect):
    caller = WireCaller(desk.url, dialect)
    model.queue(QUESTION, QUESTION, "Planned.")
    answered, cancelled = caller.send("One"), caller.send("Two")
    first, second = caller.subscribe(answered.task_id), caller.subscribe(cancelled.task_id)
    assert [next(first).state, next(second).state] == ["input-required"] * 2

    caller.send("Huế", **answered.ids)
    caller.cancel(cancelled.task_id)

    events = list(first)
    assert (assemble(events), events[-1].state) == ("Planned.", "completed")
    assert list(second)[-1].state == "canceled"


def test_a_0_3_subscription_to_a_paused_task_ends_with_its_question(desk, model):
    caller = WireCaller(desk.url, "0.3")
    model.queue(QUESTION)

    *_, last = caller.subscribe(caller.send("Plan a trip").task_id)

    assert (last.status_text, last.body["final"]) == ("Which city?", True)


def test_a_0_3_answer_with_only_the_context_resumes_the_paused_task(desk, model):
    caller = WireCaller(desk.url, "0.3")
    model.queue(QUESTION)
    paused = caller.send("Plan a trip")

    caller.send("Huế", contextId=paused.context_id)

    assert caller.get(paused.task_id).state == "completed"


def test_a_stream_outlives_its_connection(desk, model, gate):
    caller = WireCaller(desk.url, "1.0")
    model.queue(say("Still here.").stalled(gate))
    task_id = next(caller.stream("Take your time")).task_id
    wait_until(lambda: model.requests)

    gate.set()

    assert caller.wait_for(task_id, "completed").text == "Still here."


def test_a_send_that_waits_is_cancelled_with_its_connection(desk, model, gate):
    caller = WireCaller(desk.url, "1.0")
    model.queue(say("Too late.").stalled(gate))
    body = json.dumps({"message": caller.message("Take your time")})

    with closing(HTTPConnection(desk.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/a2a/v1/message:send", body, caller.headers)
        wait_until(lambda: model.requests)

    [task] = caller.list()["tasks"]
    caller.wait_for(task["id"], "canceled")


@pytest.mark.parametrize("dialect", ["1.0", "http+json"])
def test_tasks_are_listed_newest_first_in_pages_and_by_filter(desk, model, dialect):
    caller = WireCaller(desk.url, dialect)
    assert caller.list() == {"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0}
    model.queue("First.", "Second.", QUESTION)
    first, second, paused = (caller.send("Hello", contextId=context).task_id for context in ("a", "a", "b"))

    def ids(**params):
        return [task["id"] for task in caller.list(**params)["tasks"]]

    page = caller.list(pageSize=2)
    assert ([task["id"] for task in page["tasks"]], page["totalSize"]) == ([paused, second], 3)
    assert ids(pageSize=2, pageToken=page["nextPageToken"]) == [first]
    assert ids(contextId="a") == [second, first]
    assert ids(status="TASK_STATE_INPUT_REQUIRED") == [paused]
    assert not caller.list(contextId="a")["tasks"][0].get("artifacts")
    assert caller.list(contextId="a", includeArtifacts=True)["tasks"][0]["artifacts"]


def test_tasks_survive_a_crash_in_every_state(desk, model, gate):
    caller = WireCaller(desk.url, "1.0")
    model.queue("Finished.", QUESTION, say("Lost.").stalled(gate), "Resumed.", "Planned.")
    finished, paused, working = caller.send("One"), caller.send("Two"), caller.start("Three")
    wait_until(lambda: len(model.requests) == 3)

    desk.process.restart()

    assert caller.get(finished.task_id).text == "Finished."
    assert caller.wait_for(working.task_id, "completed").text == "Resumed."
    assert caller.get(paused.task_id).status_text == "Which city?"
    assert caller.send("Huế", **paused.ids).text == "Planned."


def test_deleting_the_session_deletes_its_tasks(desk):
    caller = WireCaller(desk.url, "1.0")
    sent = caller.send("Hello")

    desk.user.http.delete(f"/api/sessions/{sent.context_id}").raise_for_status()

    assert refusal(lambda: caller.get(sent.task_id)) == -32001


def test_a_second_replica_lists_follows_answers_and_cancels(open_desk, model, gate, postgres_url):
    here, there = (WireCaller(open_desk(ASKS, DATABASE_URL=postgres_url).url, "1.0") for _ in range(2))
    model.queue(say("Slow but sure.").stalled(gate, after_words=1), QUESTION, "Planned.", say("Never.").stalled())

    working = here.start("One")
    there.wait_for(working.task_id, "working")
    assert [task["id"] for task in there.list()["tasks"]] == [working.task_id]
    subscription = there.subscribe(working.task_id)
    opening = next(subscription)
    gate.set()
    assert assemble([opening, *subscription]) == "Slow but sure."

    paused = here.send("Two")
    assert there.send("Huế", **paused.ids).text == "Planned."
    assert here.get(paused.task_id).state == "completed"

    doomed = here.start("Three")
    wait_until(lambda: len(model.requests) == 4)
    assert there.cancel(doomed.task_id).state == "canceled"
    assert here.get(doomed.task_id).state == "canceled"
