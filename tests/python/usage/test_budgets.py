"""`tokens_per_user_per_day`."""

from datetime import datetime, timedelta
from functools import partial

import pytest

from harness import say
from harness.views import statuses
from safety.scenes import ask, at_once, settled
from teams.staffing import erase, member

from .counting import CALL, budget, post, shares, total


def test_a_spent_budget_refuses_its_user_alone_and_outlasts_an_erasure(team, model, database):
    desk = team(env=database.env, desk=budget(2 * CALL))
    alice = desk.user()
    assert [post(alice).status_code for _ in range(2)] == [200, 200]
    refused = post(alice)
    assert (refused.status_code, refused.json()["cause"]) == (429, "over_budget")
    assert alice.stream("Hello")[-1]["cause"] == "over_budget"

    erase(alice)
    assert post(desk.user(session="s2")).status_code == 429
    assert len(model.bodies) == 2
    assert post(desk.user("bob")).status_code == 200


def test_retry_after_names_the_next_day(team):
    alice = team(desk=budget(1)).user()
    now = datetime.fromisoformat(alice.say("Hello")["timestamp"])
    comes_back = now + timedelta(seconds=int(post(alice).headers["Retry-After"]) + 1)
    assert (comes_back + timedelta(minutes=1)).date() > now.date()


@pytest.mark.parametrize("replicas", [1, 2])
def test_concurrent_turns_of_a_team_exceed_it_by_one_call_each_at_most(request, team, tables, model, replicas):
    allowed, in_flight = 10, 4
    env = {"DATABASE_URL": request.getfixturevalue("postgres_url")} if replicas > 1 else {}
    desks = [team(env=env, desk=member("host") + budget(allowed * CALL), host=tables.toml()) for _ in range(replicas)]

    def talk(number):
        user = desks[number % replicas].user(session=f"s{number}")
        return [post(user, f"look T{turn}").status_code for turn in range(4)]

    assert {codes[-1] for codes in at_once([partial(talk, number) for number in range(in_flight)])} == {429}
    assert allowed <= len(model.bodies) < allowed + in_flight
    assert total(desks[0].user())["model_calls"] == len(model.bodies)


def test_a_members_budget_stops_only_that_member(team, model):
    alice = team(desk=member("host"), host=budget(1)).user()
    for table in ("T1", "T2"):
        model.queue(model.script, *["Free."] * (table == "T1"))
        alice.say(f"look {table}")
    assert "limit" in model.requests[-1].results[0]
    assert {name: share["model_calls"] for name, share in shares(alice, "agents").items()} == {"desk": 4, "host": 1}


@pytest.mark.parametrize("holder", ["desk", "host"])
def test_an_approved_action_runs_and_gets_its_receipt(team, tables, model, holder):
    agents = {"desk": member("host")} | {holder: tables.toml()}
    desk = team(**agents | {"desk": agents["desk"] + budget(5 * CALL)})
    card = ask(desk.user())
    while post(desk.user(session="s2")).status_code == 200:
        pass
    assert statuses(desk.user().decide(card)) == ["done"]
    assert (tables.booked, len(model.bodies)) == (["T1"], 5)


def test_a_dropped_stream_counts_what_was_sent_and_written(team, model):
    alice = team(desk=budget(1)).user()
    model.queue(say("word " * 200 + "last end").stalled(after_words=201))
    with alice.streaming(message="Hello") as events:
        next(event for event in events if "last" in event.get("text", ""))
    settled(alice)
    assert post(alice).status_code == 429
    assert total(alice)["output_tokens"] >= 150


def test_a_call_counts_though_its_session_is_deleted_meanwhile(team, model):
    desk = team(desk=budget(1))
    alice = desk.user()
    model.queue(say("Nearly all of it").stalled(after_words=3))
    with alice.streaming(message="Hello") as events:
        next(event for event in events if event["type"] == "token")
        assert alice.http.delete("/api/sessions/s1").status_code == 200
        list(events)
    assert post(desk.user(session="s2")).status_code == 429
