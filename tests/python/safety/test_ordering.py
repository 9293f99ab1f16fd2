"""Many requests to one session: the queue, retries and deletion."""

from harness import call, say, wait_until
from harness.views import states, statuses

from .scenes import answer_after, ask, at_once, detach, settled, wait_for_model, yes_to

KEY = {"Idempotency-Key": "key-1"}


def said_by_user(request):
    return request.user_texts


def test_sixteen_messages_wait_in_order_and_the_next_is_refused(desk, model, gate):
    user = desk.user()
    messages = [f"message {number}" for number in range(17)]
    model.queue(say("At last.").stalled(gate))
    detach(user, messages[0])
    wait_for_model(model)
    for message in messages[1:]:
        detach(user, message)

    refused = user.http.post("/invocations", json={"message": "one too many"})
    assert refused.status_code == 429 and "Retry-After" in refused.headers
    assert states(user) == ["working"] + ["queued"] * 16
    gate.set()
    assert [turn["message"] for turn in settled(user)] == messages
    assert said_by_user(model.requests[-1]) == messages
    assert user.say("Room again")["response"] == "You said: Room again"


def test_simultaneous_messages_each_get_their_own_answer(desk, model):
    user = desk.user()
    messages = [f"message {number}" for number in range(10)]
    replies = at_once([lambda message=message: user.say(message) for message in messages])
    assert [reply["response"] for reply in replies] == [f"You said: {message}" for message in messages]
    assert sorted(said_by_user(model.requests[-1])) == messages


def test_one_key_is_one_turn_on_either_route_and_after_a_restart(desk, model):
    user = desk.user()
    replies = at_once([lambda: user.say("Hello", KEY)] * 5)
    desk.restart()
    with user.streaming(KEY, message="Hello") as events:
        replies.append(list(events)[-1])
    assert len({(reply["request_id"], reply["response"]) for reply in replies}) == 1
    assert len(model.requests) == len(user.turns()) == 1


def test_a_keyed_turn_outlives_its_connection_and_a_retry_joins_it(desk, model, gate):
    user = desk.user()
    model.queue(say("At last.").stalled(gate))
    with user.streaming(KEY, message="Hello"):
        wait_for_model(model)
    with user.streaming(KEY, message="Hello") as events:
        gate.set()
        assert list(events)[-1]["response"] == "At last."
    assert len(model.requests) == 1


def test_a_key_is_bound_to_its_request_and_its_user(desk):
    first = desk.user().say("Hello", KEY)
    for user, message in ((desk.user(), "Goodbye"), (desk.user(session="s2"), "Hello")):
        assert user.http.post("/invocations", json={"message": message}, headers=KEY).status_code == 422
    assert desk.user("bob").say("Hello", KEY)["request_id"] != first["request_id"]


def test_a_retried_yes_does_not_approve_a_newer_question(desk, tables):
    user = desk.user()
    ask(user, "T1")
    first = user.say("yes", KEY)
    ask(user, "T2")
    assert user.say("yes", KEY)["receipts"] == first["receipts"]
    assert tables.booked == ["T1"]


def test_deleting_a_session_stops_its_turn_and_leaves_nothing(desk, model, tables, gate):
    user = desk.user()
    model.queue(call("look", table="T1").stalled(gate))
    with user.streaming(KEY, message="A secret") as events:
        wait_for_model(model)
        detach(user, "A queued secret")
        assert user.http.delete("/api/sessions/s1").status_code == 200
        gate.set()
        assert list(events)[-1]["type"] == "error"
    assert user.turns() == []

    user.say("A fresh start", KEY)
    assert said_by_user(model.requests[-1]) == ["A fresh start"]
    assert "secret" not in str(user.get("/api/actors/alice/export"))
    assert tables.calls == []


def test_deleting_a_session_voids_its_approvals(desk, tables):
    user = desk.user()
    approval = ask(user)
    user.http.delete("/api/sessions/s1")
    assert user.http.post("/invocations", json={"decisions": yes_to(approval)}).status_code == 404
    assert statuses(user.say("yes")) == []
    assert tables.booked == []


def test_a_late_result_does_not_enter_a_new_session_of_the_same_name(desk, tables, gate):
    user = desk.user()
    tables.answer = answer_after(gate)
    user.decide(ask(user), detach=True)
    wait_until(lambda: tables.booked)
    user.http.delete("/api/sessions/s1")
    user.say("A fresh start")
    gate.set()
    user.say("And on")
    assert [turn["message"] for turn in user.turns()] == ["A fresh start", "And on"]
    assert "of T1" not in str(user.turns())
