"""`concierge replay` finds where a changed agent parts from a stored conversation."""

import json
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from agentbase.scripts import obey, shown, use
from approvals.hotel import review
from files.steps import send
from harness import REPOSITORY, ScriptedModel, call, fail
from harness.views import statuses
from memory.routes import add
from operations.support.commands import DESK, HEADLINE, OFFLINE
from upgrade.stage import staged
from upgrade.stores import SqliteStore

from .stage import assert_same, differences, rule, turns

LOOK, BOOK = use("look", table="4"), use("book", table="4")
CLERK = DESK.replace("desk", "clerk")
TEAM = DESK + '[agents.clerk]\nfile = "clerk.toml"\n'


def book(user, table="4"):
    [card] = user.say(use("book", table=table))["approvals"]
    return card


def edit(user, card, **arguments):
    decisions = [{"id": card["id"], "approve": True, "arguments": arguments}]
    assert statuses(user.http.post("/invocations", json={"decisions": decisions}).json()) == ["done"]


def save(stage, *arguments, **options):
    path = stage.folder / "saved.toml"
    assert_same(stage.replay("--save", path, *arguments, **options))
    return path


def test_every_kind_of_decision_replays_the_same_and_saves(stage, tables):
    stage.write(rule("ask", 'when = "args.table == \'12\'"\napprover = "manager"'))
    desk = stage.serve()
    user = desk.user()
    user.say(LOOK)
    book(user, "1")
    user.say("yes")
    user.decide(book(user, "2"))
    user.decide(book(user, "3"), approve=False)
    edit(user, book(user, "4"), table="5")
    user.decide(card := book(user, "12"))
    assert review(desk.user("boss"), card).status_code == 200
    user.say("Any news?")
    assert tables.booked == ["1", "2", "5", "12"]
    desk.stop()
    before = tables.requests

    saved = save(stage)

    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    stage.passes(saved.read_text())
    assert tables.requests == before


def test_another_prompt_gives_other_calls_arguments_and_cards(stage, model):
    desk = stage.serve()
    desk.user(session="call").say(LOOK)
    desk.user(session="card").decide(book(desk.user(session="card")))
    desk.user(session="chat").say("Hello")
    stage.write(head=DESK.replace("You are desk.", "Prefer table 9."))

    def prefers(request):
        assert "Prefer table 9." in request.system
        other = {LOOK: "I know already.", BOOK: call("book", table="9")}.get(request.user_text)
        return other if other and not request.results else obey(request)

    model.script = prefers
    report = stage.replay()

    assert {one["session"]: one["parts_at"] for one in report["conversations"]} == {"call": 1, "card": 1, "chat": None}
    assert set(differences(report)) == {
        ("call", 'look {"table":"4"}', None),
        ("arguments", 'book {"table":"4"}', 'book {"table":"9"}'),
        ("card", 'book {"table":"4"}', 'book {"table":"9"}'),
    }
    text = stage.run("replay", stage.desk).out
    assert "2 of 3 conversations" in text and 'book {"table":"9"}' in text


@pytest.mark.parametrize(("then", "fate"), [("deny", "book is denied"), ("allow", "book is sent")])
def test_other_rules_take_the_card_away(stage, tables, then, fate):
    user = stage.serve().user()
    user.decide(book(user))
    stage.write(rule(then))

    found = differences(stage.replay())

    assert ("rule", "book waits for a yes", fate) in found
    assert ("card", 'book {"table":"4"}', None) in found
    assert found[-1][0] == "decision"
    assert tables.booked == ["4"]


def test_another_model_has_its_own_cost(stage, model):
    priced = '[model]\nname = "{0}"\nprice = {{ input = {1}, output = {1} }}\n'
    stage.write(priced.format("cheap", 1000))
    stage.serve().user().say(LOOK)
    stage.write(priced.format("dear", 3000))

    usage = stage.replay()["usage"]

    assert [request.body["model"] for request in model.requests] == ["cheap", "cheap", "dear", "dear"]
    assert usage["now"]["cost"] == pytest.approx(3 * usage["before"]["cost"]) and usage["now"]["cost"] > 0


def test_a_call_that_was_never_recorded_gets_a_marked_stand_in(stage, model, tables):
    stage.serve().user().say(LOOK)
    model.queue(call("look", table="4") + call("look", table="5"))

    [replayed] = turns(stage.replay())

    known, unknown = model.requests[-1].results
    assert "look of 4 succeeded" in known and "[stand-in]" in unknown
    assert replayed["stand_ins"] == ["look"]
    assert tables.calls == [("look", "4")]


def test_a_check_and_a_failure_answer_as_they_did(stage, tables):
    tables.answer = lambda tool, table: 500 if (tool, table) == ("book", "5") else f"Table {table} is by the window."
    stage.write('check = { book = "look" }')
    user = stage.serve().user()
    user.decide(book(user))
    assert statuses(user.decide(book(user, "5"))) != ["done"]
    calls = list(tables.calls)

    stage.passes(save(stage).read_text())

    assert tables.calls == calls


def test_the_model_is_told_the_facts_and_files_that_it_was_told(stage, model):
    stage.write("[memory]")
    user = stage.serve().user()
    add(user, "Is vegetarian.")
    send(user, "menu.txt", b"The soup costs 80.")
    user.say("And the soup?")
    add(user, "Keeps bees.")
    first = list(model.requests)

    assert_same(stage.replay())

    assert "Is vegetarian." in shown(first[0]) and "The soup costs 80." in shown(first[0])
    assert [request.messages for request in model.requests[2:]] == [request.messages for request in first]


def test_a_team_replays_without_its_members(stage, model, tables):
    stage.file("clerk.toml", CLERK + tables.toml())
    stage.file("desk.toml", TEAM)
    desk = stage.serve()
    user = desk.user()
    for table, approve in [("4", True), ("5", False)]:
        [card] = user.say(use("clerk", request=use("book", table=table)))["approvals"]
        user.decide(card, approve)
    desk.stop()
    before, asked = tables.requests, len(model.requests)

    stage.passes(save(stage).read_text())

    assert all("You are desk." in request.system for request in model.requests[asked:])
    assert (tables.requests, tables.booked) == (before, ["4"])


def test_the_bundled_system_replays_with_its_relayed_cards(stage):
    stage.env = OFFLINE | {"DATABASE_URL": stage.env["DATABASE_URL"]}
    up = stage.launch("up", env=stage.env).wait_ready()
    [card] = up.user().say(HEADLINE)["approvals"]
    assert statuses(up.user().decide(card)) == ["done"]
    up.stop()

    done = stage.run("eval", save(stage, agent="trip-concierge"), "--runs", 1)

    assert done.code == 0, done.said


def test_nothing_is_contacted_or_started_and_no_address_or_key_is_needed(stage, tables, agent):
    started = stage.folder / "started"
    program = json.dumps([sys.executable, "-c", f"open({str(started)!r}, 'w')"])
    peers = (
        '[mcp.tables]\nurl_env = "TABLES_URL"\napi_key_env = "TABLES_KEY"\n'
        f'[agents.helper]\nurl = "{agent.url}"\napi_key_env = "HELPER_KEY"\n'
    )
    env = {"TABLES_URL": f"{tables.url}/mcp", "TABLES_KEY": "t" * 32, "HELPER_KEY": "h" * 32}
    stage.file("desk.toml", DESK + peers)
    desk = stage.serve(env)
    desk.user().decide(book(desk.user()))
    [card] = desk.user().say(use("helper", request="Call a taxi", changes_something=True))["approvals"]
    desk.user().decide(card)
    desk.stop()
    stage.file("desk.toml", f"{DESK}{peers}[mcp.local]\ncommand = {program}\n")
    before = tables.requests, agent.requests

    assert_same(stage.replay(env=env))
    stage.passes(save(stage).read_text().replace("\n[[turns]]", "\n[tools]\nlocal = []\n[[turns]]", 1))

    assert (tables.requests, agent.requests) == before
    assert not started.exists()


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_store_is_unchanged(stage, request, kind):
    if kind == "postgres":
        stage.env["DATABASE_URL"] = request.getfixturevalue("postgres_url")

    def contents():
        if kind == "sqlite":
            with closing(sqlite3.connect(stage.folder / "store.db")) as database:
                lines = list(database.iterdump())
        else:
            lines = subprocess.check_output(["pg_dump", stage.env["DATABASE_URL"]], text=True).splitlines()
        return [line for line in lines if not line.startswith("\\")]

    stage.write("[memory]\nwrite = false")
    desk = stage.serve()
    add(desk.user(), "Is vegetarian.")
    desk.user().decide(book(desk.user()))
    card = book(desk.user(), "5")
    listed = desk.user().turns()
    assert_same(stage.replay())
    assert desk.user().turns() == listed
    assert statuses(desk.user().decide(card)) == ["done"]
    desk.stop()
    before = contents()

    assert_same(stage.replay())

    assert contents() == before


def test_the_first_release_s_conversations_replay(stage):
    store = SqliteStore(stage.folder)
    store.load(REPOSITORY / "tests/fixtures/format-1")
    with staged(ScriptedModel()) as old:
        stage.env = store.env | old.env
        refused = stage.run("replay")
        assert refused.code != 0 and "start the server" in refused.err
        old.resume.set()
        stage.launch("up", env=stage.env).wait_ready().stop()

        relayed = stage.replay("--user", "bob", agent="trip-concierge")
        carded = stage.replay("--user", "alice", "--session", "unknown", agent="trip-concierge")

    assert (len(turns(relayed)), len(turns(carded))) == (1, 2)
    assert differences(relayed) == differences(carded) == []


def test_the_model_is_told_the_stored_time(stage, model):
    stage.serve().user().say("What day is it?")
    saved = save(stage).read_text()
    assert model.requests[1].notes == model.requests[0].notes
    at = next(line for line in saved.splitlines() if line.startswith("at = "))

    stage.passes(saved.replace(at, 'at = "2019-03-04T05:06:00Z"'))

    assert "2019" in model.requests[-1].notes


def test_a_saved_scenario_fails_once_the_behaviour_changes(stage, model):
    user = stage.serve().user()
    user.say(LOOK)
    user.decide(book(user))
    saved = save(stage).read_text()

    model.queue("No need to look.")
    stage.fails(saved, "turn 1: look was not called")
    model.queue(obey, obey, call("book", table="40"))
    stage.fails(saved, "turn 2: book got .*40")


def test_a_replay_whose_model_fails_is_not_saved(stage, model):
    stage.serve().user().say(LOOK)
    model.script = lambda _: fail(404)

    done = stage.run("replay", stage.desk, "--save", stage.folder / "saved.toml")

    assert done.code != 0 and not (stage.folder / "saved.toml").exists()


def test_conversations_are_chosen_and_mistakes_are_named(stage):
    def refusal(*arguments, **options):
        done = stage.run("replay", *arguments, **options)
        assert done.code != 0 and not done.out, done.said
        return done.err

    def chosen(*arguments):
        return [(one["user"], one["session"]) for one in stage.replay(*arguments)["conversations"]]

    assert "there is no database" in refusal(stage.desk)
    desk = stage.serve()
    for name, session in [("alice", "a"), ("alice", "b"), ("bob", "a")]:
        desk.user(name, session).say("Hello")

    assert chosen("--last", 1) == [("bob", "a")]
    assert chosen("--user", "alice") == [("alice", "b"), ("alice", "a")]
    assert "none is found" in refusal(stage.desk, "--user", "alice", "--session", "c")
    assert "--user" in refusal(stage.desk, "--session", "a")
    assert "one conversation" in refusal(stage.desk, "--save", "new.toml")
    assert "exists" in refusal(stage.desk, "--last", 1, "--save", stage.desk)
    stage.write(head=CLERK)
    assert "of clerk" in refusal(stage.desk)
    assert len(chosen("--from", "desk")) == 3
