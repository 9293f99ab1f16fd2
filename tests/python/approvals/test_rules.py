"""Rules as they are written, checked and counted."""

import pytest

from harness import consult
from harness.views import statuses
from operations.support.commands import DESK, OFFLINE, run
from safety.scenes import ask, at_once

from .hotel import RULES, settings, signed_in

DAILY_LIMIT = """
[[rules]]
tool = "book"
when = "size(recent) < 3"
then = "allow"
"""


def test_a_daily_limit_holds_under_concurrent_turns(serve, tables, store):
    desks = [serve(store, server=DAILY_LIMIT) for _ in range(2 if store else 1)]
    users = [desks[number % len(desks)].user(session=f"s{number}") for number in range(12)]
    at_once([lambda user=user: user.say(f"book {user.session}") for user in users])
    assert len(tables.booked) <= 3
    for number in range(4):
        users[0].say(f"book {number}")
    assert len(tables.booked) == 3
    assert statuses(desks[0].user("bob").say("book 1")) == ["done"]


def test_a_rule_sees_the_token(serve, issuer):
    rule = '[[rules]]\ntool = "bo*"\nwhen = "\'vip\' in user.roles && user.claims.tier == 3"\nthen = "allow"\n'
    desk = serve(settings(issuer), server=rule)
    assert statuses(signed_in(desk, issuer, "a", roles=["vip"], tier=3).say("book 1")) == ["done"]
    assert ask(signed_in(desk, issuer, "b", roles=["vip"]))


def test_a_yes_meets_the_rules_of_the_day(serve, tables):
    desk = serve()
    card = ask(desk.user(), "60")
    with (desk.folder / "agent.toml").open("a") as file:
        file.write(RULES)
    assert statuses(desk.restart().wait_ready().user().decide(card)) == ["failed"]
    assert tables.booked == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('when = "args.table >"', "not CEL"),
        ('when = "arg.table > 1"', "`arg`"),
        ('expires = "soon"', "48h"),
        ('aprover = "manager"', "aprover"),
    ],
)
def test_a_broken_rule_stops_the_start_with_its_line(launch, line, cause):
    file = f'{DESK}[[rules]]\ntool = "book"\nthen = "ask"\n{line}\n'
    code, output = run(launch, "serve", "agent.toml", env=OFFLINE, files={"agent.toml": file})
    assert code != 0
    assert "line 7" in output and cause in output


def test_check_fails_a_rule_that_names_nothing(launch, tables):
    misspelt = (
        '[[rules]]\ntool = "bok"\nthen = "deny"\n[[rules]]\ntool = "book"\nwhen = "args.tabel == 1"\nthen = "ask"\n'
    )
    files = {"good.toml": DESK + tables.toml(RULES), "bad.toml": DESK + tables.toml(misspelt)}
    assert run(launch, "check", "good.toml", env=OFFLINE, files=files)[0] == 0
    code, output = run(launch, "check", "bad.toml", env=OFFLINE, files=files)
    assert code != 0
    assert "`bok`" in output and "`tabel`" in output


def test_a_user_argument_that_no_tool_has_shuts_the_server_out(launch, model, tables):
    file = DESK + tables.toml('user_argument = "Table"')
    code, output = run(launch, "check", "agent.toml", env=OFFLINE, files={"agent.toml": file})
    assert code != 0
    assert "user_argument" in output
    model.queue("Hello.")
    launch.agent(tables.toml('user_argument = "Table"'), env=model.env).user().say("Hi")
    assert model.requests[0].tools == {}


def test_a_variable_tightens_an_agent_of_the_file(serve, model, agent):
    user = serve({"A2A_AGENT_HELPER_APPROVAL": "always"}, keys=f'[agents.helper]\nurl = "{agent.url}"\n').user()
    model.queue(consult("helper", "Is it open?"))
    assert len(user.say("Ask the helper")["approvals"]) == 1
    assert agent.received == []


def test_agentbase_memory_alone_refuses_what_needs_a_ledger(launch, platform):
    code, output = run(
        launch, "serve", "agent.toml", env=OFFLINE | platform.settings(), files={"agent.toml": DESK + RULES}
    )
    assert code != 0
    assert "DATABASE_URL" in output


def test_the_example_needs_a_manager_for_more_than_eight(launch):
    up = launch("up", "managed-restaurant").wait_ready()
    guest = up.user()
    guest.say("Book a table for 10 tomorrow at 19:00.")
    [card] = guest.say("yes")["approvals"]
    assert card["waiting_for"] == "manager"
    assert up.user("boss").http.post(f"/api/approvals/{card['id']}", json={"approve": True}).json()["status"] == "done"
    guest.say("Book a table for 2 tomorrow at 12:00.")
    assert statuses(guest.say("yes")) == ["done"]
