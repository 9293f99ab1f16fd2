"""What people type after the first sentence. The offline planner gets it right, asks, or says that it cannot."""

import re
import unicodedata
from datetime import date, timedelta

import pytest

from memory.routes import facts, wait_for_fact

SATURDAY = date.today() + timedelta(14 + (5 - date.today().weekday()) % 7)
DAY = f"Saturday {SATURDAY.day} {SATURDAY:%B}"
ON_DAY = {"date": str(SATURDAY)}


def talk(guest, *messages):
    return [guest.say(message, keep_approvals=True) for message in messages][-1]


def card(reply):
    [approval] = reply["approvals"]
    return approval["action"]["tool"], approval["action"]["arguments"], approval["summary"]


def book(guest, time, party=2):
    reply = talk(guest, f"Book a table for {party} on {DAY} at {time}", "yes")
    return re.search("bk-[0-9a-f]{8}", reply["reply"])[0]


@pytest.mark.parametrize(
    ("messages", "wanted"),
    [
        ([f"Book a table for 4 on {DAY} at 19:00", "Actually, make it 6"], ON_DAY | {"party_size": 6}),
        ([f"Book a table for 4 on {DAY} at 19:00", "Show the menu", "change it to 8pm"], {"time": "20:00"}),
        ([f"Book a table on {DAY} at 19:00", "4"], ON_DAY | {"party_size": 4}),
        ([f"Book a table for 2 adults and 2 children on {DAY} at 7:30", "pm"], {"party_size": 4, "time": "19:30"}),
        ([f"Book dinner for 2 on {DAY} at 7:30"], ON_DAY | {"time": "19:30"}),
        ([f"Book a table for 2 on {DAY} at 23:00", "21:00"], ON_DAY | {"time": "21:00"}),
        (["Đặt bàn cho mười hai người tối mai lúc 7 giờ rưỡi"], {"party_size": 12, "time": "19:30"}),
        ([unicodedata.normalize("NFD", "Đặt bàn bốn người trưa mai 11h30 tên Hùng")], {"customer": "Hùng"}),
        (["Can I get a table for three tomorrow at 7pm? name's Okafor"], {"customer": "Okafor"}),
        (["Book a table for 2 tomorrow at 7:30pm"], {"time": "19:30"}),
        (["Đặt bàn ngày mai 19h 10 người"], {"time": "19:00", "party_size": 10}),
        (["Book a table for 4 tomorrow at 19:00", "and 2 children"], {"party_size": 4}),
        (["Book a table for 4 tomorrow at 19:00", "and 2 people too", "6"], {"party_size": 6}),
        (["Book a table for 4 tomorrow at 19:00", "make it lunch on Friday", "12:30"], {"time": "12:30"}),
        (["Book a table for 4 tomorrow at 19:00", "Is there a table for 2 on Friday at 8pm?"], {"party_size": 4}),
        (["Tôi dị ứng tôm và cua. Đặt bàn 2 người 7h tối mai"], {"notes": "Tôi dị ứng tôm và cua."}),
        (["đặt bàn", "ngày mai", "19h", "4"], {"party_size": 4, "time": "19:00"}),
        (["Book a table for 2 tomorrow at 19:00", "I'm allergic to eggs"], {"notes": "I'm allergic to eggs."}),
    ],
)
def test_the_card_has_what_was_meant(guest, messages, wanted):
    tool, arguments, summary = card(talk(guest, *messages))
    assert (tool, {name: arguments.get(name) for name in wanted}) == ("create_booking", wanted)
    assert "Quán Ngon 123" in summary


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("Book a flight for 2 tomorrow at 19:00", "“flight”"),
        ("Book a hotel for 2 tomorrow at 14:00", "“hotel”"),
        ("Book a table at Pizza Roma for 2 tomorrow at 19:00", "“pizza roma”"),
        ("Book a table for 2 tomorrow at 19:00, no peanuts", "I need a language model"),
        ("Book a table for 2 tomorrow at 19:00, do not use peanuts", "I need a language model"),
        ("Đặt bàn cho ba mẹ 7h tối mai", "chưa hiểu"),
        ("Đặt bàn cho chị Mai 4 người 7h tối", "cho mình biết ngày"),
        ("Đặt bàn 4 người 7h tối mai ở quán Hàng Da", "“hàng da”"),
        ("Book a table for 2 every Friday at 19:00", "“every”"),
        ("Book a table for 2 tomorrow at 7:30", "the time"),
        ("Book a table for 4-6 people tomorrow at 19:00", "the number of guests?"),
        (f"Book a table for 2 on Sunday {SATURDAY.day} {SATURDAY:%B} at 19:00", "the date?"),
        ("Book a table for 20 people tomorrow at 19:00", "1 to 12 guests"),
        ("Book a table for 2 tomorrow at 23:00", "20:00, 20:30, 21:00"),
        ("Book a table for 2 on 2020-01-05 at 19:00", "That time has passed. The nearest free times"),
        ("Đặt bàn 2 người ngày mai lúc 23:00", "Quán nhận khách từ 10:00 đến 21:00"),
        ("Don't book a table for 4 tomorrow at 19:00", "Understood."),
        ("Do I have any bookings?", "You have no upcoming bookings."),
        ("Yes, go ahead", "Nothing is waiting for your yes."),
        ("Cancel my booking", "You have no upcoming bookings."),
    ],
)
def test_what_is_unclear_or_impossible_gets_no_card(guest, message, said):
    reply = talk(guest, message)
    assert (reply["approvals"], said in reply["reply"]) == ([], True), reply["reply"]


def test_a_full_slot_and_a_repeat_with_other_details_get_no_card(system, guest):
    booking = book(guest, "12:00", party=12)
    repeat = talk(guest, f"Book a table for 6 on {DAY} at 12:00")
    full = talk(system.user("latecomer"), f"Book a table for 12 on {DAY} at 12:00")

    assert (repeat["approvals"], full["approvals"]) == ([], [])
    assert booking in repeat["reply"]
    assert "No table is free" in full["reply"] and "10:00, 14:00, 14:30" in full["reply"]


def test_a_specialist_answers_a_bare_name_in_the_language_of_the_conversation(guest):
    assert "From sample data." in talk(guest, "Hello there", "Hoi An?")["reply"]


def test_a_yes_with_a_verb_only_books(guest):
    reply = talk(guest, "Đặt bàn 2 người ngày mai lúc 18:00", "Ừ, đặt giúp mình nhé")
    assert [receipt["status"] for receipt in reply["receipts"]] == ["done"]
    assert reply["reply"].startswith("Bàn của bạn đã được đặt.") and "chưa" not in reply["reply"]


def test_the_only_booking_is_changed_and_cancelled_without_its_id(guest):
    booking = book(guest, "19:00", party=4)
    assert card(talk(guest, "move it to 8pm"))[:2] == ("change_booking", {"booking_id": booking, "time": "20:00"})
    talk(guest, "yes")
    assert card(talk(guest, "Cancel my booking"))[2] == f"Cancel the table for 4 at Quán Ngon 123 on {DAY}, 20:00"


def test_of_two_bookings_only_the_one_that_is_meant_is_cancelled(guest):
    first, second = book(guest, "15:00"), book(guest, "18:00")
    assert card(talk(guest, f"Cancel {first} and keep {second}"))[1] == {"booking_id": first}
    assert talk(guest, "no", "Cancel my booking at 15:00 and keep the 15:00 one")["approvals"] == []
    assert talk(guest, "Cancel my booking")["approvals"] == []
    assert card(talk(guest, "the one at 18:00"))[1] == {"booking_id": second}


def test_calling_a_card_off_does_not_reach_an_earlier_booking(guest):
    book(guest, "10:00")
    assert talk(guest, "Book a table for 2 tomorrow at 13:00", "cancel it")["approvals"] == []


def test_the_button_to_check_an_outcome_lists_the_bookings(guest):
    booking = book(guest, "21:00")
    assert booking in talk(guest, "Check whether that went through, without doing it again.")["reply"]


@pytest.mark.parametrize(
    ("messages", "kept"),
    [
        (["I'm vegetarian and allergic to shellfish", "I eat fish now"], ["shellfish", "fish now"]),
        (["I'm vegetarian with a peanut allergy", "I eat fish now"], ["peanut", "fish now"]),
        (["I'm vegetarian", "Forget the vegetarian restaurant, just show me the menu"], ["vegetarian"]),
        (
            [
                "I have a severe peanut allergy",
                "Forget that I have a severe peanut allergy. I have a severe shrimp allergy.",
            ],
            ["shrimp"],
        ),
        (["I'm allergic to shrimp", "Forget the shrimp, just show me the menu"], ["shrimp"]),
        (["I'm allergic to nuts and shellfish", "Forget that I'm allergic to shellfish"], ["nuts"]),
        (["I'm allergic to nuts", "Forget that I'm allergic to nuts. Actually allergic to milk"], ["milk"]),
        (["Tôi dị ứng dứa", "Tôi dị ứng dừa"], ["dứa", "dừa"]),
        (["Tôi dị ứng sữa", "Quên sứa đi"], ["sữa"]),
        (["Tôi ăn chay", "Tôi ăn cà tím"], ["chay"]),
        (["Book a table for 2 tomorrow at 7pm, don't forget I'm allergic to shrimp"], ["shrimp"]),
        (["Tôi dị ứng tôm", "Quên tôm đi. Tôi dị ứng cua"], ["cua"]),
        (["My budget is 5 million", "Forget that my budget is 5 million. My budget is 8 million."], ["8 million"]),
        (["I'm going to Hue in June", "Forget that I'm going to Hue in June. I'm going to Hue in July."], ["July"]),
    ],
)
def test_a_correction_keeps_the_new_fact_and_touches_no_other(guest, messages, kept):
    for number, message in enumerate(messages):
        talk(guest, message, f"I love kite{number}")
        wait_for_fact(guest, f"kite{number}")
    left = [fact for fact in facts(guest) if "kite" not in fact]
    assert len(left) == len(kept) and all(any(words in fact for fact in left) for words in kept), left
