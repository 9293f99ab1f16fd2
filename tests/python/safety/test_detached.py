"""Following and cancelling turns, and what a disconnect does."""

from harness import call, say, sse_events, wait_until
from harness.views import states, statuses

from .scenes import answer_after, ask, detach, settled, wait_for_model, yes_to

OPENING = "Let me look at that table."
CLOSING = "The table by the window is free tonight."


def shown(frames):
    """What a client draws: joined text with resets applied, and the type of every other frame."""
    drawn, text = [], ""
    for frame in frames:
        if frame["type"] == "token":
            text += frame["text"]
        elif frame["type"] == "reset":
            text = ""
        else:
            drawn += [text, frame["type"]] if text else [frame["type"]]
            text = ""
    return drawn


WHOLE_TURN = ["turn", OPENING, "tool", "tool_done", CLOSING, "done"]


def begin_turn(user, model, gate):
    """The turn's id and its frames up to the middle of its last message, where the model stalls."""
    model.queue(say(OPENING) + call("look", table="T1"), say(CLOSING).stalled(gate, after_words=4))
    frames = []
    with user.streaming(message="Is T1 free?", detach=True) as events:
        for frame in events:
            frames.append(frame)
            if frame.get("text", "").endswith(" the") and "tool_done" in shown(frames):
                break
    return frames[0]["request_id"], frames


def assert_resumes_from_every_point(user, turn, frames):
    for seen in range(1, len(frames)):
        assert shown(frames[:seen] + user.follow(turn, frames[seen - 1]["_id"])) == WHOLE_TURN, frames[seen - 1]


def test_a_finished_turn_can_be_followed_from_every_point(desk, model, gate):
    user = desk.user()
    turn, frames = begin_turn(user, model, gate)
    gate.set()
    frames += user.follow(turn, frames[-1]["_id"])
    assert shown(frames) == shown(user.follow(turn)) == WHOLE_TURN
    assert_resumes_from_every_point(user, turn, frames)
    assert user.follow(turn, frames[-1]["_id"]) == []

    desk.restart()
    assert_resumes_from_every_point(user, turn, frames)


def test_a_running_turn_can_be_followed_from_every_point(desk, model, gate):
    user = desk.user()
    turn, frames = begin_turn(user, model, gate)
    requests = [
        user.http.build_request("GET", f"/api/turns/{turn}/events", headers={"Last-Event-ID": frame["_id"]})
        for frame in frames
    ]
    followers = [user.http.send(request, stream=True) for request in requests]
    gate.set()
    for seen, follower in enumerate(followers, start=1):
        assert shown(frames[:seen] + list(sse_events(follower))) == WHOLE_TURN


def test_text_cut_by_a_crash_is_replaced_not_spliced(desk, model, tables, gate):
    user = desk.user()
    turn, frames = begin_turn(user, model, gate)
    model.queue("Other words this time, and more of them than before.")
    desk.restart()
    drawn = shown(frames + user.follow(turn, frames[-1]["_id"]))
    assert drawn == [*WHOLE_TURN[:4], "Other words this time, and more of them than before.", "done"]
    assert len(tables.calls) == 1


def test_a_turn_can_be_followed_through_another_replica(replicas, model, gate):
    here, there = (replica.user() for replica in replicas)
    turn, frames = begin_turn(here, model, gate)
    with there.http.stream("GET", f"/api/turns/{turn}/events", headers={"Last-Event-ID": frames[-1]["_id"]}) as rest:
        gate.set()
        frames += sse_events(rest)
    assert shown(frames) == WHOLE_TURN
    assert_resumes_from_every_point(there, turn, frames)


def test_another_user_can_neither_follow_nor_cancel(serve, model, gate):
    desk = serve()
    turn, _ = begin_turn(desk.user(), model, gate)
    other = desk.user("mallory").http
    assert other.get(f"/api/turns/{turn}/events").status_code == 404
    assert other.post(f"/api/turns/{turn}/cancel").status_code == 404
    gate.set()
    assert desk.user().follow(turn)[-1]["type"] == "done"


def test_running_and_queued_turns_can_be_cancelled(desk, model):
    user = desk.user()
    model.queue(say("Never finished.").stalled())
    running, queued, kept = (detach(user, message) for message in ("one", "two", "three"))
    wait_for_model(model)
    for turn in (queued, running):
        assert user.http.post(f"/api/turns/{turn}/cancel").status_code == 202
    assert user.follow(kept)[-1]["response"] == "You said: three"
    assert states(user) == ["cancelled", "cancelled", "completed"]
    assert [request.user_text for request in model.requests] == ["one", "three"]


def test_a_cancel_lets_an_approved_call_finish(desk, tables, gate):
    user = desk.user()
    tables.answer = answer_after(gate)
    turn = user.decide(ask(user), detach=True)["request_id"]
    wait_until(lambda: tables.booked)
    assert user.http.post(f"/api/turns/{turn}/cancel").status_code == 202
    gate.set()
    assert statuses(user.follow(turn)[-1]) == ["done"]


def test_a_disconnect_cancels_an_attached_turn(desk, model):
    user = desk.user()
    model.queue(say("Never finished.").stalled())
    with user.streaming(message="one"):
        wait_for_model(model)
    user.say("two")
    assert states(user) == ["cancelled", "completed"]


def test_a_disconnect_lets_an_approved_call_finish(serve, tables, gate):
    user = serve().user()
    tables.answer = answer_after(gate)
    with user.streaming(decisions=yes_to(ask(user))):
        wait_until(lambda: tables.booked)
    assert states(user)[-1] == "working"
    gate.set()
    assert statuses(settled(user)[-1]["events"][-1]) == ["done"]


def test_a_yes_cancelled_while_queued_sends_nothing(serve, model, tables, gate):
    user = serve().user()
    model.queue(call("book", table="T1") + call("book", table="T2"))
    first, second = user.say("Two tables, please")["approvals"]
    model.queue(say("Booked.").stalled(gate))
    user.decide(first, detach=True)
    queued = user.decide(second, detach=True)["request_id"]
    assert user.http.post(f"/api/turns/{queued}/cancel").status_code == 202
    gate.set()
    assert settled(user)[-1]["state"] == "cancelled"
    assert tables.booked == ["T1"]
