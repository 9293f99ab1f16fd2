"""Reminders, over the API and in chat."""

import pytest

from harness import User, wait_until
from harness.views import statuses
from operations.support.issuer import Issuer
from safety.scenes import at_once

from .steps import (
    after,
    approve,
    next_year,
    order,
    post_reminder,
    remind,
    upcoming,
    use,
    wait_for_turn,
    wait_past,
)

AGENT = 'language = "en"\ntimezone = "Europe/Paris"\n[reminders]\nper_user = 3\n'


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def desk(request, launch_for_module, obedient):
    store = {} if request.param == "sqlite" else {"DATABASE_URL": request.getfixturevalue("postgres").new_database()}
    return launch_for_module.agent(AGENT, env=obedient.env | store).wait_ready()


def test_one_that_is_due_starts_a_turn_in_its_conversation(desk, name):
    user = desk.user(name)
    set_ = remind(user, at=after(0))
    frame = wait_for_turn(user, "reminder")
    assert frame["reminder"] == {
        "id": set_["id"],
        "message": "Pills",
        "due_at": set_["at"],
        "missed": False,
        "missed_before": 0,
    }
    assert "Pills" in frame["reply"]
    assert upcoming(user) == []


def test_they_are_listed_earliest_first_in_their_zone_and_cancelled(desk, name):
    user = desk.user(name)
    paris, tokyo = remind(user, at=next_year()), remind(user, at=next_year(), timezone="Asia/Tokyo")
    assert (paris["at"], tokyo["at"]) == (next_year("07:00:00Z"), next_year("00:00:00Z"))
    assert user.get("/api/reminders") == {"reminders": [tokyo, paris], "actions": []}
    weekly = remind(user, cron="30 9 * * MON", timezone="Asia/Tokyo")
    assert weekly["at"].endswith("T00:30:00Z")
    assert [user.http.delete(f"/api/reminders/{weekly['id']}").status_code for _ in range(2)] == [200, 404]
    assert upcoming(user) == [tokyo["id"], paris["id"]]


def test_a_bad_one_is_refused_with_the_cause(desk, name):
    user = desk.user(name)
    for wish, cause in [
        ({}, "either `at` or `cron`"),
        ({"at": next_year(), "cron": "0 9 * * *"}, "either `at` or `cron`"),
        ({"at": "2020-01-01T09:00"}, "has passed"),
        ({"at": "9999-12-31T23:59"}, "`at` must be"),
        ({"at": "tomorrow"}, "a date with a time"),
        ({"at": next_year(), "timezone": "Paris"}, "IANA"),
        ({"at": next_year(), "time_zone": "Asia/Tokyo"}, "time_zone"),
        ({"at": next_year(), "message": "x" * 1001}, "1000 characters"),
        ({"cron": "*/5 * * * *"}, "every 15 minutes"),
        ({"cron": "0 9 30 2 *"}, "never comes"),
        ({"cron": "every day"}, "minute, hour"),
    ]:
        response = post_reminder(user, **wish)
        assert (response.status_code, cause in response.text) == (400, True), (wish, response.text)
    assert upcoming(user) == []


def test_the_limit_holds_for_simultaneous_requests_and_in_chat(desk, name):
    user = desk.user(name)
    responses = at_once([lambda: post_reminder(user, at=next_year())] * 6)
    assert sorted(response.status_code for response in responses) == [200] * 3 + [409] * 3
    reply = use(desk.user(name, "s2"), "set_reminder", message="Walk", in_minutes=5)
    assert reply["approvals"] == [] and "must cancel one" in reply["reply"]


def test_a_retry_with_the_key_sets_no_second_one(desk, name):
    user, key = desk.user(name), {"Idempotency-Key": "k1"}
    ids = {one["id"] for one in at_once([lambda: remind(user, key, at=next_year())] * 4)}
    assert list(ids) == upcoming(user)


def test_a_retry_with_the_key_does_not_repeat_one_that_has_come(desk, name):
    user, key, at = desk.user(name), {"Idempotency-Key": "k1"}, after(0)
    remind(user, key, at=at)
    wait_for_turn(user, "reminder")
    remind(user, key, at=at)
    wait_until(lambda: not upcoming(user), "nothing to be left")
    assert len(user.turns()) == 1


def test_another_user_can_neither_see_nor_cancel_one(desk, name):
    user, other = desk.user(name), desk.user(f"other-{name}")
    own = remind(user, at=next_year())["id"]
    assert upcoming(other) == []
    assert other.http.delete(f"/api/reminders/{own}").status_code == 404
    assert "Pills" not in use(other, "list_scheduled")["response"]
    assert use(other, "cancel_scheduled", id=own)["approvals"] == []
    assert upcoming(user) == [own]


def test_they_are_exported_and_go_with_their_chat_or_their_user(desk, name):
    user = desk.user(name)
    first, second = remind(user, at=next_year()), remind(desk.user(name, "s2"), at=next_year("10:00"))
    assert user.get(f"/api/actors/{name}/export")["reminders"] == [first, second]
    user.http.delete("/api/sessions/s1").raise_for_status()
    assert upcoming(user) == [second["id"]]
    user.http.delete(f"/api/actors/{name}").raise_for_status()
    assert upcoming(user) == []


def test_in_chat_it_is_set_on_a_yes_and_listed_and_cancelled_from_any_chat(desk, name):
    user, elsewhere = desk.user(name), desk.user(name, "s2")
    [card] = user.say(order("set_reminder", message="Pills", at=next_year()), timezone="Asia/Tokyo")["approvals"]
    assert "09:00 (Asia/Tokyo)" in card["summary"] and upcoming(user) == []
    assert statuses(user.say("yes")) == ["done"]
    [listed] = user.get("/api/reminders")["reminders"]
    assert (listed["at"], listed["session"]) == (next_year("00:00:00Z"), "s1")
    assert listed["id"] in use(elsewhere, "list_scheduled")["reply"]
    assert statuses(approve(elsewhere, "cancel_scheduled", id="pills")) == ["done"]
    assert upcoming(user) == []


def test_after_downtime_a_late_one_is_told_as_missed(serve, store):
    desk = serve('[reminders]\nmax_delay = "1s"\n', store)
    late = desk.user()
    at = remind(late, at=after(1))["at"]
    desk.kill()
    wait_past(at, 1)
    desk.restart()
    frame = wait_for_turn(late, "reminder")
    assert frame["reminder"]["missed"] and frame["reply"] == ""
    assert "was missed" in frame["response"] and "Pills" in frame["response"]
    assert upcoming(late) == []


def test_its_turn_is_ruled_by_the_roles_that_it_was_set_with(serve, tables):
    rule = """[[rules]]\ntool = "book"\nwhen = '"regular" in user.roles'\nthen = "allow"\n"""
    with Issuer() as issuer:
        desk = serve("[reminders]\n" + tables.toml() + rule, issuer.env | {"AGENT_API_KEY": "k" * 32})
        for name, roles in [("alice", ["regular"]), ("bob", [])]:
            bearer = {"Authorization": f"Bearer {issuer.token(name, roles=roles)}"}
            remind(User(desk.url, name, headers=bearer), message=order("book", table=name), at=after(0))
        assert statuses(wait_for_turn(desk.user("alice"), "reminder")) == ["done"]
        assert len(wait_for_turn(desk.user("bob"), "reminder")["approvals"]) == 1
    assert tables.booked == ["alice"]


def test_two_replicas_run_each_one_once(serve, postgres_url):
    replicas = [serve("[reminders]\n", {"DATABASE_URL": postgres_url}) for _ in range(2)]
    users, at = [replicas[number % 2].user(f"user-{number}") for number in range(10)], after(1)
    for user in users:
        remind(user, at=at)
    for user in users:
        wait_for_turn(user, "reminder")
    assert [len(user.turns()) for user in users] == [1] * 10
