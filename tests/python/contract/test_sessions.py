"""Reading, exporting and deleting conversations."""

from agentbase.scripts import asked, exchange, transcript
from contract.world import BOOKING, facts, post, remember, session_ids

ODD_IDS = ["a+b", "a=b", "a~b", "a_b", "A_b", "a@b:c", ".", "..", "x" * 100, "x" * 128, "x" * 127 + "y", "+" * 128]


def in_path(text):
    """Clients fold a bare `.` or `..` into the path around it."""
    return text.replace(".", "%2E")


def listed_actors(user):
    return {actor["actorId"]: actor["sessions"] for actor in user.get("/api/actors")["actors"]}


def test_history_and_turns_are_paged_and_survive_a_crash(world, alice):
    messages = ["Một", "Hai 🌊", 'Ba "và" \\ bốn']
    replies = [alice.say(message) for message in messages]
    before = alice.turns()
    world.restart()

    assert transcript(alice) == exchange(*messages)
    assert transcript(alice, limit=3) == exchange(*messages)[-3:]
    assert alice.turns() == before
    [turn] = alice.get("/api/sessions/s1/turns", limit=1, before=3)["turns"]
    assert (turn["number"], turn["request_id"], turn["message"]) == (2, replies[1]["request_id"], "Hai 🌊")
    assert turn["events"][-1]["response"] == "Heard: Hai 🌊"


def test_sessions_are_titled_and_listed_by_their_latest_turn(world, alice):
    for session, message in [("a", "About Hue"), ("b", "About Hanoi"), ("c", "About Sapa"), ("a", "More")]:
        world.in_session(alice, session).say(message)
    world.restart()

    listed = [(session["id"], session["title"]) for session in alice.get("/api/sessions")["sessions"]]

    assert listed == [("a", "About Hue"), ("c", "About Sapa"), ("b", "About Hanoi")]
    assert listed_actors(alice)[alice.name] == ["a", "b", "c"]


def test_looking_at_a_session_does_not_create_it(alice):
    assert transcript(alice) == []
    assert session_ids(alice) == []
    assert alice.name not in listed_actors(alice)


def test_an_export_holds_all_of_one_user_and_nothing_of_another(world, alice, bob):
    alice.say("First")
    world.in_session(alice, "s2").say("Second")
    remember(alice, "Loves the beach")
    bob.say("Not hers")
    world.restart()

    export = alice.get(f"/api/actors/{alice.name}/export")

    said = {session["id"]: [turn["message"] for turn in session["turns"]] for session in export["sessions"]}
    assert said == {"s1": ["First"], "s2": ["Second"]}
    assert [record["memory"] for record in export["memories"]] == ["Loves the beach"]


def test_users_with_one_session_name_share_nothing(world, alice, bob):
    turn = alice.say("A secret")["request_id"]

    bob.say("Hello")

    assert asked(world.model.requests[-1]) == ["Hello"]
    assert bob.http.get(f"/api/turns/{turn}/events").status_code == 404
    assert bob.http.post(f"/api/turns/{turn}/cancel").status_code == 404
    assert bob.http.delete("/api/sessions/s1").is_success
    assert transcript(alice) == exchange("A secret")


def test_a_deleted_session_takes_its_keys_and_approvals_but_not_the_facts(world, alice):
    remember(alice, "Loves the beach")
    world.in_session(alice, "kept").say("Hello")
    [approval] = post(alice, "key", message=BOOKING).json()["approvals"]

    assert alice.http.delete("/api/sessions/s1").json() == {"status": "success"}
    world.restart()

    assert session_ids(alice) == listed_actors(alice)[alice.name] == ["kept"]
    assert post(alice, decisions=[{"id": approval["id"], "approve": True}]).status_code == 404
    assert post(alice, "key", message="Anew").is_success
    assert asked(world.model.requests[-1]) == ["Anew"]
    assert facts(alice) == ["Loves the beach"]


def test_deleting_a_session_stops_its_turn(world, alice):
    gate = world.hold("Slow")
    with alice.streaming(message="Slow") as events:
        world.wait_for_model("Slow")
        assert alice.http.delete("/api/sessions/s1").is_success
        gate.set()
        assert list(events)[-1]["type"] == "error"

    alice.say("Anew")
    world.restart()
    assert transcript(alice) == exchange("Anew")


def test_erasure_removes_one_user_whole(world, alice, bob):
    for user in (alice, world.in_session(alice, "s2"), bob):
        user.say("Hello")
        remember(user, "Loves the beach")
    world.restart()

    assert alice.http.delete(f"/api/actors/{alice.name}").json() == {"status": "success"}
    world.restart()

    assert alice.name not in listed_actors(alice)
    assert alice.get(f"/api/actors/{alice.name}/export") == {"actor": alice.name, "memories": [], "sessions": []}
    assert (transcript(bob), facts(bob)) == (exchange("Hello"), ["Loves the beach"])


def test_every_accepted_user_id_works_and_stays_apart(world):
    users = [world.process.user(name) for name in ODD_IDS]
    for user in users:
        user.say(f"From {user.name}")
        remember(user, f"Is {user.name}")
    world.restart()

    assert set(ODD_IDS) <= set(listed_actors(users[0]))
    for user in users:
        assert (transcript(user), facts(user)) == (exchange(f"From {user.name}"), [f"Is {user.name}"])
        assert user.http.delete(f"/api/actors/{in_path(user.name)}").is_success
        assert (transcript(user), facts(user)) == ([], [])


def test_every_accepted_session_id_works_and_stays_apart(world, alice):
    sessions = [world.in_session(alice, session) for session in ODD_IDS]
    for user in sessions:
        user.say(f"In {user.session}")
    world.restart()

    assert sorted(session_ids(alice)) == sorted(ODD_IDS)
    for user in sessions:
        assert transcript(user) == exchange(f"In {user.session}")
        assert user.http.delete(f"/api/sessions/{in_path(user.session)}").is_success
    assert session_ids(alice) == []
