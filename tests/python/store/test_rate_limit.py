"""The rate limit refuses new messages, and nothing that finishes an earlier one."""

import pytest

from contract.world import post
from harness.views import statuses
from operations.support.commands import rpc
from safety.scenes import ask, send_a2a


@pytest.fixture
def user(serve):
    """Has one turn a minute."""
    return serve({"TURNS_PER_MINUTE": "1"}).user()


def assert_at_the_limit(user):
    assert post(user, message="One more").status_code == 429
    assert post(user, "another-key", message="One more").status_code == 429


def test_a_retry_is_taken(user):
    first = user.say("Hello", {"Idempotency-Key": "key-1"})
    assert_at_the_limit(user)

    assert user.say("Hello", {"Idempotency-Key": "key-1"})["request_id"] == first["request_id"]


def test_a_decision_is_taken(user):
    approval = ask(user)
    assert_at_the_limit(user)

    assert statuses(user.decide(approval)) == ["done"]
    assert_at_the_limit(user)


def test_an_a2a_cancel_is_taken(user, tables):
    task = send_a2a(user, "book T1")
    assert task["status"]["state"] == "input-required"
    assert_at_the_limit(user)

    answer = rpc(user, "tasks/cancel", {"id": task["id"]})

    assert answer.status_code == 200, answer.text
    assert answer.json()["result"]["status"]["state"] == "canceled"
    assert tables.booked == []
