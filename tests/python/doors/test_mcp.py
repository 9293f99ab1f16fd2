"""The agent as a tool, through the official SDK."""

import pytest
from mcp import types

from harness import USER_HEADER
from harness.user import http_client
from operations.support.issuer import ISSUER, bearer

from .guests import KEY, LEGACY, MODERN, McpGuest, accept, unique

ACCEPTS = {"Accept": "application/json, text/event-stream"}
HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HANDSHAKE}


@pytest.fixture(params=[MODERN, LEGACY])
def host(request, house):
    return McpGuest(house.desk, request.param)


def statuses(result):
    return [receipt["status"] for receipt in result.structured_content["receipts"]]


def one_round(host, table, **retry):
    """A call that the SDK does not repeat by itself."""
    arguments = {"message": f"book {table}"} | host.conversation
    return host.run(
        lambda client: client.session.call_tool("ask", arguments, allow_input_required=True, **retry), accept
    )


def answering(asked, answer):
    return {"request_state": asked.request_state, "input_responses": dict.fromkeys(asked.input_requests, answer)}


def test_one_call_takes_a_booking_from_request_to_receipt(house, host, table):
    assert [tool.name for tool in host.run(lambda client: client.list_tools()).tools] == ["ask"]
    result = host.ask(f"book {table}", lambda _: accept())
    [question] = host.questions
    assert table in question and (statuses(result), house.bookings(table)) == (["done"], 1)
    assert "Please confirm" not in result.content[0].text


def test_without_elicitation_no_argument_approves_and_the_result_links_to_the_page(house, host, table):
    result = host.ask(f"book {table}", approve=True)
    [card], session = result.structured_content["approvals"], host.conversation["conversation"]
    assert f"https://desk.example.com/#user={host.name}&session={session}" in result.content[0].text

    host.ask("yes", decisions=[{"id": card["id"], "approve": True}])
    assert house.bookings(table) == 0
    house.desk.user(host.name, session).decide(card)
    assert house.bookings(table) == 1


@pytest.mark.parametrize(
    ("answer", "receipts"),
    [({"action": "decline"}, ["declined"]), ({"action": "cancel"}, []), ({"action": "accept", "content": {}}, [])],
    ids=["decline", "cancel", "empty form"],
)
def test_only_a_ticked_form_approves(house, host, table, answer, receipts):
    result = host.ask(f"book {table}", lambda _: types.ElicitResult(**answer))
    assert statuses(result) == receipts and bool(result.structured_content["approvals"]) == (not receipts)
    assert house.bookings(table) == 0


def test_a_replayed_state_sends_nothing_twice_and_approves_no_later_card(house, table):
    host, later = McpGuest(house.desk), unique("T")
    host.ask("Hello")
    asked = one_round(host, table)
    assert statuses(one_round(host, table, **answering(asked, accept()))) == ["done"]
    one_round(host, later)
    for answer in (accept(), accept(False)):
        assert statuses(one_round(host, later, **answering(asked, answer))) == ["done"]
    assert (house.bookings(table), house.bookings(later)) == (1, 0)


def test_another_user_cannot_use_a_state_or_a_conversation(house, issuer, table):
    owner, other = McpGuest(house.desk), McpGuest(house.desk, headers=bearer(issuer.token(unique("user"))))
    owner.ask("Hello")
    asked, other.conversation = one_round(owner, table), owner.conversation
    assert one_round(other, table, **answering(asked, accept())).is_error
    assert not other.ask("Ask me again", lambda _: accept()).is_error
    assert (other.questions, house.bookings(table)) == ([], 0)


def test_another_user_cannot_use_a_session(house, issuer):
    owner, other = (http_client(house.desk.url, ACCEPTS | bearer(issuer.token(unique("user")))) for _ in range(2))
    session = {"Mcp-Session-Id": owner.post("/mcp", json=INITIALIZE).headers["Mcp-Session-Id"]}
    ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    tries = [other.post("/mcp", json=ready, headers=session), other.get("/mcp", headers=session)]
    assert [one.status_code for one in (*tries, other.delete("/mcp", headers=session))] == [404] * 3
    assert owner.post("/mcp", json=ready, headers=session).status_code == 202


def test_a_stranger_is_refused_and_told_where_tokens_come_from(house):
    http = http_client(house.desk.url, ACCEPTS)
    for headers in ({USER_HEADER: "alice"}, bearer("wrong")):
        refusal = http.post("/mcp", json=INITIALIZE, headers=headers)
        assert refusal.status_code == 401
    path = "/.well-known/oauth-protected-resource/mcp"
    assert refusal.headers["WWW-Authenticate"] == f'Bearer resource_metadata="https://desk.example.com{path}"'
    assert http.get(path).json() == {"resource": "https://desk.example.com/mcp", "authorization_servers": [ISSUER]}
    assert http.post("/mcp", json=INITIALIZE, headers=bearer(KEY)).status_code == 400
