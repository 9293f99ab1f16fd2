"""`usage` in replies, and `/api/usage`."""

from approvals.hotel import settings, signed_in
from harness import fail, wait_until
from safety.scenes import ask
from teams.staffing import erase, member

from .counting import PRICE, shares, total, usage_of


def test_a_teams_calls_count_once_in_every_grouping(team, tables, database):
    desk = team(
        env=database.env,
        desk=member("host") + f'[model]\nname = "large"\n{PRICE}',
        host=tables.toml() + '[model]\nname = "small"\n',
    )
    alice = desk.user()
    assert alice.say("look T1")["usage"] == usage_of(4, priced=2)
    assert desk.user("bob").stream("Hello")[-1]["usage"] == usage_of(1, priced=1)

    everything, today = usage_of(5, priced=3), alice.get("/api/usage")["until"]
    assert (total(alice), shares(alice, "days")) == (everything, {today: everything})
    assert shares(alice, "users") == {"alice": usage_of(4, priced=2), "bob": usage_of(1, priced=1)}
    assert shares(alice, "agents") == {"desk": usage_of(3, priced=3), "host": usage_of(2)}
    assert shares(alice, "models") == {"large": usage_of(3, priced=3), "small": usage_of(2)}
    assert total(alice, actor="bob") == usage_of(1, priced=1)
    assert total(alice, until="2020-01-01") == usage_of(0)

    erase(alice)
    assert shares(alice, "users") == {"": usage_of(4, priced=2), "bob": usage_of(1, priced=1)}
    assert "alice" not in str(database.query("SELECT * FROM usage"))


def test_a_remote_specialists_report_counts_once_across_a_card(team, tables, model, launch):
    host = launch.agent(tables.toml() + f"[model]\n{PRICE}", name="host", env=model.env).wait_ready()
    alice = team(desk=f'[agents.host]\nurl = "{host.url}"\n').user()
    assert alice.say("look T1")["usage"] == usage_of(4, priced=2)
    assert shares(alice, "models") == {"": usage_of(2, priced=2), "scripted": usage_of(2)}

    card = ask(alice)
    for _ in range(2):
        alice.decide(card)
    assert total(alice)["model_calls"] == len(model.bodies)
    assert shares(alice, "agents")["host"] == total(host.user())


def test_a_reply_counts_the_calls_of_a_member_that_failed(team, tables, model):
    alice = team(desk=member("host"), host=tables.toml()).user()
    model.queue(model.script, model.script, fail(404))
    assert alice.say("look T1")["usage"] == total(alice) == usage_of(3)


def test_summaries_count_in_replies_and_extraction_in_the_sums(team, model):
    alice = team(desk="[memory]\n[limits]\ncontext_tokens = 1000\n").user()
    replies = [alice.say(f"I am guest {number}. " + "word " * 150) for number in range(10)]
    wait_until(lambda: model.extraction_requests and total(alice) == usage_of(len(model.bodies)), "every call", 10)
    assert model.summary_requests
    in_turns = len(model.requests) + len(model.summary_requests)
    assert sum(reply["usage"]["model_calls"] for reply in replies) == in_turns


def test_a_call_without_a_count_is_estimated(team, model):
    model.usage = None
    usage = team(desk="").user().say("word " * 400)["usage"]
    assert min(usage["input_tokens"], usage["output_tokens"]) >= 300


def test_only_operators_read_usage_and_turns(team, issuer):
    desk = team(env=settings(issuer), desk="")
    guest, operator = signed_in(desk, issuer, "guest"), signed_in(desk, issuer, "ops", roles=["operator"])
    turn = guest.say("Hello")["request_id"]
    for path in ("/api/usage", "/api/turns", f"/api/turns/{turn}/inspect"):
        callers = guest, signed_in(desk, issuer, "boss", roles=["manager"]), operator, desk.user("service")
        assert [each.http.get(path, params={"actor": "guest"}).status_code for each in callers] == [403, 403, 200, 200]
    for wrong in ("usage?since=soon", "usage?since=2027-02-01&until=2027-01-01", "turns?state=x", "turns?after=x"):
        assert operator.http.get(f"/api/{wrong}").status_code == 400
    assert operator.http.get(f"/api/turns/{turn}/inspect", params={"actor": "boss"}).status_code == 404
