"""Cards and the clock: an action that waits for its time, and a card that expires."""

from harness import wait_until
from harness.views import statuses
from safety.scenes import send_a2a

from .steps import after, approve, next_year, order, upcoming, use, wait_for_turn


def schedule(user, table, at):
    [waiting] = approve(user, "schedule_action", tool="book", arguments={"table": table}, at=at)["approvals"]
    return waiting


def ledger(user):
    return [entry["status"] for entry in user.get("/api/ledger", actor=user.name)["entries"]]


def test_an_action_is_sent_once_when_due_across_a_crash_unless_withdrawn(serve, store, tables):
    desk = serve("[reminders]\n" + tables.toml(), store)
    alice, bob, carol, at = desk.user("alice"), desk.user("bob"), desk.user("carol"), after(4)
    kept, withdrawn = schedule(alice, "T1", at), schedule(bob, "T2", at)
    schedule(carol, "T3", at)
    assert (kept["waiting_for"], kept["send_at"]) == ("time", at)
    assert alice.get("/api/reminders")["actions"] == [{"session": "s1", **kept}]
    assert (ledger(alice), tables.booked) == (["scheduled"], [])
    assert bob.http.delete(f"/api/reminders/{kept['id']}").status_code == 404
    assert bob.http.delete(f"/api/reminders/{withdrawn['id']}").status_code == 200
    carol.http.delete("/api/sessions/s1").raise_for_status()

    desk.restart()
    frame = wait_for_turn(alice, "recheck")
    assert (statuses(frame), frame["receipts"][0]["decided_by"]) == (["done"], "alice")
    assert (ledger(alice), ledger(bob)) == (["done"], ["declined"])
    assert [upcoming(user) for user in (alice, bob, carol)] == [[], [], []]
    desk.restart().wait_ready()
    alice.say("Hello")
    assert tables.booked == ["T1"]


def test_an_action_is_withdrawn_by_a_word_and_by_no_other_message(serve, tables):
    user = serve("[reminders]\n" + tables.toml()).user()
    waiting = schedule(user, "T1", next_year())
    assert user.say("What time is breakfast?")["approvals"] == [waiting]
    assert statuses(user.say("withdraw")) == ["declined"]
    assert (upcoming(user), tables.booked) == ([], [])


def test_a_card_expires_by_the_clock_for_a_user_and_for_an_a2a_caller(serve, store, tables):
    desk = serve(tables.toml(), store | {"APPROVAL_TTL_SECONDS": "1"})
    user, caller = desk.user("alice"), desk.user("bob")
    use(user, "book", table="T1")
    task = send_a2a(caller, order("book", table="T2"), extension=True)
    assert task["status"]["state"] == "input-required"

    assert statuses(wait_for_turn(user, "recheck")) == ["expired"]
    assert statuses(user.say("yes")) == ["expired"]

    def ended():
        rpc = {"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": {"id": task["id"]}}
        now = caller.http.post("/a2a", json=rpc).json()["result"]
        return now if now["status"]["state"] not in ("input-required", "submitted", "working") else None

    status = wait_until(ended, "the task to end")["status"]
    assert (status["state"], statuses(status["message"]["parts"][0]["data"])) == ("completed", ["expired"])
    assert tables.booked == []
