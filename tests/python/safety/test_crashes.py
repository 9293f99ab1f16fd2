"""SIGKILL at chosen moments of a turn."""

import pytest

from harness import RecordingAgent, call, say, wait_until
from harness.views import states, statuses

from .scenes import answer_after, ask, detach, results_read, settled, wait_for_model, yes_to
from .tables import confirm


def test_an_attached_turn_is_interrupted_and_keeps_its_message_and_results(desk, model, tables, gate):
    user = desk.user()
    slowly = answer_after(gate)
    tables.answer = lambda tool, table: (slowly if table == "slow" else confirm)(tool, table)
    model.queue(call("look", table="quick") + call("look", table="slow"))
    with user.streaming(message="Look at both"):
        wait_until(lambda: len(tables.calls) == 2 and "tool_done" in str(user.turns()), "the quick result")
        desk.restart()

    assert user.say("Hello again")["response"] == "You said: Hello again"
    assert states(user) == ["interrupted", "completed"]
    assert model.requests[-1].user_texts[0] == "Look at both"
    quick, slow = results_read(model)
    assert "look of quick succeeded" in quick
    assert slow.startswith("TOOL_ERROR:")
    assert len(tables.calls) == 2


def test_a_pending_approval_survives(desk, tables):
    user = desk.user()
    ask(user)
    desk.restart()
    assert statuses(user.say("Yes, book it.")) == ["done"]
    assert tables.booked == ["T1"]


@pytest.mark.parametrize("detached", [False, True])
def test_a_booking_in_flight_becomes_unknown_and_is_never_sent_again(desk, tables, gate, detached):
    user = desk.user()
    approval = ask(user)
    tables.answer = answer_after(gate)
    with user.streaming(decisions=yes_to(approval), detach=detached):
        wait_until(lambda: tables.booked)
        desk.restart()
    gate.set()

    turn = settled(user)[-1]
    assert turn["state"] == ("completed" if detached else "interrupted")
    assert statuses(turn["events"][-1]) == ["unknown"]
    with user.streaming(decisions=yes_to(approval)) as events:
        assert statuses(list(events)[-1]) == ["unknown"]
    repeat = user.http.post("/invocations", json={"decisions": yes_to(approval)}).json()
    assert statuses(repeat if detached else repeat["details"]) == ["unknown"]
    user.say("yes")
    assert ask(user)["may_repeat"]
    assert tables.booked == ["T1"]


def test_a_plain_client_is_told_of_an_unknown_outcome_in_its_next_reply(serve, tables, gate):
    desk = serve()
    user = desk.user()
    ask(user)
    tables.answer = answer_after(gate)
    with user.streaming(message="Yes, book it."):
        wait_until(lambda: tables.booked)
        desk.restart()
    reply = user.say("Hello?")
    assert statuses(reply) == ["unknown"]
    assert "`T1`" in reply["response"]
    assert user.say("And now?")["receipts"] == []


def test_a_finished_booking_keeps_its_receipt(desk, model, tables):
    user = desk.user()
    approval = ask(user)
    model.queue(say("Booked.").stalled())
    turn = user.decide(approval, detach=True)["request_id"]
    wait_for_model(model, 3)
    desk.restart()
    assert statuses(user.follow(turn)[-1]) == ["done"]
    assert tables.booked == ["T1"]


def test_an_ungated_write_is_not_repeated_by_a_resumed_turn(serve, model, tables, gate):
    desk = serve(server='approval = "never"')
    user = desk.user()
    tables.answer = answer_after(gate)
    model.queue(call("book", table="T1"), call("book", table="T1"))
    turn = detach(user, "A table, please")
    wait_until(lambda: tables.booked)
    desk.restart()
    gate.set()
    assert user.follow(turn)[-1]["type"] == "done"
    assert "OUTCOME_UNKNOWN" in results_read(model)[0]
    assert tables.booked == ["T1"]


def test_detached_turns_resume_in_order_with_nobody_asking(desk, model):
    user = desk.user()
    model.queue(say("Never finished.").stalled())
    for message in ("one", "two", "three"):
        detach(user, message)
    wait_for_model(model)
    desk.restart()
    wait_for_model(model, 4)
    assert [request.user_text for request in model.requests] == ["one", "one", "two", "three"]
    assert [turn["state"] for turn in settled(user)] == ["completed"] * 3


def test_a_resumed_turn_waits_for_a_slow_server_to_list_its_tools(serve, model, tables):
    desk = serve()
    user = desk.user()
    model.queue(say("Never finished.").stalled())
    turn = detach(user, "look T1")
    wait_for_model(model)
    tables.seconds_to_list = 2.5
    desk.restart()
    user.follow(turn)
    assert tables.calls == [("look", "T1")]


class PausedAgent(RecordingAgent):
    """Its one task asks a question. The next message is lost on the way, so the task never moves."""

    def __init__(self, gate):
        super().__init__()
        self.gate = gate

    def handle(self, request):
        if request.command == "GET":
            super().handle(request)
            return
        rpc = request.json()
        if rpc["method"] == "message/send":
            self.received.append(rpc)
            if len(self.received) > 1:
                self.gate.wait(60)
                return
        question = {"kind": "message", "role": "agent", "parts": [{"kind": "text", "text": "For how many?"}]}
        task = {"kind": "task", "id": "t", "contextId": "c", "status": {"state": "input-required", "message": question}}
        request.send_json({"jsonrpc": "2.0", "id": rpc["id"], "result": task})


def test_an_old_question_is_not_taken_for_the_answer_to_a_lost_request(serve, model, gate):
    with PausedAgent(gate) as agent:
        desk = serve(agent.env("always"))
        user = desk.user()
        model.queue(call("helper", request="A table"), "Sure?", "For how many?", call("helper", request="For 4"))
        user.say("A table, please")
        assert statuses(user.say("yes")) == ["answered"]
        user.say("For 4")
        turn = detach(user, "yes")
        wait_until(lambda: len(agent.received) == 2)
        desk.restart()
        assert statuses(user.follow(turn)[-1]) == ["unknown"]
        assert len(agent.received) == 2
