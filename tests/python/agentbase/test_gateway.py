"""Tools behind the MCP gateway."""

import pytest

from agentbase.fake.faults import TOOL_CALL, TOOL_LISTING
from agentbase.fake.gateway import DENIALS
from agentbase.scripts import use

BOOKING = use("create_booking", time="19:00")


@pytest.fixture
def connect(serve, platform):
    return lambda: serve(MCP_STOCK_URL=platform.connector("stock")).wait_ready().user()


def test_each_shape_of_a_denial_is_reported_and_not_retried(connect, platform):
    platform.gateway.denied = {"stock__stock_quote"}
    alice = connect()

    for attempts, shape in enumerate(DENIALS, 1):
        platform.gateway.denial = shape
        assert alice.say(use("stock_quote", symbol="SUN"))["response"].startswith("Result: DENIED_BY_POLICY"), shape
        assert len(platform.gateway.attempts) == attempts, shape
    assert len(platform.iam.issued) == 1


def test_a_denied_booking_has_failed_and_is_not_in_doubt(serve_desk, platform):
    platform.gateway.denied = {"tables__create_booking"}
    alice = serve_desk(SINGLE_REPLICA="1").user()

    for shape in DENIALS:
        platform.gateway.denial = shape
        [receipt] = alice.decide(alice.say(BOOKING)["approvals"][0])["receipts"]
        assert receipt["status"] == "failed", shape


@pytest.mark.parametrize(
    ("agent_name", "connector", "tool", "arguments"),
    [
        ("trip-concierge", "stock", "stock_quote", {"symbol": "SUN"}),
        ("travel-buddy", "tavily", "tavily_search", {"query": "Da Nang weather"}),
    ],
)
def test_a_prefixed_tool_is_still_known_to_be_read_only(serve, platform, agent_name, connector, tool, arguments):
    platform.gateway.prefixes_names = True
    alice = serve(agent_name, **{f"MCP_{connector.upper()}_URL": platform.connector(connector)}).wait_ready().user()

    reply = alice.say(use(f"{connector}__{tool}", **arguments))

    assert reply["approvals"] == []
    assert platform.gateway.executed == [(f"{connector}__{tool}", arguments)]


@pytest.mark.parametrize(("handshake", "sse"), [("ok", True), ("rpc-error", False), (400, True), (404, False)])
def test_tools_work_with_or_without_a_handshake(connect, platform, handshake, sse):
    platform.gateway.handshake, platform.gateway.answers_with_sse = handshake, sse

    assert "SUN closed at 41.5" in connect().say(use("stock_quote", symbol="SUN"))["response"]


@pytest.mark.parametrize("status", [429, 503])
def test_the_tool_list_arrives_despite_a_passing_fault(connect, platform, status):
    platform.inject(TOOL_LISTING, status)

    assert "41.5" in connect().say(use("stock_quote", symbol="SUN"))["response"]


@pytest.mark.parametrize("status", [502, None], ids=["502", "stall"])
def test_a_booking_whose_answer_is_lost_is_unknown_and_never_resent(serve_desk, platform, status):
    alice = serve_desk(SINGLE_REPLICA="1", MCP_TIMEOUT_SECONDS="2").user()
    [approval] = alice.say(BOOKING)["approvals"]
    platform.inject(TOOL_CALL, status, after_effect=True)

    assert [receipt["status"] for receipt in alice.decide(approval)["receipts"]] == ["unknown"]
    assert len(platform.seen(TOOL_CALL)) == 1
