"""SIGHUP and `--watch`."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import say, wait_until
from harness.views import statuses
from safety.scenes import ask, wait_for_model

from .staffing import REFUSED, erase, hang_up, logged_after, member, owners, rule, text_of, write


def stdio(name):
    return (
        f"[mcp.slow]\ncommand = {json.dumps([sys.executable, str(Path(__file__).with_name('slow_server.py')), name])}\n"
    )


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def prompt_of(desk, model):
    desk.user("carol").say("Hello")
    return model.requests[-1].system


def test_a_running_turn_ends_while_others_get_the_new_prompt_member_and_tools(team, model, tables, gate):
    desk = team(desk="")
    model.queue(say("Begun before it.").stalled(gate, after_words=1))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(desk.user().say, "Hello")
        wait_for_model(model)
        write(desk, "desk", member("host"), prompt="Be brief.")
        write(desk, "host", tables.toml())
        hang_up(desk)
        bob = desk.user("bob")
        assert statuses(bob.decide(ask(bob))) == ["done"]
        gate.set()
        assert running.result()["response"] == "Begun before it."
    assert prompt_of(desk, model).startswith("Be brief.")


def test_a_changed_program_ends_only_after_its_call(team, model):
    desk = team(desk=stdio("old"))
    model.script = lambda asked, usual=model.script: asked.results[0] if asked.results else usual(asked)
    old = int((desk.folder / "old.pid").read_text())
    write(desk, "desk", stdio("old"), prompt="Be brief.")
    hang_up(desk)
    assert int((desk.folder / "old.pid").read_text()) == old, "a new prompt restarts no program"

    with ThreadPoolExecutor() as pool:
        running = pool.submit(desk.user().say, "look T1")
        wait_until((desk.folder / "old.called").exists, "the call")
        write(desk, "desk", stdio("new"))
        hang_up(desk)
        assert "new looked" in desk.user("bob").say("look T1")["response"]
        (desk.folder / "go").touch()
        assert "old looked" in running.result()["response"]
    wait_until(lambda: not is_running(old), "the old program to end", 10)


def test_the_program_of_a_dropped_member_ends(team):
    desk = team(desk=member("host"), host=stdio("new"))
    desk.user().say("look T1")
    pid = int((desk.folder / "new.pid").read_text())
    write(desk, "desk")
    hang_up(desk)
    wait_until(lambda: not is_running(pid), "the program to end", 5)


def test_erasure_reaches_a_dropped_member(team, sqlite):
    desk = team(env=sqlite.env, desk=member("host"), host="")
    desk.user().say("Hello")
    desk.user().say("look T1")
    write(desk, "desk")
    hang_up(desk)
    erase(desk.user())
    assert owners(sqlite) == []


@pytest.mark.parametrize("holder", ["desk", "host"])
def test_a_yes_meets_the_new_rules(team, tables, holder):
    desk = team(**{"desk": member("host")} | {holder: tables.toml()})
    users = [desk.user(name) for name in ("alice", "bob", "carol")]
    cards = [ask(user, user.name) for user in users]
    rules = rule("deny", "when = \"args.table == 'alice'\"")
    rules += rule("ask", "when = \"args.table == 'bob'\"\napprover = 'manager'")
    write(desk, holder, tables.toml() + rules)
    hang_up(desk)

    denied, held, done = (user.decide(card) for user, card in zip(users, cards, strict=True))
    assert tables.booked == ["carol"]
    assert (statuses(denied), statuses(done)) == (["failed"], ["done"])
    assert [card["waiting_for"] for card in held["approvals"]] == ["manager"]


def test_a_broken_team_is_reported_and_the_old_one_serves_whole(team, model):
    desk = team(desk=member("host"), host="")
    for name, text, complaint in [
        ("host", "name = ", "host.toml"),
        ("host", text_of("host", member("desk")), "cycle"),
        ("host", text_of("host", rule("ask", 'when = "args.("')), "args.("),
        ("host", text_of("host", "[memory]"), "[memory] needs a restart"),
        ("desk", text_of("lobby"), "`name` needs a restart"),
    ]:
        write(desk, "desk", member("host"), prompt="Be brief.")
        write(desk, "host")
        (desk.folder / f"{name}.toml").write_text(text)
        hang_up(desk, REFUSED)
        assert complaint in desk.log.rpartition(REFUSED)[2]
        assert prompt_of(desk, model).startswith("You are desk.")


def test_watch_follows_renames_new_members_and_repairs(team, model):
    desk = team("--watch", desk="")

    def replace(name, text):
        (desk.folder / "draft").write_text(text)
        (desk.folder / "draft").replace(desk.folder / f"{name}.toml")

    logged_after(desk, lambda: replace("desk", text_of("desk", member("host"), "Be brief.")), REFUSED)
    assert prompt_of(desk, model).startswith("You are desk.")
    logged_after(desk, lambda: write(desk, "host"))
    assert prompt_of(desk, model).startswith("Be brief.")

    logged_after(desk, lambda: replace("host", text_of("host", prompt="Be kind.")))
    model.queue(model.script, "Gladly.")
    desk.user().say("look T1")
    assert model.requests[-2].system.startswith("Be kind.")
    assert desk.log.count(REFUSED) == 1


def test_a_yes_does_not_follow_a_server_to_another_tenant(team, tables):
    desk = team(desk=tables.toml('headers = { X-Hotel = "PARIS01" }'))
    card = ask(desk.user())
    write(desk, "desk", tables.toml('headers = { X-Hotel = "ROME02" }'))
    hang_up(desk)
    assert (statuses(desk.user().decide(card)), tables.calls) == (["failed"], [])


def test_a_member_that_holds_an_action_cannot_be_dropped(team, tables):
    desk = team(desk=member("host"), host=tables.toml(rule("ask", 'approver = "manager"')))
    desk.user().decide(ask(desk.user()))
    write(desk, "desk")
    hang_up(desk, REFUSED)
    assert "waits for an approver at [agents.host]" in desk.log
