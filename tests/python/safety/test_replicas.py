"""Several processes on one store."""

import signal

from harness import call, say, wait_until
from harness.views import search, states, statuses

from .scenes import answer_after, ask, at_once, detach, settled, wait_for_model

# On a busy machine it can lapse unprovoked, so a replica that has it is given only detached turns.
SHORT_LEASE = {"LEASE_SECONDS": "1"}


def test_clicks_on_both_replicas_send_once(replicas, tables):
    here, there = (replica.user() for replica in replicas)
    approval = ask(here)
    replies = at_once([lambda: here.decide(approval), lambda: there.decide(approval)] * 3)
    assert [statuses(reply) for reply in replies] == [["done"]] * 6
    assert tables.booked == ["T1"]


def test_both_replicas_extend_one_conversation(replicas, model):
    users = [replica.user() for replica in replicas] * 5
    replies = at_once([lambda user=user, text=str(number): user.say(text) for number, user in enumerate(users)])
    assert [reply["response"] for reply in replies] == [f"You said: {number}" for number in range(10)]
    assert sum(message["role"] == "user" for message in model.requests[-1].messages) == 10


def test_one_key_on_both_replicas_is_one_turn(replicas, model):
    users = [replica.user() for replica in replicas] * 3
    replies = at_once([lambda user=user: user.say("Hello", {"Idempotency-Key": "key-1"}) for user in users])
    assert len({reply["request_id"] for reply in replies}) == len(model.requests) == 1


def test_a_turn_is_cancelled_through_the_other_replica(replicas, model):
    here, there = (replica.user() for replica in replicas)
    model.queue(say("Never finished.").stalled())
    with here.streaming(message="Hello", detach=True) as events:
        turn = next(events)["request_id"]
        wait_for_model(model)
        assert there.http.post(f"/api/turns/{turn}/cancel").status_code == 202
        assert list(events)[-1]["state"] == "cancelled"


def test_a_session_is_deleted_through_the_other_replica(replicas, model, tables, gate):
    here, there = (replica.user() for replica in replicas)
    model.queue(call("look", table="T1").stalled(gate))
    with here.streaming(message="A secret") as events:
        wait_for_model(model)
        there.http.delete("/api/sessions/s1")
        there.say("A fresh start")
        gate.set()
        assert list(events)[-1]["type"] == "error"
    assert [turn["message"] for turn in here.turns()] == ["A fresh start"]
    assert tables.calls == []


def test_a_dead_replicas_turn_is_taken_over(replicas, tables, gate):
    here, there = (replica.user() for replica in replicas)
    tables.answer = answer_after(gate)
    turn = here.decide(ask(here), detach=True)["request_id"]
    wait_until(lambda: tables.booked)
    replicas[0].kill()
    done = there.follow(turn)[-1]
    assert (done["type"], statuses(done)) == ("done", ["unknown"])
    assert tables.booked == ["T1"]


def test_one_replica_takes_over_from_all_the_dead_though_others_are_draining(serve, postgres_url, model):
    survivor, *others = (serve({"DATABASE_URL": postgres_url, "SHUTDOWN_GRACE_SECONDS": "600"}) for _ in range(7))
    model.queue(*[say("Never finished.").stalled()] * len(others))
    users = [f"user-{number}" for number in range(len(others))]
    turns = [detach(replica.user(user), "Hello") for replica, user in zip(others, users, strict=True)]
    wait_for_model(model, len(others))
    for replica in others[3:]:
        replica.send_signal(signal.SIGTERM)
    for replica in others[:3]:
        replica.kill()
    for user, turn in zip(users[:3], turns[:3], strict=True):
        assert survivor.user(user).follow(turn)[-1]["response"] == "You said: Hello"
    assert [states(survivor.user(user)) for user in users[3:]] == [["working"]] * 3


def test_a_search_sees_what_another_replica_added_changed_and_erased(serve, postgres_url):
    here, there = (serve({"DATABASE_URL": postgres_url}, keys="[memory]\n").user() for _ in range(2))
    here.http.post("/api/memory", json={"memory": "Loves the beach"})
    assert search(here, "beach") == ["Loves the beach"]

    added = there.http.post("/api/memory", json={"memory": "Plays chess"}).json()
    assert search(here, "chess") == ["Plays chess"]

    there.http.patch(f"/api/memory/{added['id']}", json={"memory": "Plays tennis"})
    assert (search(here, "chess"), search(here, "tennis")) == ([], ["Plays tennis"])

    there.http.delete(f"/api/memory/{added['id']}")
    assert search(here, "tennis") == []


def test_a_thawed_replica_is_fenced_out(serve, postgres_url, model, tables, gate):
    env = {"DATABASE_URL": postgres_url}
    frozen = serve(env | SHORT_LEASE, server='approval = "never"')
    model.queue(call("book", table="stale").stalled(gate))
    with frozen.user().streaming(message="book T1", detach=True) as events:
        turn = next(events)["request_id"]
        wait_for_model(model)
        there = serve(env, server='approval = "never"').user()
        frozen.send_signal(signal.SIGSTOP)
        gate.set()
        done = there.follow(turn)[-1]
        frozen.send_signal(signal.SIGCONT)
        assert list(events)[-1] == done
    assert there.follow(detach(frozen.user(), "Hello"))[-1]["response"] == "You said: Hello"
    assert states(there) == ["completed", "completed"]
    assert tables.booked == ["T1"]


def test_a_booking_in_flight_on_a_frozen_replica_is_sent_once(serve, postgres_url, tables, gate):
    env = {"DATABASE_URL": postgres_url}
    frozen = serve(env | SHORT_LEASE)
    here, there = frozen.user(), serve(env).user()
    approval = ask(there)
    tables.answer = answer_after(gate)
    turn = here.decide(approval, detach=True)["request_id"]
    wait_until(lambda: tables.booked)
    frozen.send_signal(signal.SIGSTOP)
    gate.set()
    assert statuses(there.follow(turn)[-1]) == ["unknown"]
    frozen.send_signal(signal.SIGCONT)
    assert statuses(here.decide(approval)) == ["unknown"]
    detach(here, "yes")
    assert len(settled(there)) == 3
    assert tables.booked == ["T1"]


def test_a_second_process_for_one_agent_on_one_sqlite_file_is_refused(serve, launch, model, gate, tmp_path):
    env = {"DATABASE_URL": f"sqlite://{tmp_path}/shared.db"}
    first = serve(env)
    model.queue(say("At last.").stalled(gate))
    turn = detach(first.user(), "Hello")

    (tmp_path / "link.db").symlink_to("shared.db")
    for name in ("shared.db", "link.db"):
        env = model.env | {"DATABASE_URL": f"sqlite://{tmp_path / name}"}
        refused = launch.prepare("serve", str(first.folder / "agent.toml"), env=env).run(timeout=20)
        assert refused.returncode != 0
        assert "already serving" in refused.stderr
    gate.set()
    assert first.user().follow(turn)[-1]["response"] == "At last."


def test_another_agent_may_share_the_sqlite_file(serve, model, gate, tmp_path):
    env = {"DATABASE_URL": f"sqlite://{tmp_path}/shared.db"}
    first = serve(env).user()
    model.queue(say("At last.").stalled(gate))
    turn = detach(first, "To the first")
    wait_for_model(model)

    second = serve(env, name="other").user()
    assert second.say("To the second")["response"] == "You said: To the second"
    gate.set()
    assert first.follow(turn)[-1]["response"] == "At last."
    assert len(first.turns()) == len(second.turns()) == 1
