"""The agent as a model, through the official SDK."""

import base64
import json

import openai
import pytest

from files.samples import image
from harness import fail, wait_until
from timers.steps import after, remind, unprompted

from .guests import CHAT_HEADER, OpenAIGuest, openai_client, unique
from .house import pictures_seen

HELLO = [{"role": "user", "content": "Hello"}]
# In the form of each program's own prompt.
OPEN_WEBUI = (
    "### Task:\nGenerate a concise, 3-5 word title summarizing the chat history.\n### Output:\n"
    'JSON format: { "title": "..." }\n<chat_history>\nUSER: A table\nASSISTANT: When?\n</chat_history>'
)
LIBRECHAT = "Provide a concise, 5-word-or-less title for the conversation.\n\nConversation:\nUser: A table\nAI: When?"

either_way = pytest.mark.parametrize("header", [True, False], ids=["header", "history"])


def test_the_agent_is_the_only_model(house):
    models = openai_client(house.desk).models
    assert [model.id for model in models.list()] == [models.retrieve("desk").id] == ["desk"]
    with pytest.raises(openai.NotFoundError):
        models.retrieve("another")


@pytest.mark.parametrize(
    ("key", "request_", "status"),
    [
        ({"key": "wrong"}, {}, 401),
        ({}, {"user": openai.omit}, 400),
        ({}, {"n": 2}, 400),
        ({}, {"messages": [{"role": "assistant", "content": "Hello"}]}, 400),
        ({}, {"messages": [{"role": "user", "content": "x" * 4001}]}, 400),
    ],
)
def test_a_refusal_has_openais_shape(house, key, request_, status):
    with pytest.raises(openai.APIStatusError) as refusal:
        openai_client(house.desk, **key).chat.completions.create(
            **{"model": "desk", "messages": HELLO, "user": "alice"} | request_
        )
    assert (refusal.value.status_code, refusal.value.type) == (status, "invalid_request_error")
    assert refusal.value.body["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_turn_is_an_error_and_can_be_tried_again(house, stream):
    guest = OpenAIGuest(house.desk, stream)
    house.model.queue(fail(404))
    with pytest.raises(openai.APIError) as failure:
        guest.say("Hello")
    assert failure.value.type == "server_error"
    assert guest.say("Hello") == "You said: Hello"


def test_a_stream_ends_with_its_usage(house):
    *_, last, counted = openai_client(house.desk).chat.completions.create(
        model="desk", messages=HELLO, user=unique("user"), stream=True, stream_options={"include_usage": True}
    )
    assert last.choices[0].finish_reason == "stop" and counted.usage.total_tokens > 0


def test_a_title_request_is_no_turn(house, table):
    guest = OpenAIGuest(house.desk)
    guest.say(f"book {table}")
    assert json.loads(guest.complete([], OPEN_WEBUI))["title"] == "A table"
    assert guest.complete([], LIBRECHAT) == "A table"
    assert len(house.desk.user(guest.name, guest.chat).turns()) == 1
    assert "Done" in guest.decide(True)


def test_a_users_own_question_about_a_title_is_a_turn(house):
    question = "Suggest a short title for my talk on chat bots"
    assert OpenAIGuest(house.desk).say(question) == f"You said: {question}"


@either_way
def test_regenerating_a_yes_does_not_approve_a_later_card_with_the_same_words(house, table, header):
    guest = OpenAIGuest(house.desk, header=header)
    guest.say(f"book {table}")
    receipt = guest.decide(True)
    guest.say(f"book {table}")
    assert guest.repeat() == receipt
    assert house.bookings(table) == 1


@either_way
@pytest.mark.parametrize("kept", [0, 2], ids=["first", "second"])
def test_editing_an_old_message_into_a_yes_approves_nothing(house, table, header, kept):
    guest = OpenAIGuest(house.desk, header=header)
    for message in ("Hello", "Is there parking?", f"book {table}"):
        guest.say(message)
    guest.complete(guest.history[:kept], "yes")
    assert house.bookings(table) == 0


@either_way
def test_two_chats_with_the_same_first_message_stay_apart(house, header):
    first = OpenAIGuest(house.desk, header=header)
    second = OpenAIGuest(house.desk, header=header, name=first.name)
    kept, dropped = unique("T"), unique("T")
    for guest, table in ((first, kept), (second, dropped)):
        guest.say("Hello")
        guest.say(f"book {table}")
    assert kept in first.decide(True) and dropped in second.decide(False)
    assert (house.bookings(kept), house.bookings(dropped)) == (1, 0)


@either_way
def test_regenerating_a_yes_does_not_approve_the_same_card_in_another_chat(house, table, header):
    first = OpenAIGuest(house.desk, header=header)
    first.say(f"book {table}")
    first.decide(True)
    OpenAIGuest(house.desk, header=header, name=first.name).say(f"book {table}")
    first.repeat()
    assert house.bookings(table) == 1


def test_a_client_that_names_its_session_need_not_resend_the_history(house, table):
    guest = OpenAIGuest(house.desk, header=False)
    session = {"X-GreenNode-AgentBase-Session-Id": guest.chat}
    guest.complete([], f"book {table}", extra_headers=session)
    once = session | {"Idempotency-Key": unique("key")}
    receipt = guest.complete([], "yes", extra_headers=once)
    assert "Done" in receipt and guest.complete([], "yes", extra_headers=once) == receipt
    assert house.bookings(table) == 1


def test_a_key_that_is_used_for_another_message_is_refused(house):
    guest, key = OpenAIGuest(house.desk), {"Idempotency-Key": unique("key")}
    guest.complete([], "Hello", extra_headers=key)
    with pytest.raises(openai.APIStatusError) as refusal:
        guest.complete([], "Bye", extra_headers=key)
    assert refusal.value.status_code in (409, 422)


def test_an_image_is_read_from_its_data_and_never_fetched(house):
    guest = OpenAIGuest(house.desk)

    def show(url):
        return guest.complete(
            [], [{"type": "text", "text": "My bill"}, {"type": "image_url", "image_url": {"url": url}}]
        )

    with pytest.raises(openai.BadRequestError):
        show(f"{house.zalo.url}/bill.png")
    assert show("data:image/png;base64," + base64.b64encode(image()).decode()) == "I see a picture."
    assert len(pictures_seen(house.model)) == 1


def test_a_reminder_opens_the_next_answer(house):
    guest = OpenAIGuest(house.desk)
    guest.say("Hello")
    user = house.desk.user(guest.name, guest.chat)
    remind(user, at=after(0))
    wait_until(lambda: unprompted(user, "reminder"), "the reminder")
    assert "Pills" in guest.say("Any news?")
    assert "Pills" not in guest.say("And now?")


@either_way
def test_another_users_token_cannot_answer_a_card_whatever_it_names(house, issuer, table, header):
    owner = OpenAIGuest(house.desk, header=header)
    owner.say(f"book {table}")
    other = OpenAIGuest(house.desk, name=owner.name)
    headers = {"X-OpenWebUI-User-Id": owner.name} | ({CHAT_HEADER: owner.chat} if header else {})
    other.client = openai_client(house.desk, issuer.token(unique("user")), headers)
    assert table not in other.complete(owner.history, "yes")
    assert house.bookings(table) == 0
    assert "Done" in owner.decide(True)
