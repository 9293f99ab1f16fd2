"""A user's memory, as the routes show it."""

import json

import pytest

from harness import wait_until

on_both_stores = pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)


def add(user, fact, **fields):
    return user.http.post("/api/memory", json={"memory": fact, **fields}).raise_for_status().json()


def delete(user, record):
    user.http.delete(f"/api/memory/{record['id']}").raise_for_status()


def records(user):
    return [record for group in user.get("/api/memory")["groups"] for record in group["records"]]


def facts(user):
    return sorted(record["memory"] for record in records(user))


def wait_for_fact(user, words):
    """The first record that contains the words."""
    return wait_until(lambda: [r for r in records(user) if words in r["memory"]], f"a fact with {words!r}")[0]


def shown_to(request):
    """All the text of one model request."""
    return json.dumps(request.messages, ensure_ascii=False)
