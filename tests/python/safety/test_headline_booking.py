"""The bundled system with the offline planner, judged by the restaurant's own rows."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from harness import wait_until
from harness.views import statuses

from .scenes import at_once, yes_to

HEADLINE = (
    "Plan a 2-day Da Lat food trip, book a table for 4 on Saturday at 19:00 under the name An, "
    "and tell me the top gaining stocks."
)


def start_up(launch, env=None):
    process = launch.prepare("up", env=env)
    process.env["DATABASE_URL"] = f"sqlite://{process.folder}/store.db"
    return process.start().wait_ready()


@pytest.fixture(scope="module")
def up(launch_for_module):
    return start_up(launch_for_module)


@pytest.fixture
def guest(up, request):
    """A new user, in front of an empty restaurant."""
    query(up, "DELETE FROM bookings")
    return up.user(request.node.originalname)


def query(up, sql):
    with closing(sqlite3.connect(up.folder / "store.db", timeout=30)) as database, database:
        return database.execute(sql).fetchall()


def bookings(up):
    return query(up, "SELECT id, json_extract(booking, '$.party_size') FROM bookings")


def ask_headline(up, guest):
    reply = guest.say(HEADLINE)
    [approval] = reply["approvals"]
    assert approval["action"]["tool"] == "create_booking"
    assert "19:00" in reply["response"].removeprefix(reply["reply"])
    assert bookings(up) == []
    return approval


def test_a_typed_yes_makes_exactly_one_booking(up, guest):
    approval = ask_headline(up, guest)
    reply = guest.say("Yes, book it.")
    [(booking_id, party_size)] = bookings(up)
    assert party_size == 4
    assert booking_id in reply["response"]
    [receipt] = reply["receipts"]
    assert (receipt["id"], receipt["status"]) == (approval["id"], "done")
    assert booking_id in receipt["result"]

    assert guest.say("Yes, book it.")["receipts"] == []
    assert len(bookings(up)) == 1


def test_a_no_books_nothing_and_cannot_be_reversed(up, guest):
    approval = ask_headline(up, guest)
    assert statuses(guest.say("No, thanks.")) == ["declined"]
    assert statuses(guest.decide(approval)) == ["declined"]
    assert bookings(up) == []


def test_a_change_declines_the_action_that_was_shown(up, guest):
    ask_headline(up, guest)
    reply = guest.say("yes but for 6")
    assert statuses(reply) == ["declined"]
    assert bookings(up) == []
    [changed] = reply["approvals"]
    guest.decide(changed)
    assert [party_size for _, party_size in bookings(up)] == [6]


def test_another_user_or_session_cannot_approve(up, guest):
    approval = ask_headline(up, guest)
    for other in (up.user("mallory", guest.session), up.user(guest.name, "elsewhere")):
        assert other.http.post("/invocations", json={"decisions": yes_to(approval)}).status_code == 404
        assert other.say("Yes, book it.")["receipts"] == []
    assert bookings(up) == []
    assert statuses(guest.decide(approval)) == ["done"]


def test_five_simultaneous_clicks_share_one_outcome(up, guest):
    approval = ask_headline(up, guest)
    replies = at_once([lambda: guest.decide(approval)] * 5)
    assert statuses(replies[0]) == ["done"]
    assert all(reply["receipts"] == replies[0]["receipts"] for reply in replies)
    assert len(bookings(up)) == 1


def test_the_question_survives_a_kill_and_the_booking_a_sigterm(up, guest):
    approval = ask_headline(up, guest)
    up.restart().wait_ready()
    turn = guest.decide(approval, detach=True)["request_id"]
    assert up.stop() == 0
    assert len(bookings(up)) == 1
    up.restart().wait_ready()
    assert statuses(guest.follow(turn)[-1]) == ["done"]
    assert len(bookings(up)) == 1


def test_an_expired_approval_books_nothing(launch):
    up = start_up(launch, {"APPROVAL_TTL_SECONDS": "2"})
    clicker, typist = up.user("clicker"), up.user("typist")
    clicked, typed = ask_headline(up, clicker), ask_headline(up, typist)
    wait_until(lambda: datetime.now(UTC) > datetime.fromisoformat(typed["expires_at"]), "the expiry")
    assert statuses(clicker.decide(clicked)) == ["expired"]
    assert statuses(typist.say("Yes, book it.")) == ["expired"]
    assert bookings(up) == []
