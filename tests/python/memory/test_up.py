"""Memory across the bundled system, with the offline planner."""

import sqlite3
from contextlib import closing

import pytest

from .routes import delete, facts, records, wait_for_fact

INTRODUCTION = "I love the beach, I'm vegetarian, budget ~5M VND, going to Da Nang in June"
DETAILS = ("beach", "vegetarian", "5M", "Da Nang")
BOOKING = "Book a table for 2 tomorrow at 19:00 under the name Lan"


@pytest.fixture(scope="module")
def system(launch_for_module):
    return launch_for_module("up").wait_ready()


def test_a_new_session_after_a_restart_uses_what_alice_said_and_bob_gets_none_of_it(system):
    alice = system.user("alice")
    alice.say(INTRODUCTION)
    system.stop()
    system.restart().wait_ready()
    for detail in DETAILS:
        wait_for_fact(alice, detail)
    reply = system.user("alice", "s2").say("Where should I go next?")
    assert all(detail in " ".join(reply["memories_used"]) for detail in DETAILS)
    assert "beach" in reply["response"].lower()
    assert "vegetarian" in reply["response"].lower()
    other = system.user("bob", "s2").say("Where should I go next?")
    assert other["memories_used"] == []
    assert other["response"] != reply["response"]
    assert "vegetarian" not in other["response"].lower()


@pytest.mark.parametrize(
    ("statement", "need"), [("I'm vegetarian", "vegetarian"), ("I'm allergic to peanuts", "peanut")]
)
def test_a_diet_or_an_allergy_reaches_the_booking_notes(system, statement, need):
    system.user(need).say(statement)
    wait_for_fact(system.user(need), need)
    guest = system.user(need, "s2")
    [approval] = guest.say(BOOKING)["approvals"]
    assert need in approval["action"]["arguments"]["notes"].lower()
    [receipt] = guest.decide(approval)["receipts"]
    assert receipt["status"] == "done"
    assert need in receipt["result"].lower()


def test_only_the_agent_that_hears_the_user_writes_so_forgetting_works_everywhere(system):
    carol = system.user("carol")
    carol.say("I'm vegetarian. Plan two days in Hue")
    wait_for_fact(carol, "vegetarian")
    assert not any(record["relayed"] for record in records(carol))
    for record in records(carol):
        delete(carol, record)
    reply = system.user("carol", "s2").say(f"Where should I go next? {BOOKING}")
    assert "vegetarian" not in str(reply).lower()
    assert not any("vegetarian" in fact for fact in facts(carol))


def test_asking_to_forget_forgets(system):
    dan = system.user("dan")
    dan.say("I'm allergic to peanuts")
    wait_for_fact(dan, "peanuts")
    dan.say("Forget that I'm allergic to peanuts")
    dan.say("I love kites")
    wait_for_fact(dan, "kites")
    assert len(facts(dan)) == 1


def test_erasure_reaches_the_agents_behind(system):
    def agents_with_a_conversation():
        [path] = system.folder.rglob("*.db")
        with closing(sqlite3.connect(path)) as database:
            return {agent for (agent,) in database.execute("SELECT agent FROM conversations WHERE user_id = 'erin'")}

    erin = system.user("erin")
    erin.say(f"I'm allergic to peanuts. Plan two days in Hue. {BOOKING}")
    assert agents_with_a_conversation() == {"trip-concierge", "travel-buddy", "restaurant"}
    erin.http.delete("/api/actors/erin").raise_for_status()
    assert agents_with_a_conversation() == set()


def test_trip_concierge_alone_has_memory_only_when_asked(launch, model, agent):
    server = launch("serve", env=model.env | agent.env())
    assert server.user().get("/api/info")["memory"] is False
    assert server.restart({"LONG_TERM_MEMORY": "1"}).user().get("/api/info")["memory"] is True
