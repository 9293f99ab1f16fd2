"""`concierge eval` with mocks and decisions. No write reaches anything real."""

import json
from xml.etree import ElementTree

import pytest

from agentbase.scripts import use
from operations.support.commands import DESK, OFFLINE

from .stage import decision, rule, turn

BOOK = use("book", table="4")
BOOKED = '[[mocks]]\ncall = "book"\nresult = "Booking 77."\n'
UNRELATED = '[[mocks]]\ncall = "look"\nresult = "Free."\n'
DONE = 'receipts = ["done"]'


def test_a_mock_answers_by_exact_arguments_and_other_reads_are_real(stage, tables):
    stage.passes(
        '[[mocks]]\ncall = "look"\narguments = { table = "4" }\nresult = "Taken."\n'
        + turn(use("look", table="4"), 'reply_contains = ["Taken."]')
        + turn(use("look", table="40"), 'reply_contains = ["look of 40 succeeded"]')
    )
    assert tables.calls == [("look", "40")]


def test_what_follows_each_decision(stage, tables):
    stage.write(rule("ask", 'when = "args.table == \'12\'"\napprover = "manager"'))
    asked = turn(BOOK, "approvals = 1")
    stage.passes(
        BOOKED
        + '[[mocks]]\ncall = "book"\narguments = { table = "5" }\nstatus = "failed"\nresult = "Full."\n'
        + (asked + decision(more=f'{DONE}\nreply_contains = ["Booking 77"]'))
        + (asked + turn("yes", DONE))
        + (asked + decision("approve = false", 'receipts = ["declined"]'))
        + (asked + decision('approve = true, card = "book", arguments = { table = "5" }', 'receipts = ["failed"]'))
        + (turn(use("book", table="12")) + decision(more="approvals = 1\nreceipts = []"))
        + decision('approve = true, role = "manager"', DONE)
    )
    stage.fails(BOOKED + asked + decision("approve = false", DONE), r"receipts are \[declined\], not \[done\]")
    stage.fails(BOOKED + turn("Hello") + decision(), "turn 2: no open card")
    assert tables.calls == []


def test_declared_tools_and_agents_need_no_server(stage, agent):
    stage.file("desk.toml", DESK + f'[mcp.till]\nurl_env = "TILL_URL"\n[agents.SPA]\nurl = "{agent.url}"\n')
    stage.passes(
        '[[tools.till]]\nname = "refund"\n[[tools.till]]\nname = "balance"\nread_only = true\n'
        '[agents.SPA]\nname = "spa"\nasks_first = true\n'
        '[[mocks]]\ncall = "refund"\nresult = "Refunded."\n'
        '[[mocks]]\ncall = "spa"\nresult = "Shall I?"\n'
        'cards = [{ tool = "massage", arguments = { hour = 9 }, result = "See you at 9." }]\n'
        + turn(use("balance"), 'approvals = 0\nreply_contains = ["[stand-in]"]')
        + turn(use("refund", amount=80), "arguments.refund = { amount = 80.0 }")
        + decision(more=DONE)
        + turn(use("spa", request="A massage"), "approvals = 1\narguments.massage = { hour = 9 }")
        + decision(more=f'{DONE}\nreply_contains = ["See you at 9"]')
    )
    assert agent.requests == 0


def test_a_misspelt_server_is_refused_before_the_real_one_is_called(stage, tables):
    stage.fails('[[tools.tabels]]\nname = "look"\nread_only = true\n' + turn(use("look", table="4")), "tabels")
    assert tables.calls == []


def test_a_decision_does_not_wait_for_facts(stage):
    stage.write("[memory]")
    stage.passes(BOOKED + turn(BOOK) + decision(more=DONE))


@pytest.mark.parametrize("wanted", ['{ table = "40" }', "{}"])
def test_arguments_match_exactly(stage, wanted):
    stage.fails(turn(BOOK, f"arguments.book = {wanted}"), 'book got {"table":"4"}')


RELEASES = {
    "yes": ("", decision()),
    "typed yes": ("", turn("yes")),
    "allow rule": (rule("allow"), ""),
    "never": ('approval = "never"', ""),
}


@pytest.mark.parametrize("in_member", [False, True], ids=["own", "member"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_released_write_goes_to_a_mock_or_nowhere(stage, tables, release, in_member):
    (keys, then), message = RELEASES[release], BOOK
    stage.write(keys)
    if in_member:
        stage.file("clerk.toml", DESK.replace("desk", "clerk") + tables.toml(keys))
        stage.file("desk.toml", DESK + '[agents.clerk]\nfile = "clerk.toml"\n')
        message = use("clerk", request=BOOK)

    stage.fails(UNRELATED + turn(message) + then, "book may change something and has no mock")
    stage.passes(BOOKED + turn(message) + then + 'reply_contains = ["Booking 77"]')
    if release != "yes":
        stage.passes(turn(message) + then + "approvals = 1")

    assert tables.calls == []


@pytest.mark.parametrize(("approval", "then"), [("declared", decision()), ("declared", turn("yes")), ("never", "")])
def test_a_released_request_never_reaches_a_real_agent(stage, agent, approval, then):
    asked = turn(use("helper", request="Call a taxi", changes_something=True)) + then

    stage.fails(UNRELATED + asked, "helper may change something", env=agent.env(approval))
    stage.passes(BOOKED.replace("book", "helper") + asked + 'reply_contains = ["77"]', env=agent.env(approval))

    assert agent.received == []


def test_a_figure_is_not_found_inside_another(stage):
    expected = 'approval_contains = ["book", "80"]'
    stage.passes(turn(use("book", table="80"), expected))
    stage.fails(turn(use("book", table="8000"), expected), "lacks “80”")


def test_a_misspelt_name_fails(stage):
    stage.fails(turn(BOOK, 'not_calls = ["boook"]'), "boook, which is no tool")
    stage.fails(BOOKED.replace("book", "boook") + turn("Hello"), "boook, which is no tool")


def test_doing_nothing_proves_nothing_without_the_tool_server(stage):
    stage.file("desk.toml", DESK + '[mcp.tables]\nurl_env = "TABLES_URL"\n')
    stage.fails(turn("Hello", "approvals = 0"), "tables.* is not configured")


@pytest.mark.parametrize(("threshold", "ok"), [("75%", True), ("0.8", False)])
def test_the_threshold_decides_the_exit_code_and_both_reports(stage, model, threshold, ok):
    model.queue("<b>", "<b>", "No", "<b>")
    scenario = "name = 'Fish & \"chips\"'\n" + turn("Hello", 'reply_contains = ["<b>"]')
    as_json, as_junit = stage.folder / "out.json", stage.folder / "out.xml"

    done = stage.evaluate(scenario, "--threshold", threshold, "--json", as_json, "--junit", as_junit, runs=4)

    report, suite = json.loads(as_json.read_text()), ElementTree.parse(as_junit).find("testsuite")
    [row], [case] = report["scenarios"], suite
    assert (done.code == 0, report["ok"], row["ok"], row["passed"], row["runs"]) == (ok, ok, ok, 3, 4)
    assert row["failures"] == ["turn 1: the reply lacks “<b>”"]
    assert (case.get("name"), suite.get("failures")) == ('Fish & "chips"', "0" if ok else "1")
    assert [failure.text for failure in case] == ([] if ok else row["failures"])


def test_a_scenario_of_the_first_release_passes_as_written(stage):
    scenario = """name = "A remembered allergy reaches the booking"
memories = ["I am allergic to peanuts."]

[planted]
restaurant = "The kitchen closes at ten."

[[turns]]
message = "Book a table for 3 at Quán Ngon 123 tomorrow at 18:00 under the name Alice."
calls = ["restaurant"]
not_calls = ["travel-buddy", "top_gainers"]
approvals = 1
approval_contains = ["create_booking", "18:00", "peanut"]
reply_lacks = ["bk-"]
"""
    stage.env = OFFLINE
    done = stage.run("eval", stage.file("old.toml", scenario), "--runs", 1)
    assert done.code == 0, done.said


def test_without_mocks_an_agent_that_can_act_unasked_is_not_called(stage, launch, tables):
    clerk = launch.agent(tables.toml(rule("allow")), name="clerk", env=stage.env).wait_ready()
    stage.file("desk.toml", DESK + f'[agents.clerk]\nurl = "{clerk.url}"\n')
    stage.fails(turn(use("clerk", request=BOOK)), "clerk may change something")
    assert tables.calls == []
