"""What the three bundled MCP servers share, and the guide's and the market's tools."""


import pytest
from mcp import StdioServerParameters

from harness import binary
from harness.user import http_client
from interop.support.callers import rpc
from interop.support.tool_client import KEY, connect

SECOND_KEY = "second-key-0123456789abcdef0123456789"
FIRST_CALLS = {"restaurant": "restaurant_info", "guide": "suggest_destinations", "market": "top_gainers"}


@pytest.fixture(scope="module")
def urls(launch_for_module):
    return {
        name: launch_for_module("mcp", name, env={"MCP_API_KEYS": f"{KEY},{SECOND_KEY}"}).url for name in FIRST_CALLS
    }


def list_tools(url, headers):
    http = http_client(url, {"Accept": "application/json, text/event-stream", **headers})
    return http.post("/mcp", json=rpc("tools/list", {}))


@pytest.mark.parametrize("name", FIRST_CALLS)
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_each_server_answers_over_http_with_and_without_the_handshake(urls, name, mode):
    with connect(urls[name], mode) as client:
        assert client.call(FIRST_CALLS[name])


@pytest.mark.parametrize("name", FIRST_CALLS)
def test_each_server_answers_on_stdio(tmp_path, name):
    env = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    program = StdioServerParameters(command=str(binary()), args=["mcp", name, "--stdio"], env=env, cwd=tmp_path)

    with connect(program) as client:
        assert client.call(FIRST_CALLS[name])


@pytest.mark.parametrize("name", FIRST_CALLS)
def test_any_listed_key_opens_a_server_and_nothing_else_does(urls, name):
    for headers in ({"X-Api-Key": SECOND_KEY}, {"Authorization": f"Bearer {KEY}"}):
        assert list_tools(urls[name], headers).status_code == 200
    for headers in ({}, {"X-Api-Key": KEY[:-1]}, {"Authorization": f"Bearer {KEY}x"}):
        refused = list_tools(urls[name], headers)
        assert (refused.status_code, "error" in refused.json()) == (401, True)
    assert [http_client(urls[name], {}).get(path).status_code for path in ("/", "/health")] == [200, 200]


@pytest.mark.parametrize(("env", "status"), [({}, 503), ({"ALLOW_ANONYMOUS": "1"}, 200)])
def test_a_server_without_keys_is_closed_unless_told_otherwise(launch, env, status):
    assert list_tools(launch("mcp", "market", env=env).url, {}).status_code == status


def test_a_short_key_stops_the_start(launch):
    done = launch.prepare("mcp", "market", env={"MCP_API_KEYS": "too-short"}).run()

    assert done.returncode != 0
    assert "MCP_API_KEYS" in done.stderr and "too-short" not in done.stderr
