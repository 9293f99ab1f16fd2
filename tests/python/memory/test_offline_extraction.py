"""With no model, simple first-person statements are still remembered and corrected."""

import pytest

from harness.views import search

from .routes import facts, wait_for_fact


def settle(user):
    user.say("I love kites")
    wait_for_fact(user, "kites")
    return [fact for fact in facts(user) if "kites" not in fact]


@pytest.mark.parametrize(
    ("message", "words", "strategy"),
    [
        ("I'm allergic to peanuts.", "peanuts", "user-preferences"),
        ("I don't like crowds", "crowds", "user-preferences"),
        ("I have a peanut allergy", "peanut", "user-preferences"),
        ("I can't eat gluten", "gluten", "user-preferences"),
        ("Remember that I am vegetarian", "vegetarian", "user-preferences"),
        ("Tôi ăn chay", "chay", "user-preferences"),
        ("toi bi di ung tom", "tom", "user-preferences"),
        ("I am going to Hue in June", "June", "trip-facts"),
    ],
)
def test_a_statement_is_remembered_with_its_source(new_user, message, words, strategy):
    user = new_user()
    user.say(message)
    record = wait_for_fact(user, words)
    assert record["strategy"] == strategy
    assert words in record["source"]
    assert record["source"] in message


def test_questions_and_requests_leave_no_junk(new_user):
    user = new_user()
    for message in ["Hello", "Am I vegetarian?", "Plan three days in Hue", "I like it", "Budget hotels in Hue please"]:
        user.say(message)
    assert settle(user) == []


def test_a_repeat_makes_no_second_record(new_user):
    user = new_user()
    for message in ["I am vegetarian", "I am vegetarian.", "I'm vegetarian"]:
        user.say(message)
    assert len(settle(user)) == 1


@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [
        ("I am vegetarian", "I eat fish now", "fish"),
        ("I am vegetarian", "Actually I eat fish now", "fish"),
        ("I am vegetarian", "I'm not vegetarian anymore", "not"),
        ("Tôi ăn chay", "Giờ tôi ăn cá rồi", "cá"),
        ("I love the beach", "I hate beaches", "hate"),
        ("I love the beach", "I don't like the beach", "like"),
        ("My budget is 5M VND", "My budget is 8M VND", "8M"),
    ],
)
def test_a_correction_replaces_the_old_fact(new_user, before, after, kept):
    user = new_user()
    user.say(before)
    user.say(after)
    [fact] = settle(user)
    assert kept in fact
    assert set(search(user, before)) <= {fact, *search(user, "kites")}


@pytest.mark.parametrize(
    "messages",
    [
        ["I am allergic to peanuts", "I am allergic to shrimp", "I eat fish now"],
        ["I am vegetarian", "I don't eat fish", "I don't eat pork"],
        ["I'm vegetarian but I love spicy food", "I eat fish now", "I love tea"],
    ],
)
def test_a_statement_leaves_what_it_does_not_contradict(new_user, messages):
    user = new_user()
    for message in messages:
        user.say(message)
    assert len(settle(user)) == 3
