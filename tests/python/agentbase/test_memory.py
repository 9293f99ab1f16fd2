"""Long-term memory kept by the service."""

import pytest

from agentbase.fake.faults import ALWAYS, AT_ONCE, RECORDS
from agentbase.fake.memory import FACTS, PREFERENCES, namespace
from agentbase.scripts import shown, use
from harness import wait_until


@pytest.mark.parametrize("database", ["", "sqlite://concierge.db"])
def test_the_service_extracts_and_a_later_session_recalls(serve, platform, model, database):
    platform.memory.extracts = True
    process = serve("travel-buddy", DATABASE_URL=database)
    process.user().say("I love the beach.")
    [fact] = wait_until(lambda: platform.memory.facts(FACTS, "alice"), "the service to extract")

    assert process.user(session="s2").say("Which beach next?")["memories_used"] == [fact]
    assert fact in shown(model.requests[-1])
    assert process.user("bob").say("Which beach next?")["memories_used"] == []
    assert not model.extraction_requests
    assert bool(platform.memory.payloads("alice", "s1", "binary")) == (not database)


def test_records_that_the_sample_stored_are_listed_and_recalled(serve, platform):
    platform.memory.add_record(namespace(PREFERENCES, "alice"), "Eats vegetarian food")
    platform.memory.add_record(namespace(FACTS, "alice"), "Wants street food in Hue")
    alice = serve("travel-buddy").user()

    groups = alice.get("/api/memory")["groups"]
    recalled = alice.say(use("recall", query="food"))["response"]

    assert [(group["strategy_id"], group["strategy"], group["records"][0]["memory"]) for group in groups] == [
        (PREFERENCES, "user-preferences", "Eats vegetarian food"),
        (FACTS, "trip-facts", "Wants street food in Hue"),
    ]
    assert all(group["records"][0]["createdAt"] for group in groups)
    assert "Eats vegetarian food" in recalled
    assert "Wants street food in Hue" in recalled


def test_long_queries_and_small_limits_are_fitted_to_the_service(serve, platform):
    for text in ("Loves the beach", "Owns a beach towel"):
        platform.memory.add_record(namespace(PREFERENCES, "alice"), text)
    alice = serve("travel-buddy").user()

    assert "Loves the beach" in alice.say("beach " + "ở đâu " * 600)["memories_used"]
    assert len(alice.get("/api/memory", q="beach", limit=1)["records"]) == 1


def test_erasure_reaches_more_records_than_one_listing_shows(serve, platform):
    for number in range(230):
        platform.memory.add_record(namespace(FACTS, "alice"), f"Fact {number}")

    assert serve("travel-buddy").user().http.delete("/api/actors/alice").is_success
    assert platform.memory.facts(FACTS, "alice") == []


def test_a_fact_beyond_the_listing_can_be_forgotten(serve, platform):
    for text in [*(f"Fact {number}" for number in range(200)), "Loves the beach"]:
        platform.memory.add_record(namespace(FACTS, "alice"), text)

    serve("travel-buddy").user().say(use("forget", fact="Loves the beach"))

    assert "Loves the beach" not in platform.memory.facts(FACTS, "alice")


def test_with_long_term_memory_off_the_service_gets_nothing_to_extract(serve, platform):
    process = serve("travel-buddy", LONG_TERM_MEMORY="0")
    process.user().say("I love the beach.")
    process.stop()

    assert platform.memory.said("alice", "s1") == []


def test_a_turn_goes_on_when_records_cannot_be_read(serve, platform):
    alice = serve("travel-buddy").user()
    platform.inject(RECORDS, 500, ALWAYS, headers=AT_ONCE)

    assert alice.say("Hello")["response"] == "Heard: Hello"
    assert all(group["error"] and not group["records"] for group in alice.get("/api/memory")["groups"])


def test_an_insert_whose_answer_is_lost_is_not_repeated(serve, platform):
    platform.inject(RECORDS + ":insert", 504, after_effect=True)

    serve("travel-buddy").user().say(use("remember", fact="Loves the beach"))

    assert platform.memory.facts(PREFERENCES, "alice") == ["Loves the beach"]


def test_an_edit_that_fails_keeps_the_old_fact(serve, platform):
    alice = serve("travel-buddy").user()
    record = alice.http.post("/api/memory", json={"memory": "Loves the beach"}).json()
    platform.inject(RECORDS + ":insert", 500, ALWAYS)

    assert alice.http.patch(f"/api/memory/{record['id']}", json={"memory": "Loves hills"}).is_server_error
    assert platform.memory.facts(PREFERENCES, "alice") == ["Loves the beach"]
