"""Ranking by keywords, with nothing configured."""

import unicodedata

import pytest

from harness.views import search

from .routes import add, facts

DA_NANG = "Tháng sáu tôi đi Đà Nẵng."
STORED = [
    DA_NANG,
    unicodedata.normalize("NFD", "Tôi thích phở bò."),
    "toi hay o Vung Tau",
    "Mẹ tôi ăn chay.",
    "Tôi không dùng thẻ tín dụng.",
    "Enjoys hiking in the mountains.",
    "Is allergic to peanuts.",
    "Bought a camera for the children.",
]


@pytest.fixture(scope="module")
def user(new_user):
    user = new_user()
    for fact in STORED:
        add(user, fact)
    return user


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Đà Nẵng", 0),
        ("da nang", 0),
        ("ĐÀ NẴNG", 0),
        (unicodedata.normalize("NFD", "Đà Nẵng"), 0),
        ("When do I go to Da Nang?", 0),
        ("phở", 1),
        ("pho bo", 1),
        ("Vũng Tàu", 2),
        ("me an", 3),
        ("mountain hikes", 5),
        ("allergy", 6),
        ("What did I buy?", 7),
        ("child", 7),
    ],
)
def test_other_forms_of_a_word_find_the_fact(user, query, expected):
    assert search(user, query)[0] == STORED[expected]


@pytest.mark.parametrize("query", ["thẻ", "the"])
def test_a_vietnamese_word_spelled_like_english_filler_is_still_found(user, query):
    assert STORED[4] in search(user, query)


@pytest.mark.parametrize("query", ["submarine", "What is the submarine for?", "?!", '"*" OR (%) --'])
def test_a_query_that_matches_nothing_finds_nothing(user, query):
    assert search(user, query) == []


def test_results_come_best_first_up_to_the_limit(new_user):
    user = new_user()
    for fact in ["Likes a quiet hotel near the beach.", "Stayed at a hotel.", "Wants a quiet hotel.", "Plays chess."]:
        add(user, fact)
    best, second = user.get("/api/memory", q="quiet beach hotel", limit=2)["records"]
    assert (best["memory"], second["memory"]) == ("Likes a quiet hotel near the beach.", "Wants a quiet hotel.")
    assert best["score"] > second["score"] > 0


def test_facts_that_differ_in_accents_or_a_negation_are_not_repeats(new_user):
    user = new_user()
    distinct = ["Tôi thích dừa.", "Tôi thích dứa.", "I like tea.", "I do not like tea."]
    for fact in distinct:
        add(user, fact)
    add(user, unicodedata.normalize("NFD", distinct[0]))
    assert facts(user) == sorted(distinct)
