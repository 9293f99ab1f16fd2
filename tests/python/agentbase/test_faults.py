"""Conversations kept in Memory, when the service or the process fails."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from agentbase.fake.faults import ALWAYS, AT_ONCE, EVENT_LISTING, JOURNAL_WRITE, MEMORY
from agentbase.scripts import exchange, transcript, use
from harness import call, say, wait_until

BOOKING = use("create_booking", time="19:00")
KEY = {"Idempotency-Key": "retry-1"}


def test_passing_faults_lose_and_repeat_nothing(serve, platform):
    process = serve()
    faults = [(429, False), (500, False), (401, False), (503, True)]
    for status, after_effect in faults:
        platform.inject(JOURNAL_WRITE, status, after_effect=after_effect)
        process.user().say(f"Write {status}")
    process.kill()

    for status in (429, 502):
        platform.inject(EVENT_LISTING, status)
    assert transcript(serve().user()) == exchange(*(f"Write {status}" for status, _ in faults))


def test_a_conversation_comes_through_steady_turbulence_whole(serve, platform):
    platform.make_turbulent()
    messages = [f"Message {number}" for number in range(12)]
    alice = serve().user()
    for message in messages:
        alice.say(message)

    assert transcript(serve().user()) == exchange(*messages)
    assert {request.status for request in platform.requests} >= {401, 429, 500, 504}


def test_a_stalled_read_is_given_up_and_holds_up_nobody_else(serve, platform):
    process = serve()
    stall = platform.inject(r"^GET \S+/actors/alice/\S+/events ")
    with ThreadPoolExecutor(1) as pool:
        stalled = pool.submit(process.user("alice").say, "Hello")
        wait_until(lambda: stall.hits, "the read to stall")

        assert process.user("bob").say("Hello")["response"] == "Heard: Hello"
        assert stalled.result()["response"] == "Heard: Hello"


def test_one_user_whose_sessions_cannot_be_read_hides_nobody(serve, platform):
    for actor in ("alice", "bob"):
        platform.memory.add_event(actor, "s1", {"type": "conversational", "role": "user", "message": "Hello"})
    platform.inject(r"^GET \S+/actors/bob/", 500, ALWAYS, headers=AT_ONCE)

    actors = serve().user().get("/api/actors")["actors"]

    assert actors == [{"actorId": "alice", "sessions": ["s1"]}, {"actorId": "bob", "sessions": []}]


def test_nothing_is_sent_unrecorded_while_the_service_is_down(serve_desk, platform):
    alice = serve_desk(SINGLE_REPLICA="1").user()
    [approval] = alice.say(BOOKING)["approvals"]
    yes = {"decisions": [{"id": approval["id"], "approve": True}]}
    outage = platform.inject(MEMORY, 503, ALWAYS, headers=AT_ONCE)

    refused = alice.http.post("/invocations", json=yes)
    assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
    assert alice.http.get("/ready").status_code == 503
    assert not platform.gateway.executed

    outage.end()
    wait_until(lambda: alice.http.post("/invocations", json=yes).is_success, "the decision to be taken")
    assert len(platform.gateway.executed) == 1


def test_a_call_waits_until_the_service_has_its_intent(serve, platform, model):
    alice = serve(MCP_STOCK_URL=platform.connector("stock")).wait_ready().user()
    stalls = []

    def stall_then_call(_):
        stalls.append(platform.inject(JOURNAL_WRITE, times=ALWAYS))
        return call("stock_quote", symbol="SUN")

    model.queue(stall_then_call)
    turn = alice.say("How is SUN?", detach=True)["request_id"]
    wait_until(lambda: stalls and stalls[0].hits, "the write to stall")
    assert not platform.gateway.executed

    stalls[0].end()
    assert "41.5" in alice.follow(turn)[-1]["response"]


def test_of_two_versions_of_an_entry_the_later_one_counts(serve, platform):
    first = serve()
    first.user().say("Abandoned")
    first.kill()
    abandoned = platform.memory.events.pop(("alice", "s1"))
    serve().user().say("Kept")

    platform.memory.events["alice", "s1"][:0] = abandoned

    assert transcript(serve().user()) == exchange("Kept")


def test_a_write_in_flight_does_not_outlive_the_deletion_of_its_session(serve, platform):
    alice = serve(SINGLE_REPLICA="1").user()
    stall = platform.inject(JOURNAL_WRITE)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(alice.stream, "A secret")
        wait_until(lambda: stall.hits, "the write to stall")
        deletion = pool.submit(alice.http.delete, "/api/sessions/s1")
        # Time for a deletion that does not wait for the write to get ahead of it.
        wait([deletion], timeout=0.5)
        stall.end()

    assert deletion.result().is_success
    assert "A secret" not in platform.memory.stored_text()


def test_a_deletion_that_stops_half_way_revives_no_approval(serve_desk, platform):
    alice = serve_desk(SINGLE_REPLICA="1").user()
    [approval] = alice.say(BOOKING)["approvals"]
    question = "|".join(event["id"] for event in platform.memory.events["alice", "s1"])
    alice.decide(approval)
    platform.inject(rf"^DELETE \S+/({question})", 503, ALWAYS, headers=AT_ONCE)

    assert alice.http.delete("/api/sessions/s1").is_server_error
    alice.http.post("/invocations", json={"decisions": [{"id": approval["id"], "approve": True}]})

    assert len(platform.gateway.executed) == 1


@pytest.mark.parametrize("nudge", ["retry", "cancel"])
def test_a_retry_or_a_cancel_ends_a_turn_that_a_dead_replica_left_open(serve, model, nudge):
    model.queue(say("Never said").stalled())
    first = serve()
    turn = first.user().say("Hello", KEY, detach=True)["request_id"]
    wait_until(lambda: model.requests, "the model to be asked")
    first.kill()
    alice = serve().user()
    assert [found["state"] for found in alice.turns()] == ["working"]

    if nudge == "retry":
        assert alice.say("Hello", KEY)["response"] == "Heard: Hello"
    else:
        assert alice.http.post(f"/api/turns/{turn}/cancel").is_success
        wait_until(lambda: alice.turns()[0]["state"] == "cancelled", "the turn to end")


def test_a_key_used_in_two_sessions_loses_no_turn(serve):
    serve().user(session="s1").say("One", KEY)
    process = serve()

    process.user(session="s2").say("Two", KEY)

    assert transcript(process.user(session="s1")) == exchange("One")
