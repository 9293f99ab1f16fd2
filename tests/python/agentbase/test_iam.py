"""The IAM token: when it is fetched, and who gets to see it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentbase.fake.faults import ALWAYS, EVENT_LISTING, MEMORY, TOKEN, TOOL_CALL, TOOL_LISTING
from agentbase.fake.iam import CLAIMS, CLIENT_ID, CLIENT_SECRET
from agentbase.fake.platform import Platform
from agentbase.scripts import use
from agentbase.tls import SecureAgent
from harness import wait_until
from harness.launcher import PLAIN_AGENT

QUOTE = use("stock_quote", symbol="SUN")
NO_CREDENTIALS = {"GREENNODE_CLIENT_ID": "", "GREENNODE_CLIENT_SECRET": ""}


def whoami(process):
    return process.user().http.post("/invocations", json={"op": "whoami"})


def as_if_remote(url):
    """0.0.0.0 does not count as loopback, yet it leads to the same fake on this machine."""
    return url.replace("127.0.0.1", "0.0.0.0")


def chat_at_once(process, users):
    with ThreadPoolExecutor(len(users)) as pool:
        return list(pool.map(lambda name: process.user(name).say("Hello")["response"], users))


def test_one_token_serves_memory_and_the_gateway_and_nobody_else(serve, platform, model, agent):
    process = serve(MCP_STOCK_URL=platform.connector("stock"), LOG_LEVEL="debug", **agent.env()).wait_ready()
    process.user().say(QUOTE)
    process.user().say(use("helper", request="Hello", changes_something=False))

    [token] = platform.iam.issued
    assert {request.bearer for request in platform.seen(MEMORY)} == {token}
    assert {request.bearer for request in platform.seen(TOOL_CALL)} == {token}
    assert agent.received[0].headers["Authorization"] is None
    assert token not in str(model.requests)
    assert token not in process.log
    assert CLIENT_SECRET not in process.log


def test_callers_that_find_the_token_revoked_share_one_renewal(serve, platform):
    process = serve()
    process.user().say("Hello")
    platform.iam.revoke_all()
    renewal = platform.inject(TOKEN, times=ALWAYS)
    listings = platform.inject(EVENT_LISTING, times=3)

    with ThreadPoolExecutor(1) as pool:
        replies = pool.submit(chat_at_once, process, ["ann", "ben", "cam"])
        wait_until(lambda: listings.hits == 3, "three calls with the old token")
        listings.end()
        wait_until(lambda: renewal.hits and sum(r.status == 401 for r in platform.requests) >= 3, "three refusals")
        renewal.end()

    assert replies.result() == ["Heard: Hello"] * 3
    assert len(platform.seen(TOKEN)) == 2


def test_a_token_is_replaced_by_its_own_expiry_without_being_refused(serve, platform):
    platform.iam.lifetime = 2
    platform.iam.states_lifetime = False
    alice = serve().user()

    wait_until(lambda: alice.say("Hello") and len(platform.iam.issued) >= 2, "a second token")

    assert 401 not in {request.status for request in platform.requests}


def test_the_gateway_gets_one_renewal_and_no_more(serve, platform):
    alice = serve(MCP_STOCK_URL=platform.connector("stock")).wait_ready().user()

    platform.inject(TOOL_CALL, 401)
    assert "41.5" in alice.say(QUOTE)["response"]
    assert [request.bearer for request in platform.seen(TOOL_CALL)] == platform.iam.issued

    refusals = platform.inject(TOOL_CALL, 401, ALWAYS)
    assert "TOOL_ERROR:" in alice.say(QUOTE)["response"]
    assert refusals.hits == 2


def test_a_passing_fault_at_iam_fails_no_turn(serve, platform):
    platform.inject(TOKEN, 503)

    assert serve().user().say("Hello")["response"] == "Heard: Hello"


def test_service_returns_after_iam_was_down(serve, platform):
    outage = platform.inject(TOKEN, 500, ALWAYS)
    alice = serve().user()
    assert alice.http.post("/invocations", json={"message": "Hello"}).status_code == 503
    assert alice.http.get("/health").status_code == 200

    outage.end()

    wait_until(lambda: alice.http.post("/invocations", json={"message": "Hello"}).is_success, "a turn to succeed")


def test_a_server_in_an_agent_file_gets_the_token_only_by_asking(launch, settings, platform):
    servers = f'[mcp.asks]\nurl = "{platform.connector("stock")}"\niam = true\n'
    servers += f'[mcp.silent]\nurl = "{platform.connector("tavily")}"\n'
    launch.agent(servers, env=settings)

    assert wait_until(lambda: platform.seen(TOOL_LISTING))[0].bearer in platform.iam.issued
    assert {request.bearer for request in wait_until(lambda: platform.seen("^POST /gateway/tavily"))} == {None}


def test_the_guide_server_does_not_get_the_token(serve, platform):
    serve("travel-buddy", MCP_GUIDE_URL=platform.connector("stock"))

    assert {request.bearer for request in wait_until(lambda: platform.seen("^POST /gateway/"))} == {None}


def test_the_token_does_not_follow_a_redirect(serve, platform):
    alice = serve(MCP_STOCK_URL=platform.connector("stock")).wait_ready().user()
    with Platform() as elsewhere:
        platform.inject(TOOL_CALL, 307, headers={"Location": elsewhere.connector("stock")})
        assert "TOOL_ERROR:" in alice.say(QUOTE)["response"]
        platform.inject(MEMORY, 307, ALWAYS, headers={"Location": elsewhere.memory_url})
        assert alice.http.get("/ready").status_code == 503

    assert not elsewhere.requests


@pytest.mark.parametrize("variable", ["GREENNODE_IAM_URL", "AGENTBASE_MEMORY_URL"])
def test_credentials_never_cross_plain_http_beyond_loopback(launch, settings, platform, variable):
    refused = launch.prepare("serve", env=settings | {variable: as_if_remote(settings[variable])}).run(timeout=20)

    assert refused.returncode != 0
    assert variable in refused.stderr
    assert "https" in refused.stderr
    assert not platform.requests


def test_a_stock_server_on_plain_http_starts_as_in_the_sample_and_gets_no_token(serve, platform):
    process = serve(MCP_STOCK_URL=as_if_remote(platform.connector("stock")))

    assert {request.bearer for request in wait_until(lambda: platform.seen("^POST /gateway/"))} == {None}
    assert "MCP_STOCK_URL does not use https" in process.log


def test_an_agent_file_cannot_ask_for_the_token_over_plain_http(launch, settings, platform):
    process = launch.prepare("serve", "agent.toml", env=settings)
    server = f'[mcp.stock]\nurl = "{as_if_remote(platform.connector("stock"))}"\niam = true\n'
    (process.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + server)

    refused = process.run(timeout=20)

    assert refused.returncode != 0
    assert "https" in refused.stderr
    assert not platform.requests


def test_an_agent_on_plain_http_never_gets_the_token_even_on_loopback(launch, settings, agent):
    refused = launch.prepare("serve", env=settings | agent.env() | {"A2A_IAM_AUTH": "1"}).run(timeout=20)

    assert refused.returncode != 0
    assert "A2A_AGENT_HELPER_URL" in refused.stderr
    assert "https" in refused.stderr


def test_an_agent_on_https_gets_the_token_beside_its_key(serve, platform, tmp_path):
    with SecureAgent(tmp_path) as agent:
        env = agent.env() | {"A2A_IAM_AUTH": "1", "A2A_AGENT_HELPER_API_KEY": "helper-key"}
        serve(**env).wait_ready().user().say(use("helper", request="Hello", changes_something=False))

    [received] = agent.received
    assert received.headers["Authorization"] == f"Bearer {platform.iam.issued[0]}"
    assert received.headers["X-API-Key"] == "helper-key"


def test_whoami_shows_the_claims_only_with_debug_ops(serve, platform):
    assert whoami(serve()).status_code == 403
    del platform.iam.claims["azp"]

    assert whoami(serve(DEBUG_OPS="1")).json() == {
        "status": "success",
        "agent": "trip-concierge",
        "client_id": CLIENT_ID,
        "token_sub": CLAIMS["sub"],
        "azp": "",
        "authAccountId": CLAIMS["authAccountId"],
    }


def test_credentials_may_come_from_the_sdk_file(launch, settings):
    process = launch.prepare("serve", env=settings | NO_CREDENTIALS)
    credentials = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    (process.folder / ".greennode.json").write_text(json.dumps(credentials))

    assert process.start().user().say("Hello")["response"] == "Heard: Hello"


def test_a_memory_without_credentials_stops_the_start(launch, settings):
    refused = launch.prepare("serve", env=settings | NO_CREDENTIALS).run(timeout=20)

    assert refused.returncode != 0
    assert "GREENNODE_CLIENT_ID" in refused.stderr
