"""The ledger's rows, on both stores."""

import csv
import io

from harness import call
from safety.scenes import ask

from .hotel import RULES, entries, escalate, review, settings, signed_in

KEPT = RULES + "[ledger]\nkeep_days = 400\n"


def sizes(found):
    return [entry["action"]["arguments"]["table"] for entry in found]


def test_every_action_is_recorded_filtered_and_paged(serve, store):
    desk = serve(store, server=RULES)
    alice, bob = desk.user(), desk.user("bob")
    alice.say("book 2")
    alice.decide(ask(alice, "4"))
    alice.say("book 60")
    alice.say("look 3")
    bob.decide(ask(bob, "5"), approve=False)
    review(desk.user("boss"), escalate(bob), reason="Fine.")

    found = entries(alice)
    assert [(entry["user"], entry["status"], entry["decided_by"]) for entry in found] == [
        ("bob", "done", "boss"),
        ("bob", "declined", "bob"),
        ("alice", "denied", "rule 3"),
        ("alice", "done", "alice"),
        ("alice", "done", "rule 1"),
    ]
    assert [each["by"] for each in found[0]["decisions"]] == ["bob", "boss"]
    assert (found[0]["rule"], found[0]["reason"]) == ("rule 2: book when int(args.table) > 8", "Fine.")
    assert found[0]["result"] == "book of 12 succeeded"

    assert sizes(entries(alice, actor="alice", status="done")) == ["4", "2"]
    assert sizes(entries(alice, decided_by="boss", tool="book")) == ["12"]
    assert sizes(entries(alice, since=found[1]["asked_at"])) == ["12", "5"]
    assert entries(alice, until="2020-01-01") == []
    assert alice.http.get("/api/ledger", params={"status": "Done"}).status_code == 400
    first = alice.get("/api/ledger", limit=3)
    second = alice.get("/api/ledger", limit=3, after=first["next"])
    assert (first["entries"] + second["entries"], second["next"]) == (found, None)


def test_what_users_type_stays_text_in_csv(serve, model, store):
    user = serve(store).user()
    messages = ['=HYPERLINK("https://x.example")', "+1;2", 'Bàn "đẹp",\nnhé']
    for message in messages:
        model.queue(call("book", table=message), "Noted.")
        user.say(message)
    rows = list(csv.DictReader(io.StringIO(user.http.get("/api/ledger", params={"format": "csv"}).text)))
    assert [row["message"] for row in reversed(rows)] == ["'" + messages[0], "'" + messages[1], messages[2]]


def test_without_the_section_a_deletion_takes_the_entries(serve, store):
    user = serve(store).user()
    user.decide(ask(user))
    assert len(entries(user)) == 1
    user.http.delete("/api/sessions/s1").raise_for_status()
    assert entries(user) == []


def test_entries_outlive_the_user_and_an_operator_takes_the_person_out(serve, store, issuer):
    desk = serve(store | settings(issuer), server=KEPT)
    guest, operator = signed_in(desk, issuer, "guest-7"), signed_in(desk, issuer, "owner", roles=["operator"])
    guest.decide(ask(guest, "4"))
    escalate(guest)
    guest.http.delete("/api/actors/guest-7").raise_for_status()

    assert [(entry["user"], entry["status"]) for entry in entries(operator)] == [
        ("guest-7", "declined"),
        ("guest-7", "done"),
    ]
    assert sizes(guest.get("/api/actors/guest-7/export")["ledger"]) == ["4", "12"]
    operator.http.delete("/api/actors/guest-7").raise_for_status()
    assert [(entry["user"], entry["status"]) for entry in entries(operator)] == [(None, "declined"), (None, "done")]
    assert "guest-7" not in operator.http.get("/api/ledger", params={"format": "csv"}).text


def test_an_unknown_outcome_warns_the_users_other_chats(serve, tables, store):
    desk = serve(store)
    tables.answer = lambda *_: None
    desk.user().decide(ask(desk.user()))
    assert ask(desk.user(session="s2"))["may_repeat"]
    assert not ask(desk.user("bob")).get("may_repeat")
