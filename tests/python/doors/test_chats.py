"""Telegram and Zalo: what arrives, and what is delivered."""

import pytest

from files.samples import image
from harness import wait_until
from safety.scenes import settled
from timers.steps import after, remind

from .guests import ChatGuest, unique
from .house import LINES, next_tries, pictures_seen, wait_for_outbox
from .services import IDS, Refused, covered


@pytest.fixture(params=["telegram", "zalo"])
def service(request, house):
    service = getattr(house, request.param)
    yield service
    service.obstacle = lambda message: None


def refusing(words, code):
    """An obstacle to the messages that hold these words, and the list of those that met it."""
    refused = []

    def obstacle(message):
        if words in message["text"]:
            refused.append(message)
            raise Refused(code, "Refused")

    return obstacle, refused


def test_an_update_needs_the_secret_that_was_registered(service):
    guest = ChatGuest(service)
    assert [service.post(guest.update("Forged"), secret) for secret in ("", "wrong", service.token)] == [403] * 3
    assert service.webhook["url"] == f"https://desk.example.com/channels/{service.name}"
    guest.say("Hello")
    assert guest.texts == ["You said: Hello"]


def test_a_message_that_is_delivered_again_is_one_turn_and_one_reply(service):
    guest = ChatGuest(service)
    update = guest.update("Hello")
    guest.send(update)
    service.deliver(update)
    guest.say("Bye")
    assert guest.texts == ["You said: Hello", "You said: Bye"]


def test_a_long_reply_goes_on_in_order_after_a_failing_send_and_a_crash(house, service):
    guest = ChatGuest(service)
    service.obstacle, refused = refusing(LINES[250], 502)
    guest.say("menu")
    service.deliver(guest.update("Thanks"))
    settled(guest.user)
    wait_until(lambda: any(0.5 < seconds < 5 for seconds in next_tries(house.desk)), "a pause between tries")
    house.desk.restart().wait_ready()
    service.obstacle = lambda message: None

    guest.hears("You said: Thanks")
    assert refused and "\n\n".join(guest.texts).split("\n\n") == [*LINES, "You said: Thanks"]


@pytest.mark.parametrize("code", [502, 400], ids=["waiting", "given up"])
def test_a_typed_yes_does_not_approve_a_card_that_never_arrived(house, service, table, code):
    guest = ChatGuest(service)
    service.obstacle, refused = refusing(table, code)
    service.deliver(guest.update(f"book {table}"))
    wait_until(lambda: refused, "the card to be refused")
    service.deliver(guest.update("yes"))
    settled(guest.user)
    assert house.bookings(table) == 0


def test_markup_stays_text_and_a_link_shows_its_address(house, service):
    guest = ChatGuest(service)
    text = guest.say("😀 **bold** <b>tag</b> [bank](https://a.example) `x_y`")
    assert "😀 bold <b>tag</b> bank (https://a.example)" in text and "x_y" in text
    if service is house.telegram:
        [message] = guest.messages
        assert [(one["type"], covered(text, one)) for one in message["entities"]] == [("bold", "bold"), ("code", "x_y")]
        assert "parse_mode" not in message and message["link_preview_options"] == {"is_disabled": True}


def test_a_card_shows_its_values_exactly(service):
    assert "**a** [b](c) <i>😀" in ChatGuest(service).say("book **a** [b](c) <i>😀")


def test_a_photo_reaches_the_model_and_other_kinds_are_answered_without_it(house, service):
    guest = ChatGuest(service)
    assert "not that kind of message" in guest.say()
    assert guest.say("My bill", photo=image(format="JPEG")) == "I see a picture."
    assert len(pictures_seen(house.model)) == 1

    gone = guest.update(photo=b"gone")
    service.files.clear()
    assert "could not be opened" in guest.send(gone)
    assert len(guest.user.turns()) == 1


def test_a_reminder_and_an_approvers_outcome_are_delivered(house, service):
    guest, hall = ChatGuest(service), unique("Hall")
    guest.say(f"book {hall}")
    assert "Waiting for manager" in guest.decide(True)
    boss = house.desk.user("boss")
    [card] = [one for one in boss.get("/api/approvals")["approvals"] if one["user"] == guest.user.name]
    assert boss.http.post(f"/api/approvals/{card['id']}", json={"approve": True}).status_code == 200
    assert hall in guest.hears("Approved by manager")
    assert house.bookings(hall) == 1

    remind(guest.user, at=after(0))
    guest.hears("Pills")


def test_in_a_group_only_the_asker_approves(house, service, table):
    group = -next(IDS)
    asker, other = ChatGuest(service, group), ChatGuest(service, group)
    mention = "@desk_bot " if service is house.telegram else ""
    asker.say(f"{mention}book {table}")
    other.say(f"{mention}yes")
    if service is house.telegram:
        click = other.click(True)
        service.deliver(click)
        assert service.alerts[click["callback_query"]["id"]] == "Only the person who asked can decide this."
        service.deliver(asker.update("yes"))
        assert len(settled(asker.user)) == 1
    assert house.bookings(table) == 0

    assert "Done" in asker.say(f"{mention}yes")
    assert house.bookings(table) == 1


def test_a_forwarded_yes_approves_nothing(house, table):
    guest = ChatGuest(house.telegram)
    guest.say(f"book {table}")
    guest.say("yes", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "Someone"})
    assert house.bookings(table) == 0


def test_a_button_of_a_decided_card_says_what_became_of_it(house, table):
    guest = ChatGuest(house.telegram)
    guest.say(f"book {table}")
    guest.decide(True)
    late_no = guest.click(False)
    house.telegram.deliver(late_no)
    alert = house.telegram.alerts[late_no["callback_query"]["id"]]
    assert "decided already" in alert and "Done" in alert
    wait_for_outbox(house.desk)
    assert (len(guest.messages), house.bookings(table)) == (2, 1)
