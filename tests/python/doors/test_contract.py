"""What holds at every door."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from safety.scenes import answer_after
from safety.tables import confirm

from .guests import unique
from .house import DOORS

pytestmark = pytest.mark.parametrize("door", DOORS)


def test_a_card_outlasts_a_side_question_and_a_yes_sends_it_once(house, door, table):
    guest = house.guest(door)
    card = guest.say(f"book {table}")
    assert "Please confirm." in card and table in card

    aside = guest.say("Is there parking?")
    assert "There is parking." in aside and table in aside
    assert house.bookings(table) == 0

    receipt = guest.decide(True)
    assert "Done" in receipt and table in receipt
    assert house.bookings(table) == 1


def test_a_no_sends_nothing_and_a_later_yes_does_not_undo_it(house, door, table):
    guest = house.guest(door)
    guest.say(f"book {table}")
    assert "Declined, so not sent" in guest.decide(False)
    assert "Done" not in guest.say("yes")
    assert house.bookings(table) == 0


def test_a_yes_that_is_delivered_again_sends_nothing_and_approves_no_later_card(house, door, table):
    guest, later = house.guest(door), unique("T")
    guest.say(f"book {table}")
    guest.decide(True)
    guest.repeat()
    guest.say(f"book {later}")
    guest.repeat()

    assert later in guest.say("Is there parking?")
    assert (house.bookings(table), house.bookings(later)) == (1, 0)


@pytest.fixture(scope="module")
def crashed(shared_house):
    """All doors share two crashes: one with their cards open, and one with their writes unanswered."""
    house, gate = shared_house, threading.Event()
    guests = {door: (house.guest(door), unique("T")) for door in DOORS}
    for guest, table in guests.values():
        guest.say(f"book {table}")
    house.crash()
    house.tables.answer = answer_after(gate)
    with ThreadPoolExecutor(len(guests)) as pool:
        try:
            for guest, _ in guests.values():
                pool.submit(guest.decide, True)
            wait_until(lambda: all(house.bookings(table) for _, table in guests.values()), "every write to arrive")
            house.crash()
        finally:
            house.tables.answer = confirm
            gate.set()
    return guests


def test_a_crash_keeps_the_card_and_a_write_that_it_cuts_off_is_reported_and_not_repeated(house, crashed, door):
    guest, table = crashed[door]
    told = guest.repeat()
    assert "unknown" in told and table in told
    assert "An earlier attempt may already have gone through." in guest.say(f"book {table}")
    assert house.bookings(table) == 1
