"""Agents that run in their caller's process."""

import pytest

from approvals.hotel import escalate, review, settings, signed_in
from harness import ScriptedModel, call, wait_until
from harness.views import statuses
from safety.scenes import ask, obliging, yes_to

from .staffing import erase, member, owners, prepare, rule, text_of


@pytest.fixture
def chain(tables):
    return {"desk": member("floor"), "floor": member("host"), "host": tables.toml()}


def test_three_levels_ask_their_own_models_and_pass_a_card_across_a_restart(launch, chain, tables, database):
    with ScriptedModel(obliging) as first, ScriptedModel(obliging) as second, ScriptedModel(obliging) as third:
        models = dict(zip(chain, (first, second, third), strict=True))
        for name, model in models.items():
            chain[name] += f'[model]\nname = "of-{name}"\nbase_url = "{model.url}/v1"\napi_key_env = "KEY_{name}"\n'
        keys = {f"KEY_{name}": f"key-{name}" for name in chain}
        desk = prepare(launch, "serve", env=keys | database.env, **chain).start().wait_ready()
        card = ask(desk.user())
        assert (card["action"], tables.booked) == ({"tool": "book", "arguments": {"table": "T1"}}, [])

        desk.restart().wait_ready()
        assert [statuses(desk.user().decide(card)) for _ in range(2)] == [["done"]] * 2
        assert tables.booked == ["T1"]
    for name, model in models.items():
        seen = {(asked.body["model"], asked.authorization, asked.system.split(".")[0]) for asked in model.requests}
        assert seen == {(f"of-{name}", f"Bearer key-{name}", f"You are {name}")}


def test_users_and_sessions_stay_apart_in_a_member(team, chain, tables, model):
    desk = team(**chain | {"host": tables.toml() + rule("deny", "when = \"user.id == 'carol'\"")})
    card = ask(desk.user(), "ALICES")
    model.requests.clear()
    for other in (desk.user("bob"), desk.user(session="s2")):
        assert other.http.post("/invocations", json={"decisions": yes_to(card)}).status_code == 404
        assert other.say("yes")["receipts"] == []
        assert statuses(other.decide(ask(other, "T2"), approve=False)) == ["declined"]
    assert desk.user("carol").say("book T3")["approvals"] == []
    assert not any("ALICES" in str(asked.body) for asked in model.requests)
    assert statuses(desk.user().decide(card)) == ["done"]
    assert tables.booked == ["ALICES"]


def test_staff_decide_what_a_members_rule_holds(team, tables, issuer):
    desk = team(env=settings(issuer), desk=member("host"), host=tables.toml() + rule("ask", 'approver = "manager"'))
    guest, manager = signed_in(desk, issuer, "guest"), signed_in(desk, issuer, "boss", roles=["manager"])
    escalate(guest)
    assert tables.booked == []

    [held] = manager.get("/api/approvals")["approvals"]
    assert review(manager, held).json()["status"] == "done"
    assert tables.booked == ["12"]
    wait_until(lambda: statuses(guest.say("Any news?")) == ["done"], "the receipt")


def test_the_ledger_has_what_a_members_rule_denied(team, tables):
    alice = team(desk=member("host"), host=tables.toml() + rule("deny")).user()
    alice.say("book T1")
    assert [entry["status"] for entry in alice.get("/api/ledger")["entries"]] == ["denied"]


def test_export_deletion_and_erasure_reach_every_member(team, chain, database):
    desk = team(env=database.env, **chain)
    alice = desk.user()
    for user in (alice, desk.user(session="s2"), desk.user("bob")):
        user.say(f"look {user.name}-{user.session}")
    export = alice.get("/api/actors/alice/export")
    assert len(export["agent_sessions"]) == 4
    assert "bob" not in str(export)

    assert alice.http.delete("/api/sessions/s1").status_code == 200
    assert owners(database) == [f"{name}|{user}" for name in chain for user in ("alice", "bob")]
    assert "alice-s1" not in str(alice.get("/api/actors/alice/export"))
    erase(alice)
    assert owners(database) == [f"{name}|bob" for name in chain]


def test_a_members_facts_are_exported_and_erased(team, model, sqlite):
    fact = '{"text": "Never eats meat.", "quote": "I am vegetarian", "strategy": "user-preferences"}'
    model.extract = lambda _: f'{{"facts": [{fact}]}}'
    alice = team(env=sqlite.env, desk=member("host"), host="[memory]\n").user()
    model.queue(call("host", request="I am vegetarian"))
    alice.say("I am vegetarian")
    wait_until(lambda: sqlite.query("SELECT 1 FROM facts"), "the fact", 10)

    export = alice.get("/api/actors/alice/export")
    erase(alice)
    assert sqlite.query("SELECT 1 FROM facts") == []
    assert [record["memory"] for record in export["memories"]] == ["Never eats meat."]


def test_two_callers_share_one_member(team, tables):
    desk = team(desk=member("floor") + member("host"), floor=member("host"), host=tables.toml())
    assert statuses(desk.user().decide(ask(desk.user()))) == ["done"]


@pytest.mark.parametrize(
    ("host", "complaint"),
    [
        (text_of("host", member("floor")), "cycle: floor.toml → host.toml → floor.toml"),
        (text_of("floor"), "both have the name `floor`"),
        (text_of("desk"), "both have the name `desk`"),
        (text_of("host", member("absent")), "cannot read absent.toml"),
        (text_of("host", member("floor") + 'url = "http://127.0.0.1"'), "either `url` or `file`"),
        (text_of("host", "promt = 1"), "host.toml"),
    ],
    ids=["cycle", "twins", "twin of the front", "missing", "url and file", "typo"],
)
def test_a_wrong_team_is_refused_by_name(launch, model, chain, host, complaint):
    desk = prepare(launch, "serve", env=model.env, **chain)
    (desk.folder / "host.toml").write_text(host)
    done = desk.run()
    assert done.returncode != 0
    assert complaint in done.stderr


def test_check_tries_every_member(launch, model, chain, tables):
    model.script = lambda asked: call(next(iter(asked.tools))) if asked.tools and not asked.results else "OK"
    desk = prepare(launch, "check", env=model.env, **chain)
    done = desk.run()
    assert done.returncode == 0, done.stdout + done.stderr
    assert "floor, " in done.stdout

    tables.stop()
    done = desk.run()
    assert done.returncode != 0
    assert any("host, " in line and "tables" in line for line in done.stdout.splitlines())
