"""Pins reach a booking, and deleting, exporting and erasing cover the agents behind and the restaurant."""

from memory.routes import facts, wait_for_fact

BOOKING = "Book a table for 2 tomorrow at 19:00 under the name Lan"


def notes(guest):
    return guest.say(BOOKING)["approvals"][0]["action"]["arguments"].get("notes", "")


def test_what_is_pinned_reaches_the_booking_past_any_number_of_other_facts(guest):
    def add(text):
        return guest.http.post("/api/memory", json={"memory": text}).json()

    allergy, seat = add("I am allergic to peanuts"), add("I sit by the window")
    for number in range(150):
        add(f"I love to book a table tomorrow with friend number {number}")
    assert (allergy["pinned"], seat["pinned"], notes(guest)) == (True, False, "I am allergic to peanuts.")

    for record, pinned in [(allergy, False), (seat, True)]:
        assert guest.http.patch(f"/api/memory/{record['id']}", json={"pinned": pinned}).json()["pinned"] is pinned
    assert notes(guest) == "I sit by the window."


def test_a_deleted_chat_takes_the_agents_copies_and_leaves_its_facts_and_other_chats(system):
    def copies():
        return sorted(session["agent"] for session in ann.get("/api/actors/ann/export").get("agent_sessions", []))

    ann = system.user("ann")
    system.user("ann", "s2").say("Show me the menu")
    ann.say(f"I'm allergic to eggs. Plan two days in Hue. {BOOKING}")
    ann.http.delete("/api/sessions/s1").raise_for_status()

    assert copies() == ["restaurant"]
    assert facts(ann) == ["I'm allergic to eggs"]


def test_bookings_are_exported_and_erased(system):
    bo, other = system.user("bo"), system.user("other")
    bo.say("I'm allergic to sesame")
    wait_for_fact(bo, "sesame")
    for guest in (bo, other):
        guest.decide(guest.say(BOOKING)["approvals"][0])

    [booking] = bo.get("/api/actors/bo/export")["bookings"]
    assert (booking["customer"], booking["notes"]) == ("Lan", "I'm allergic to sesame.")

    bo.http.delete("/api/actors/bo").raise_for_status()
    assert not any(b"sesame" in path.read_bytes() for path in system.folder.rglob("*.db*"))
    assert bo.say("Show my bookings")["reply"] == "You have no upcoming bookings."
    assert len(other.get("/api/actors/other/export")["bookings"]) == 1
