"""`/api/turns`, and one turn as a timeline."""

import json

import pytest

from harness import REPOSITORY, call, fail, wait_until
from safety.scenes import ask
from teams.staffing import erase, member, rule
from upgrade.stores import PostgresStore, SqliteStore

from .counting import post, total, usage_of


def inspect(user, turn):
    return user.get(f"/api/turns/{turn['request_id']}/inspect", actor=turn.get("user", user.name))


def steps(turn, kind):
    return [step for step in turn["steps"] if step["type"] == kind]


def rule_of(step):
    return step["rule"] and step["rule"].partition(":")[0]


def all_turns(operator, **filters):
    page = operator.get("/api/turns", limit=7, **filters)
    return page["turns"] + (all_turns(operator, **filters | {"after": page["next"]}) if page["next"] else [])


def test_every_request_is_as_the_model_got_it_until_it_is_deleted(team, tables, model, database):
    desk = team(env=database.env, desk=tables.toml() + "[memory]\n[limits]\ncontext_tokens = 2000\n")
    alice = desk.user()
    words = ["Tôi ăn phở ở Huế", "天気 😀", 'a "quote" \\ \u2028 \x00', "Tôi ăn phờ ở Huề"]
    replies = [alice.say(f"{'look' if turn % 3 else 'I am'} {turn} {words[turn % 4] * 12}") for turn in range(16)]
    assert model.summary_requests
    wait_until(lambda: any("I am 15" in asked.user_text for asked in model.extraction_requests), "the last extraction")
    wait_until(lambda: total(alice) == usage_of(len(model.bodies)), "every call to be stored")
    recorded = [step["request"] for reply in replies for step in steps(inspect(alice, reply), "model")]
    assert sorted(map(json.dumps, recorded)) == sorted(json.dumps(json.loads(body)) for body in model.bodies)
    assert [turn["request_id"] for turn in all_turns(alice)] == [reply["request_id"] for reply in reversed(replies)]

    assert alice.http.delete("/api/sessions/s1").status_code == 200
    assert alice.http.get(f"/api/turns/{replies[0]['request_id']}/inspect?actor=alice").status_code == 404
    assert all_turns(alice) == database.query("SELECT 1 FROM model_calls") == []


def test_failed_attempts_show_their_cause_and_no_key(team, model, database):
    key = "sk-0123456789abcdef-secret"
    alice = team(env=database.env | {"LLM_API_KEY": key}, desk="").user()
    model.queue(fail(503, "Overloaded"), "Here.", fail(401, f"Incorrect API key provided: {key}"))
    first, second = steps(inspect(alice, alice.say("Hello")), "model")
    assert ("503" in first["failure"], first["reply"], first["usage"]) == (True, None, usage_of(0))
    assert (second["failure"], second["reply"]["text"], second["usage"]) == (None, "Here.", usage_of(1))
    assert first["request"] == second["request"]

    assert post(alice).status_code == 500
    [failed] = all_turns(alice, state="failed")
    turn = inspect(alice, failed)
    assert turn["cause"] == "model_refused_key"
    assert "401" in steps(turn, "model")[0]["failure"]
    assert key not in str(turn) + str(database.query("SELECT * FROM model_calls"))


def test_each_call_shows_its_rule_and_result(team, tables, model, database):
    verdicts = "deny", "allow", "ask"
    rules = "".join(rule(then, f"when = \"args.table == '{then}'\"") for then in verdicts)
    alice = team(env=database.env, desk=tables.toml() + rules).user()
    model.queue(call("look", table="T1") + call("book", table="allow") + call("book", table="deny"))
    model.queue(call("book", table="ask"))
    reply = alice.say("Three tables")
    calls = {step["arguments"]["table"]: step for step in steps(inspect(alice, reply), "call")}
    assert {table: (rule_of(step), step["status"], bool(step["sent"])) for table, step in calls.items()} == {
        "T1": (None, "ok", True),
        "deny": ("rule 1", "denied", False),
        "allow": ("rule 2", "ok", True),
        "ask": ("rule 3", "awaiting", False),
    }
    [card] = reply["approvals"]
    assert [shown["id"] for shown in calls["ask"]["cards"]] == [card["id"]]

    turn = inspect(alice, alice.decide(card))
    assert [step["type"] for step in turn["steps"]][:3] == ["decision", "call", "receipt"]
    [sent] = steps(turn, "call")
    assert (sent["answers"], rule_of(sent), sent["result"]) == (card["id"], "rule 3", "book of ask succeeded")


def test_members_nest_in_the_call_that_asked_them(team, tables, model, database):
    desk = team(env=database.env, desk=member("floor"), floor=member("host"), host=tables.toml())
    alice = desk.user()
    looked = alice.say("look T1")
    bodies = list(model.bodies)
    decided = alice.decide(ask(alice, "T2"))

    def requests(turn):
        for step in turn["steps"]:
            yield from [step["request"]] if step["type"] == "model" else []
            for nested in step.get("turns", []):
                yield from requests(nested)

    assert list(requests(inspect(alice, looked))) == [json.loads(body) for body in bodies]
    turn = inspect(alice, decided)
    for name in ("floor", "host"):
        [turn] = steps(turn, "call")[0]["turns"]
        assert (turn["agent"], turn["kind"]) == (name, "decision")
    assert steps(turn, "call")[0]["result"] == "book of T2 succeeded"

    assert len(all_turns(alice, actor="alice")) == 3
    assert all_turns(alice, actor="bob") == []
    erase(alice)
    assert database.query("SELECT 1 FROM model_calls") == []


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_turns_of_the_first_format_show_what_they_have(request, launch, model, tmp_path, kind):
    store = SqliteStore(tmp_path) if kind == "sqlite" else PostgresStore(request.getfixturevalue("postgres"))
    store.load(REPOSITORY / "tests/fixtures/format-1")
    model.script = lambda _: "Noted."
    operator = launch("up", env=store.env | model.env | {"TMPDIR": str(tmp_path)}).user()
    turns = [inspect(operator, turn) for turn in all_turns(operator)]
    earlier = [turn for turn in turns if turn["usage"] is None and turn["state"] not in ("queued", "working")]
    replies = [step for turn in earlier for step in steps(turn, "model") if step["purpose"] == "converse"]
    calls = [step for turn in earlier for step in steps(turn, "call")]
    assert replies
    assert all(step["request"] is None and step["reply"] for step in replies)
    assert any(step["cards"] for step in calls)
    assert any(step["turns"] for step in calls)
