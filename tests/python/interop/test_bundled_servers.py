"""What the three bundled MCP servers share, and the guide's and the market's tools."""

import statistics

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


def test_the_guide_plans_by_interest_and_diet(urls):
    with connect(urls["guide"]) as guide:
        plan = guide.call("plan_trip", destination="Đà Nẵng", days=3, interest="beach", diet="vegetarian")
        places = guide.call("find_places", destination="Hoi An", interest="culture")
        suggested = guide.call("suggest_destinations", interest="beach")
        assert "Da Nang" in guide.refusal("plan_trip", destination="Paris")
        assert all(tool.annotations.read_only_hint for tool in guide.tools().values())

    assert [day["day"] for day in plan["itinerary"]] == [1, 2, 3]
    assert "(beach)" in plan["itinerary"][0]["morning"]
    assert all("chay" in day["dinner"] for day in plan["itinerary"])
    assert {place["kind"] for place in places["places"]} == {"culture"}
    assert "Hanoi" not in [entry["destination"] for entry in suggested["destinations"]]
    assert all("sample data" in result["source"] for result in (plan, places, suggested))


def test_the_markets_figures_agree_with_each_other(urls):
    with connect(urls["market"]) as market:
        gainers, losers = market.call("top_gainers", limit=3), market.call("top_losers", limit=3)
        quote = market.call("stock_quote", symbol=gainers["stocks"][0]["symbol"].lower())
        week = market.call("sector_week", sector="tourism")
        assert market.refusal("stock_quote", symbol="NONE") and market.refusal("sector_week", sector="mining")
        assert all(tool.annotations.read_only_hint for tool in market.tools().values())

    rises, falls = ([stock["change_percent"] for stock in moved["stocks"]] for moved in (gainers, losers))
    assert rises[0] >= rises[1] >= rises[2] > 0 > falls[2] >= falls[1] >= falls[0]
    assert quote.items() >= gainers["stocks"][0].items()
    mean = statistics.mean(stock["week_change_percent"] for stock in week["stocks"])
    assert week["week_change_percent"] == pytest.approx(mean, abs=0.01)
    assert all("sample data" in result["source"] for result in (gainers, losers, quote, week))
