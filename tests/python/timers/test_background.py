"""Calls that outlast their turn: a plain MCP call, an MCP task and an A2A task."""

import signal

import pytest

from harness import free_port, wait_until
from harness.views import statuses
from safety.scenes import answer_after, send_a2a

from .specialist import ANSWER
from .steps import approve, order, unprompted, use, wait_for_turn
from .task_server import content

BACKGROUND = '[background]\nafter = "500ms"\n'


def ask_the_spa(user):
    return use(user, "spa", request="Prices?", changes_something=False)


def test_the_user_keeps_talking_and_gets_the_result_of_a_plain_call(serve, tables, gate):
    tables.answer = answer_after(gate)
    user = serve(BACKGROUND + tables.toml()).user()
    reply = approve(user, "book", table="T1")
    [running] = reply["background"]
    assert (running["target"], reply["receipts"]) == ("tables", [])
    assert "Still running" in reply["response"]
    assert "book" in use(user, "list_scheduled")["reply"]
    assert user.say("Is there parking?")["background"] == [running]
    gate.set()
    frame = wait_for_turn(user, "result")
    assert [(one["id"], one["status"]) for one in frame["receipts"]] == [(running["id"], "done")]
    assert "background" not in frame and tables.booked == ["T1"]


def test_a_turn_from_an_a2a_caller_waits_for_its_call(serve, tables, gate):
    desk = serve(BACKGROUND + tables.toml())

    def answer(tool, table):
        # A person's call, begun later, has gone to the background by the time this one ends.
        if table == "T1":
            assert use(desk.user("bob"), "look", table="T2")["background"]
            return "T1 is free"
        return answer_after(gate)(tool, table)

    tables.answer = answer
    assert "T1 is free" in str(send_a2a(desk.user(), order("look", table="T1")))


def test_stopping_it_cancels_the_remote_task_and_deleting_its_chat_does_not(serve, task_server, specialist):
    desk = serve(BACKGROUND + task_server.toml() + specialist.toml())
    alice, bob, carol = desk.user("alice"), desk.user("bob"), desk.user("carol")
    assert ask_the_spa(carol)["background"]
    carol.http.delete("/api/sessions/s1").raise_for_status()

    [running] = approve(alice, "render")["background"]
    assert statuses(alice.decide(running, approve=False)) == ["unknown"]
    assert wait_until(lambda: task_server.cancelled) == list(task_server.tasks)

    assert ask_the_spa(bob)["background"]
    stopped = bob.say("withdraw")
    assert "the user stopped it" in stopped["response"] and "background" not in stopped
    assert wait_until(lambda: specialist.cancelled) == specialist.begun[1:]


def test_a_task_asks_its_question_on_a_card_and_may_end_in_an_error(serve, task_server):
    user = serve(BACKGROUND + task_server.toml()).user()
    assert approve(user, "render")["background"]
    schema = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
    question = {"mode": "form", "message": "Which title?", "requestedSchema": schema}
    task_server.move("input_required", inputRequests={"q1": {"method": "elicitation/create", "params": question}})
    [card] = wait_for_turn(user, "result")["approvals"]
    assert card["form"]["message"] == "Which title?"

    answer = {"id": card["id"], "approve": True, "arguments": {"title": "Dawn"}}
    assert user.http.post("/invocations", json={"decisions": [answer]}).json()["background"]
    assert task_server.answers == [{"q1": {"action": "accept", "content": {"title": "Dawn"}}}]
    task_server.move("completed", result=content("Out of film", is_error=True))
    [_, last] = wait_until(lambda: len(found := unprompted(user, "result")) > 1 and found, "the second result")
    assert statuses(last) == ["failed"] and len(task_server.tasks) == 1


def test_it_is_given_up_as_unknown(serve, task_server):
    user = serve(BACKGROUND + 'give_up = "1s"\n' + task_server.toml()).user()
    assert approve(user, "render")["background"]
    assert statuses(wait_for_turn(user, "result")) == ["unknown"]


def test_without_the_setting_no_task_is_offered(serve, task_server):
    [receipt] = approve(serve(task_server.toml()).user(), "render")["receipts"]
    assert receipt["result"] == "Rendered with no task"


@pytest.mark.parametrize("heir", ["restart", "replica"])
def test_after_a_crash_tasks_are_picked_up_and_a_plain_call_is_unknown(
    heir, request, serve, tables, gate, task_server, specialist
):
    tables.answer = answer_after(gate)
    toml = BACKGROUND + tables.toml() + task_server.toml() + specialist.toml()
    store = {"DATABASE_URL": request.getfixturevalue("postgres_url")} if heir == "replica" else {}
    first = serve(toml, store)
    assert approve(first.user("alice"), "book", table="T1")["background"]
    assert approve(first.user("bob"), "render")["background"]
    assert ask_the_spa(first.user("carol"))["background"]

    second = serve(toml, store) if heir == "replica" else first
    first.stop(signal.SIGKILL)
    if heir == "restart":
        first.restart()
    assert statuses(wait_for_turn(second.user("alice"), "result")) == ["unknown"]
    task_server.move("completed", result=content("Film 7 is ready"))
    specialist.finish.set()
    [receipt] = wait_for_turn(second.user("bob"), "result")["receipts"]
    assert (receipt["status"], receipt["result"]) == ("done", "Film 7 is ready")
    assert ANSWER in wait_for_turn(second.user("carol"), "result")["response"]
    assert (tables.booked, len(task_server.tasks), len(specialist.begun)) == (["T1"], 1, 1)


def test_an_agent_is_asked_to_push_and_its_push_is_only_a_hint(serve, specialist):
    port = free_port()
    public = {"PORT": str(port), "A2A_PUBLIC_URL": f"http://127.0.0.1:{port}", "AGENT_API_KEY": "k" * 32}
    desk = serve(BACKGROUND + specialist.toml(), public)
    user = desk.user()
    assert ask_the_spa(user)["background"]
    [address] = wait_until(specialist.push_addresses, "an address to push to")
    assert address.startswith(f"{desk.url}/a2a/push/")

    untrue = {"task": {"id": specialist.begun[0], "status": {"state": "TASK_STATE_FAILED"}}}
    assert user.http.post(address, json=untrue).status_code == 204
    # Each look at the task that a push causes renews the token.
    wait_until(lambda: specialist.push_addresses() != [address], "the task to be fetched")
    specialist.finish.set()
    assert ANSWER in wait_for_turn(user, "result")["response"]
    assert set(wait_until(lambda: specialist.push_answers, "the push")) == {204}
