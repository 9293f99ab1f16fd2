"""What an operator reads on /metrics and standard error, and what never appears there."""

import json
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import User, call, consult, fail, say, wait_until
from operations.support.commands import DESK, OFFLINE, run
from operations.support.issuer import bearer
from operations.support.servers import AgentBehind, Refusing, nowhere


def metric(server, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(server.user().http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def test_turns_calls_and_tokens_are_counted(launch, model, agent, notes):
    desk = launch.agent(notes.toml(), env=model.env | agent.env()).wait_ready()
    notes.result["isError"] = True
    model.queue(consult("helper", "Hello") + call("read_note"), "Three more words", fail(404))
    desk.user().say("one")
    desk.user().stream("two")

    wait_until(lambda: metric(desk, "concierge_turn_seconds_count") == 2, "both turns to be counted")
    assert metric(desk, "concierge_turns_total", agent="desk", state="completed") == 1
    assert metric(desk, "concierge_turns_total", agent="desk", state="failed") == 1
    assert metric(desk, "concierge_model_calls_total") == 3
    assert metric(desk, "concierge_model_tokens_total", kind="output") == 5
    assert metric(desk, "concierge_calls_total", target="helper", status="ok") == 1
    assert metric(desk, "concierge_calls_total", target="notes", status="failed") == 1


def test_the_gauge_follows_turns_in_flight(launch, model):
    release = threading.Event()
    model.queue(say("Fine.").stalled(until=release))
    desk = launch.agent(env=model.env)
    desk.user().say("hello", detach=True)
    wait_until(lambda: metric(desk, "concierge_turns_in_flight") == 1, "the gauge to rise")
    release.set()
    wait_until(lambda: metric(desk, "concierge_turns_in_flight") == 0, "the gauge to fall")


def test_refusals_are_counted_by_status(launch):
    desk = launch.agent(env=OFFLINE | {"AGENT_API_KEY": "key", "TURNS_PER_MINUTE": "1"})
    for user in (desk.user(), desk.user(), desk.user(), User(desk.url)):
        user.http.post("/invocations", json={"message": "hello"})

    counts = {status: metric(desk, "concierge_refusals_total", status=status) for status in ("200", "401", "429")}
    assert counts == {"200": 0, "401": 1, "429": 2}


def test_a_scraper_may_send_the_key_as_a_bearer_token(launch, issuer):
    for env in ({}, issuer.env):
        desk = launch.agent(env=OFFLINE | env | {"AGENT_API_KEY": "key"})
        scraper, stranger = (User(desk.url, headers=bearer(key)).http for key in ("key", "wrong"))
        assert scraper.get("/metrics").status_code == 200
        assert scraper.get("/api/sessions").status_code == stranger.get("/metrics").status_code == 401


def test_labels_hold_nothing_that_a_user_or_the_model_chose(launch, model):
    desk = launch.agent(env=model.env)
    model.queue(call("marzipan_tool"), "Fine.")
    desk.user("marzipan-user", "marzipan-session").say("marzipan")

    wait_until(lambda: metric(desk, "concierge_turns_total") == 1)
    assert "marzipan" not in desk.user().http.get("/metrics").text


def test_the_log_is_json_and_explains_a_failure_under_its_request_id(launch, model):
    desk = launch.agent(env=model.env)
    model.queue("Fine.", fail(404, "the deployment was retired"))
    good = desk.user().http.post("/invocations", json={"message": "marzipan\nsecond line"})
    bad = desk.user().http.post("/invocations", json={"message": "hello"})
    desk.stop()

    lines = [json.loads(line) for line in desk.log.splitlines()]
    assert all({"timestamp", "level"} <= line.keys() for line in lines)
    assert good.headers["X-Request-Id"] == good.json()["request_id"]
    assert good.json()["request_id"] in desk.log
    assert any(bad.json()["details"]["request_id"] in str(line) and "was retired" in str(line) for line in lines)
    assert "was retired" not in bad.text
    assert "marzipan" not in desk.log


def test_the_log_can_be_text_or_quiet(launch):
    text, quiet = (launch.agent(env=OFFLINE | env) for env in ({"LOG_FORMAT": "text"}, {"LOG_LEVEL": "error"}))
    request_id = text.user().say("hello")["request_id"]
    quiet.user().say("hello")
    text.stop()
    quiet.stop()

    line = next(line for line in text.log.splitlines() if request_id in line)
    assert not line.startswith("{") and "\x1b" not in line
    assert quiet.log == ""


SECRETS = {
    name: f"hush-{number}-0123456789abcdef0123456789"
    for number, name in enumerate(["LLM_API_KEY", "AGENT_API_KEY", "A2A_AGENT_HELPER_API_KEY", "NOTES_TOKEN"])
}
NOTES_CREDENTIAL = 'bearer_token_env = "NOTES_TOKEN"'


def published(server, collector):
    """Everything that a server shows about itself, once it has stopped."""
    paths = ["/metrics", "/openapi.json", "/ready", "/api/info", "/.well-known/agent-card.json"]
    pages = [server.user().http.get(path).text for path in [*paths, "/api/actors/alice/export"]]
    server.stop()
    assert collector.spans
    return "\n".join([*pages, server.log, server.output, collector.raw])


def test_no_secret_is_published_even_at_debug_level(launch, model, agent, notes, issuer, collector, postgres_url):
    env = SECRETS | model.env | agent.env() | issuer.env | collector.env
    env |= {
        "LOG_LEVEL": "debug",
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=hush-collector",
        "DATABASE_URL": postgres_url.replace("postgres@", "postgres:hush-database@"),
    }
    desk = launch.agent(notes.toml(NOTES_CREDENTIAL), env=env).wait_ready()
    token = issuer.token("alice")
    model.queue(consult("helper", "Hello") + call("read_note"), "Fine.")
    User(desk.url, headers=bearer(token)).say("hello")
    assert User(desk.url, headers={"X-API-Key": "hush-mistyped"}).http.get("/ready").status_code == 401

    everything = published(desk, collector)
    assert "hush" not in everything
    assert token.rsplit(".", 1)[1] not in everything


def test_a_key_that_an_agent_quotes_in_its_refusal_is_not_passed_on(launch, model, serving, collector):
    helper = serving(AgentBehind(Refusing(400)))
    desk = launch.agent(env=SECRETS | model.env | helper.env() | collector.env).wait_ready()
    model.queue(consult("helper", "Hello"), "It failed.")
    assert not desk.user().say("hello")["delegations"][0]["ok"]

    assert "hush" not in published(desk, collector) + str(model.requests[-1].messages)


def test_a_key_that_the_model_or_a_tool_server_quotes_is_not_published(launch, serving, collector):
    url = serving(Refusing(400)).url
    toml = f'[mcp.notes]\nurl = "{url}/mcp"\n{NOTES_CREDENTIAL}\n'
    env = SECRETS | collector.env | {"LLM_BASE_URL": url}
    desk = launch.agent(toml, env=env)
    assert desk.user().stream("hello")[-1]["type"] == "error"

    assert "hush" not in published(desk, collector)
    assert "hush" not in run(launch, "check", "desk.toml", env=env, files={"desk.toml": DESK + toml})[1]


@pytest.mark.parametrize("scheme", ["postgres", "mysql"])
def test_a_database_password_is_not_in_the_complaint(launch, scheme):
    url = nowhere().replace("http://", f"{scheme}://concierge:hush-database@")
    code, said = run(launch, "check", env=OFFLINE | {"DATABASE_URL": url})
    assert code != 0 and "DATABASE_URL" in said and "hush" not in said
