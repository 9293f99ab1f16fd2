"""Finding out how a server speaks, and what happens when it stops doing so."""

import json
import time

import pytest

from harness import call
from harness.user import http_client
from tool_servers.support.servers import MOODY, Everything, Fake, method, reply_to, section, text


@pytest.mark.parametrize(("generation", "revision"), [("older", "2025-11-25"), ("newer", "2026-07-28")])
def test_a_server_of_one_generation_is_spoken_to_in_it(open_desk, hotel, generation, revision):
    assert open_desk(section(hotel[generation])).use("generation") == revision


@pytest.mark.parametrize("habit", ["dies-on-unknown", "ignores-unknown"])
def test_an_older_program_that_cannot_bear_the_newer_greeting_works(open_desk, habit):
    assert open_desk(section([*MOODY, habit])).use("look") == "ran look"


def test_a_gateway_with_no_handshake_is_told_of_no_revision(open_desk, fake):
    def gateway(request):
        if method(request) not in ("tools/list", "tools/call") or "2026-07-28" in str(request.headers):
            request.send_json({"message": "Bad request"}, 400)
            return True
        return False

    fake.intercept = gateway

    assert open_desk(section(fake.url)).use("look") == "ran look"


def redirect(to):
    def intercept(request):
        if request.path == "/mcp":
            request.send(b"", 307, {"Location": to})
        return request.path == "/mcp"

    return intercept


def test_a_redirect_is_followed_only_within_the_origin(open_desk, check, fake):
    fake.intercept = redirect("/mcp/")
    assert open_desk(section(f"{fake.url}/mcp")).use("look") == "ran look"

    with Fake() as elsewhere:
        fake.intercept = redirect(elsewhere.url)
        assert "a redirect that leaves its origin" in check(section(f"{fake.url}/mcp")).said
    assert not elsewhere.requests


def test_the_retired_transport_is_named(check):
    with Everything("sse") as server:
        assert "HTTP+SSE" in check(section(server.url)).said


def test_the_example_server_restarts_and_is_then_killed_in_a_call(open_desk, model):
    with Everything() as server:
        desk = open_desk(section(server.url))
        desk.use("toggle-simulated-logging")
        server.kill()
        server.start()

        receipt = desk.approve()
        # A second run would have stopped the logging again.
        assert receipt["status"] == "done" and receipt["result"].startswith("Started")

        model.queue(call("trigger-long-running-operation", duration=60, steps=600))
        with desk.user.streaming(message="Go on.", detach=True) as frames:
            next(frame for frame in frames if frame["type"] == "tool_progress")
            server.kill()
            began = time.monotonic()
            assert not next(frame for frame in frames if frame["type"] == "tool_done")["ok"]
        assert time.monotonic() - began < 10


def stream(*chunks, ends=True):
    def respond(request):
        request.start_stream()
        for chunk in chunks:
            request.send_chunk(chunk)
        if ends:
            request.end_stream()

    return respond


def huge_event(request):
    stream(f"data: {json.dumps(reply_to(request, text('x' * 20_000_000)))}\n\n".encode())(request)


BREAKDOWNS = {
    "hangs up": lambda request: None,
    "sends a web page": lambda request: request.send(b"<html>Oops</html>", 200, {"Content-Type": "text/html"}),
    "sends other JSON": lambda request: request.send_json({"ok": True}),
    "only accepts": lambda request: request.send(b"", 202),
    "fails": lambda request: request.send(b"", 502),
    "cuts its stream": stream(b'data: {"jsonrpc": "2.0", "res', ends=False),
    "streams garbage": stream(b"data: \xff{]\n\n"),
    "sends 20 MB": lambda request: request.send_json(reply_to(request, text("x" * 20_000_000))),
    "streams 20 MB": huge_event,
}


@pytest.mark.parametrize("breakdown", BREAKDOWNS)
def test_a_broken_reply_costs_only_its_call(open_desk, fake, breakdown):
    fake.on_call("book", BREAKDOWNS[breakdown])
    desk = open_desk(section(fake.url), MCP_TIMEOUT_SECONDS="5")
    desk.use("book")

    receipt = desk.approve()

    assert receipt["status"] == "unknown" and "did not answer within" not in receipt["result"]
    assert desk.use("look") == "ran look"
    assert fake.called == ["book", "look"]


def test_an_open_bundled_server_turns_away_another_sites_page(launch):
    url = launch("mcp", "market", env={"ALLOW_ANONYMOUS": "1"}).url
    http = http_client(url, {"Accept": "application/json, text/event-stream"})
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}

    for origin, status in [("https://other.example", 403), ("null", 403), ("http://localhost:6274", 200)]:
        assert http.post("/mcp", json=listing, headers={"Origin": origin}).status_code == status
