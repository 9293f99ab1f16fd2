"""Long-term memory, through its routes and through the model's tools."""

from agentbase.scripts import shown, use
from contract.world import facts, remember
from harness.views import search


def test_facts_are_stored_as_given_grouped_and_newest_first(world, alice):
    record = remember(alice, "Ăn chay, không hành")
    remember(alice, "Goes to Hue in June", strategy="trip-facts")
    remember(alice, "Loves the beach")
    world.restart()

    groups = alice.get("/api/memory")["groups"]

    assert [(group["strategy"], [found["memory"] for found in group["records"]]) for group in groups] == [
        ("user-preferences", ["Loves the beach", "Ăn chay, không hành"]),
        ("trip-facts", ["Goes to Hue in June"]),
    ]
    assert groups[0]["records"][1] == record
    assert record.keys() >= {"id", "memory", "strategy", "source", "relayed", "createdAt", "expiresAt"}


def test_a_repeat_makes_no_second_record(alice):
    assert remember(alice, "Loves the beach")["id"] == remember(alice, "Loves the beach")["id"]
    alice.say(use("remember", fact="Loves the beach"))

    assert facts(alice) == ["Loves the beach"]


def test_a_fact_has_one_to_two_thousand_characters(alice):
    for text in ("", "ă" * 2001):
        assert alice.http.post("/api/memory", json={"memory": text}).status_code == 400
    remember(alice, "ă" * 2000)

    assert facts(alice) == ["ă" * 2000]


def test_search_puts_the_best_first_and_keeps_to_the_limit(alice):
    for text in ("Owns a beach towel", "Plays chess", "Loves a quiet beach", "Reads novels"):
        remember(alice, text)

    first, second = alice.get("/api/memory", q="quiet beach")["records"][:2]

    assert (first["memory"], second["memory"]) == ("Loves a quiet beach", "Owns a beach towel")
    assert first["score"] > second["score"]
    assert search(alice, "quiet beach", limit=1) == ["Loves a quiet beach"]


def test_an_edit_replaces_the_text_everywhere(alice):
    record = remember(alice, "Goes to Hue", strategy="trip-facts")

    edited = alice.http.patch(f"/api/memory/{record['id']}", json={"memory": "Visits Sapa"}).json()

    assert (edited["memory"], edited["strategy"]) == ("Visits Sapa", "trip-facts")
    assert facts(alice) == search(alice, "Sapa") == ["Visits Sapa"]
    assert "Goes to Hue" not in search(alice, "Hue")
    assert alice.http.delete(f"/api/memory/{edited['id']}").is_success


def test_an_edit_to_the_same_text_keeps_the_fact(alice):
    record = remember(alice, "Loves the beach")

    assert alice.http.patch(f"/api/memory/{record['id']}", json={"memory": "Loves the beach"}).is_success
    assert facts(alice) == ["Loves the beach"]


def test_a_deleted_fact_is_gone_from_listing_search_and_recall(alice):
    record = remember(alice, "Loves the beach")

    assert alice.http.delete(f"/api/memory/{record['id']}").json() == {"status": "success"}

    assert facts(alice) == search(alice, "beach") == alice.say("Which beach?")["memories_used"] == []
    assert alice.http.delete(f"/api/memory/{record['id']}").status_code == 404


def test_one_users_facts_are_out_of_anothers_reach(alice, bob):
    path = f"/api/memory/{remember(alice, 'Loves the beach')['id']}"

    assert facts(bob) == search(bob, "beach") == bob.say("Which beach?")["memories_used"] == []
    assert bob.http.patch(path, json={"memory": "Hates the beach"}).status_code == 404
    assert bob.http.delete(path).status_code == 404
    assert facts(alice) == ["Loves the beach"]


def test_the_model_remembers_is_reminded_and_forgets(world, alice):
    remember(alice, "Plays chess")
    assert "Loves the beach" in alice.say(use("remember", fact="Loves the beach"))["memories_used"]

    later = world.in_session(alice, "s2")
    assert "Loves the beach" in later.say("Which beach next?")["memories_used"]
    assert "Loves the beach" in shown(world.model.requests[-1])

    later.say(use("forget", fact="Loves the beach"))
    assert facts(alice) == ["Plays chess"]
