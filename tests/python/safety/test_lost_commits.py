"""PostgreSQL commits, and the connection breaks before it can say so."""

import pytest

from harness import say, wait_until
from harness.views import states, statuses

from .lossy_link import LossyLink
from .scenes import ask, detach, settled, wait_for_model, yes_to


@pytest.fixture
def link(postgres, postgres_url):
    with LossyLink(postgres.port, postgres_url) as link:
        yield link


def test_an_entry_is_written_once_and_its_call_sent_once(serve, link, tables):
    user = serve({"DATABASE_URL": link.url}).user()
    events = ["sent", "finished", "ended"]
    for event in events:
        approval = ask(user, f"at-{event}")
        link.marker = f'{{"{event}":'.encode()
        assert statuses(user.decide(approval)) == ["done"], event
    assert link.lost == len(events)
    assert tables.booked == [f"at-{event}" for event in events]
    assert states(user) == ["input-required", "completed"] * len(events)


def test_a_refused_yes_that_was_stored_runs_once(serve, link, tables):
    user = serve({"DATABASE_URL": link.url}).user()
    approval = ask(user)
    link.marker = b'{"decisions":'
    assert user.http.post("/invocations", json={"decisions": yes_to(approval)}).status_code == 503
    assert statuses(user.decide(approval)) == ["done"]
    assert tables.booked == ["T1"]


def test_a_take_over_still_runs_the_turn(serve, link, postgres_url, model):
    dying, heir = serve({"DATABASE_URL": postgres_url}), serve({"DATABASE_URL": link.url})
    model.queue(say("Never finished.").stalled())
    detach(dying.user("orphan"), "Hello")
    wait_for_model(model)
    link.marker = b"orphan"
    dying.kill()
    wait_until(lambda: link.lost, "the take-over")
    assert [turn["state"] for turn in settled(heir.user("orphan"))] == ["completed"]
