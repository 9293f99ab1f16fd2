"""SIGTERM."""

import signal

import httpx

from harness import say, wait_until
from harness.views import statuses

from .scenes import answer_after, ask, detach, settled, wait_for_model, yes_to


def refuses_turns(desk):
    try:
        return desk.user("late").http.post("/invocations", json={"message": "Hello"}).status_code == 503
    except httpx.TransportError:
        return True


def test_running_turns_finish_and_new_ones_are_refused(desk, tables, gate):
    user, absent = desk.user(), desk.user("bob")
    tables.answer = answer_after(gate)
    absent.decide(ask(absent, "T2"), detach=True)
    with user.streaming(decisions=yes_to(ask(user))) as events:
        wait_until(lambda: len(tables.booked) == 2)
        desk.send_signal(signal.SIGTERM)
        wait_until(lambda: refuses_turns(desk), "the server to stop taking turns")
        gate.set()
        done = list(events)[-1]
    assert (done["type"], statuses(done)) == ("done", ["done"])
    assert desk.process.wait(30) == 0

    desk.restart()
    assert statuses(absent.turns()[-1]["events"][-1]) == ["done"]


def test_turns_that_outlast_the_grace_are_resumed_or_interrupted(serve, store, model):
    desk = serve(store | {"SHUTDOWN_GRACE_SECONDS": "1"})
    attached, detached = desk.user("alice"), desk.user("bob")
    model.queue(*[say("Never finished.").stalled()] * 2)
    turn = detach(detached, "Hello")
    with attached.streaming(message="Hello"):
        wait_for_model(model, 2)
        assert desk.stop() == 0

    desk.restart()
    assert detached.follow(turn)[-1]["response"] == "You said: Hello"
    assert settled(attached)[0]["state"] == "interrupted"
