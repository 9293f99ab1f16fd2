"""Vectors add to keywords, and nothing depends on them."""

import unicodedata

import pytest

from harness import wait_until
from harness.views import search

from .routes import add, delete, facts, on_both_stores

BEACH = "Loves the beach."
TRAIN = "Prefers the train."


@pytest.fixture
def desk(launch, model, embeddings, store):
    return launch.agent("[memory]", env=model.env | embeddings.env() | store | {"LLM_API_KEY": "for-the-model-only"})


def wait_to_find(user, query, fact):
    wait_until(lambda: search(user, query) == [fact], f"{query!r} to find {fact!r}")


@on_both_stores
def test_a_synonym_finds_the_fact_for_its_owner_until_it_is_deleted(desk, embeddings):
    alice = desk.user()
    beach = add(alice, BEACH)
    add(alice, TRAIN)
    wait_to_find(alice, "seaside", BEACH)
    assert search(desk.user("bob"), "seaside") == []
    delete(alice, beach)
    assert search(alice, "seaside") == []
    assert "Bearer for-the-model-only" not in embeddings.authorizations


@on_both_stores
def test_an_edit_drops_the_old_vector(desk):
    alice = desk.user()
    record = add(alice, BEACH)
    wait_to_find(alice, "seaside", BEACH)
    alice.http.patch(f"/api/memory/{record['id']}", json={"memory": TRAIN}).raise_for_status()
    assert search(alice, "seaside") == []
    wait_to_find(alice, "railway", TRAIN)


def test_the_endpoint_gets_accents_composed(desk, embeddings):
    search(desk.user(), unicodedata.normalize("NFD", "Đà Nẵng"))
    assert embeddings.asked == ["Đà Nẵng"]


def test_while_the_endpoint_is_down_keywords_work_and_vectors_follow_later(desk, embeddings):
    embeddings.status = 503
    alice = desk.user()
    add(alice, BEACH)
    wait_until(lambda: BEACH in embeddings.asked)
    assert search(alice, "beaches") == [BEACH]
    embeddings.stop()
    assert alice.say("Which beach?")["memories_used"] == [BEACH]
    embeddings.status = 200
    embeddings.start()
    wait_to_find(alice, "seaside", BEACH)


@pytest.mark.parametrize(
    "refuses", [lambda texts: len(texts) > 1, lambda texts: TRAIN in texts], ids=["any batch", "one text"]
)
def test_what_the_endpoint_refuses_does_not_hold_up_other_facts(desk, embeddings, refuses):
    embeddings.status = 503
    embeddings.refuses = refuses
    alice = desk.user()
    add(alice, TRAIN)
    add(alice, BEACH)
    embeddings.status = 200
    wait_to_find(alice, "seaside", BEACH)
    assert search(alice, "trains") == [TRAIN]


@pytest.mark.parametrize("next_model", ["reversed", "wide"])
@on_both_stores
def test_a_new_model_embeds_everything_again_and_never_mixes_vectors(desk, embeddings, next_model):
    alice = desk.user()
    add(alice, BEACH)
    add(alice, TRAIN)
    wait_to_find(alice, "railway", TRAIN)
    desk.restart(embeddings.env(next_model))
    # Under `reversed`, this query has the vector that the train had before.
    assert search(alice, "groundnut") == []
    wait_to_find(alice, "seaside", BEACH)
    assert facts(alice) == [BEACH, TRAIN]


def test_facts_stored_before_vectors_were_turned_on_get_them(launch, model, embeddings):
    desk = launch.agent("[memory]", env=model.env)
    add(desk.user(), BEACH)
    assert search(desk.user(), "seaside") == []
    wait_to_find(desk.restart(embeddings.env()).user(), "seaside", BEACH)
