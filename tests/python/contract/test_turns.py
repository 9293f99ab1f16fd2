"""Order, safe retries, approvals and crashes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest

from agentbase.scripts import asked, exchange, transcript
from contract.world import BOOKING, post
from harness import wait_until
from harness.views import states, statuses

KEY = {"Idempotency-Key": "retry-1"}


def test_sixteen_messages_wait_in_order_and_the_next_is_refused(world, alice):
    gate = world.hold("First")
    alice.say("First", detach=True)
    world.wait_for_model("First")
    waiting = [f"Message {number}" for number in range(16)]
    turns = [alice.say(message, detach=True)["request_id"] for message in waiting]

    refused = post(alice, message="One too many")
    assert (refused.status_code, "Retry-After" in refused.headers) == (429, True)
    assert states(alice) == ["working"] + ["queued"] * 16
    assert world.in_session(alice, "s2").say("Elsewhere")["response"] == "Heard: Elsewhere"

    gate.set()
    alice.follow(turns[-1])
    assert asked(world.model.requests[-1]) == ["First", *waiting]
    assert transcript(alice) == exchange("First", *waiting)


def test_a_cancelled_turn_ends_and_the_session_goes_on(world, alice):
    world.hold("Running")
    running = alice.say("Running", detach=True)["request_id"]
    world.wait_for_model("Running")
    queued = alice.say("Queued", detach=True)["request_id"]

    for turn in (queued, running):
        assert alice.http.post(f"/api/turns/{turn}/cancel").status_code == 202

    assert alice.say("Next")["response"] == "Heard: Next"
    assert states(alice) == ["cancelled", "cancelled", "completed"]
    assert not world.requests_for("Queued")


def test_a_key_joins_a_running_turn_and_replays_a_finished_one(world, alice):
    gate = world.hold("Once")
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(alice.say, "Once", KEY) for _ in range(4)]
        world.wait_for_model("Once")
        gate.set()
    with alice.streaming(KEY, message="Once") as events:
        replies = [*(attempt.result() for attempt in attempts), list(events)[-1]]
    world.restart()
    replies.append(alice.say("Once", KEY))

    assert {(reply["request_id"], reply["response"]) for reply in replies} == {
        (replies[0]["request_id"], "Heard: Once")
    }
    assert len(world.model.requests) == 1


def test_a_key_belongs_to_one_request_of_one_user(world, alice, bob):
    first = post(alice, "key", message="Hello").json()

    assert post(alice, "key", message="Something else").status_code == 422
    assert post(world.in_session(alice, "s2"), "key", message="Hello").status_code == 422
    assert post(bob, "key", message="Hello").json()["request_id"] != first["request_id"]


def test_five_clicks_send_once_and_a_later_no_changes_nothing(world, alice):
    [approval] = alice.say(BOOKING)["approvals"]
    assert not world.restaurant.received

    with ThreadPoolExecutor(5) as pool:
        replies = list(pool.map(alice.decide, [approval] * 5))
    replies.append(alice.decide(approval, approve=False))

    assert [statuses(reply) for reply in replies] == [["answered"]] * 6
    assert len(world.restaurant.received) == 1


def test_a_no_or_a_change_of_mind_is_final(world, alice):
    [refused] = alice.say(BOOKING)["approvals"]
    assert statuses(alice.decide(refused, approve=False)) == ["declined"]
    [changed] = alice.say(BOOKING)["approvals"]
    assert statuses(alice.say("yes but for 6")) == ["declined"]

    assert [statuses(alice.decide(approval)) for approval in (refused, changed)] == [["declined"]] * 2
    assert not world.restaurant.received


def test_an_approval_belongs_to_one_user_and_session(world, alice, bob):
    [approval] = alice.say(BOOKING)["approvals"]

    for stranger in (bob, world.in_session(alice, "s2")):
        assert post(stranger, decisions=[{"id": approval["id"], "approve": True}]).status_code == 404
        assert stranger.say("Yes, book it.")["receipts"] == []
    assert not world.restaurant.received


def test_an_approval_outlives_a_crash_and_is_spent_for_good(world, alice):
    [approval] = alice.say(BOOKING)["approvals"]
    world.restart()
    assert statuses(alice.say("Yes, book it.")) == ["answered"]
    world.restart()

    assert [receipt["result"] for receipt in alice.decide(approval)["receipts"]] == ["Booked as B-17"]
    assert len(world.restaurant.received) == 1


def test_an_approval_expires_across_a_restart(world, alice):
    world.restart(APPROVAL_TTL_SECONDS="1")
    [approval] = alice.say(BOOKING)["approvals"]
    world.restart()
    wait_until(lambda: (datetime.now(UTC) - datetime.fromisoformat(approval["expires_at"])).total_seconds() > 1)

    assert statuses(alice.decide(approval)) == ["expired"]
    assert not world.restaurant.received


def test_a_crash_during_the_send_leaves_it_unknown_and_never_repeats_it(world, alice):
    [approval] = alice.say(BOOKING)["approvals"]
    crashed = threading.Event()
    world.restaurant.answer = lambda _: crashed.wait(60) and None
    alice.decide(approval, detach=True)
    wait_until(lambda: world.restaurant.received, "the booking to arrive")

    world.restart()
    crashed.set()

    assert statuses(alice.decide(approval)) == ["unknown"]
    assert alice.say(BOOKING)["approvals"][0]["may_repeat"]
    assert len(world.restaurant.received) == 1


def test_after_a_crash_a_detached_turn_resumes_and_an_attached_one_is_interrupted(world, alice, bob):
    gate = world.hold("Detached")
    world.hold("Attached")
    detached = alice.say("Detached", detach=True)["request_id"]
    with ThreadPoolExecutor(1) as pool:
        attached = pool.submit(bob.say, "Attached")
        world.wait_for_model("Detached")
        world.wait_for_model("Attached")
        world.restart()
        with pytest.raises(httpx.TransportError):
            attached.result()
    gate.set()

    assert alice.follow(detached)[-1]["response"] == "Heard: Detached"
    assert bob.say("Again")["response"] == "Heard: Again"
    assert [(turn["message"], turn["state"]) for turn in bob.turns()] == [
        ("Attached", "interrupted"),
        ("Again", "completed"),
    ]
