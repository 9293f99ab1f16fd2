"""Our MCP client against a tool server on the official SDK."""

import json

import pytest

from harness import wait_until
from harness.user import http_client
from interop.support.puppeteer import tool, tool_result

TEXT = {"type": "string"}


@pytest.fixture
def server(peers, puppeteer):
    """Offers the tools under a name, and gives that server's section of the agent file."""

    def section(name, tools, *settings, stdio=False):
        puppeteer.tools[name] = tools
        key, value = ("command", peers.tool_server_command(name)) if stdio else ("url", peers.tool_server_url(name))
        return "\n".join([f"[mcp.{name}]", f"{key} = {json.dumps(value)}", *settings, ""])

    return section


def expire_session(peers, asked):
    session = {"Mcp-Session-Id": asked["headers"]["mcp-session-id"]}
    url = peers.tool_server_url(asked["server"])
    http_client(url, session).delete(url).raise_for_status()


def test_every_page_of_the_tool_list_is_read(open_desk, server):
    names = [f"tool_{number}" for number in range(5)]
    desk = open_desk(server("tables", [tool(name) for name in names]))

    assert sorted(desk.offered_tools()) == names
    assert desk.use("tool_4") == "tables ran tool_4"


def test_a_refreshed_list_adds_and_withdraws_tools(open_desk, server, puppeteer):
    desk = open_desk(server("tables", [tool("old")]))
    assert list(desk.offered_tools()) == ["old"]

    puppeteer.tools["tables"] = [tool("new")]

    # A readiness check starts the refresh that would otherwise come after ten minutes.
    wait_until(lambda: desk.process.wait_ready() and list(desk.offered_tools()) == ["new"], "the new list")
    assert desk.use("new") == "tables ran new"


def test_a_stdio_server_inherits_only_the_named_variables_and_is_restarted(open_desk, server, puppeteer):
    section = server("tables", [tool("look"), tool("book", read_only=False)], 'env = ["SHARED"]', stdio=True)
    desk = open_desk(section, SHARED="yes", LLM_API_KEY="model-secret")

    assert desk.use("look") == "tables ran look"
    variables = set(puppeteer.calls[0]["variables"])
    assert {"SHARED", "PATH"} <= variables and not {"LLM_API_KEY", "LLM_BASE_URL"} & variables

    puppeteer.answer_call = lambda asked: "exit" if asked["tool"] == "book" else tool_result("Back again.")
    desk.use("book")
    assert desk.approve()["status"] == "unknown"
    wait_until(lambda: desk.use("look") == "Back again.", "the server to be restarted")
    assert [asked["tool"] for asked in puppeteer.calls].count("book") == 1


def test_an_expired_session_is_replaced_for_reads_and_writes(open_desk, server, puppeteer, peers):
    desk = open_desk(server("older", [tool("look"), tool("book", read_only=False)]))
    desk.use("look")

    expire_session(peers, puppeteer.calls[-1])
    assert desk.use("look") == "older ran look"
    expire_session(peers, puppeteer.calls[-1])
    desk.use("book")
    assert desk.approve()["status"] == "done"

    assert [asked["tool"] for asked in puppeteer.calls] == ["look", "look", "book"]
    assert len({asked["headers"]["mcp-session-id"] for asked in puppeteer.calls}) == 3


def test_a_write_that_times_out_is_never_resent(open_desk, server, puppeteer, gate):
    puppeteer.answer_call = lambda asked: gate.wait() and tool_result("Too late.")
    desk = open_desk(server("tables", [tool("book", read_only=False)]), MCP_TIMEOUT_SECONDS="2")
    desk.use("book")

    receipt = desk.approve()

    assert receipt["status"] == "unknown"
    assert "OUTCOME_UNKNOWN" in desk.model.requests[-1].results[0]
    assert desk.approve() == receipt
    assert len(wait_until(lambda: puppeteer.calls)) == 1


def test_only_allowed_tools_are_offered_or_run(open_desk, server, puppeteer):
    desk = open_desk(server("tables", [tool("look"), tool("dump")], 'allow = ["look"]'))

    assert list(desk.offered_tools()) == ["look"]
    assert desk.use("dump").startswith("DENIED_BY_POLICY")
    assert not puppeteer.calls


def test_the_user_argument_is_hidden_from_the_model_and_cannot_be_chosen_by_it(open_desk, server, puppeteer):
    tools = [tool("bookings", guest_id=TEXT, day=TEXT, required=["guest_id"]), tool("menu")]
    desk = open_desk(server("tables", tools, 'user_argument = "guest_id"'))

    assert "guest_id" not in json.dumps(desk.offered_tools())
    desk.use("bookings", day="Monday")
    desk.use("bookings", guest_id="bob")
    desk.use("menu")

    expected = [{"day": "Monday", "guest_id": "alice"}, {"guest_id": "alice"}, {}]
    assert [asked["arguments"] for asked in puppeteer.calls] == expected


@pytest.mark.parametrize("arguments", [{}, {"guests": "several"}, {"guests": 13}])
def test_arguments_are_checked_against_the_schema(open_desk, server, puppeteer, arguments):
    book = tool("book", read_only=False, guests={"type": "integer", "maximum": 12}, required=["guests"])
    desk = open_desk(server("tables", [book]))

    read = desk.use("book", **arguments)

    assert read.startswith("TOOL_ERROR:") and "guests" in read
    assert not desk.reply["approvals"] and not puppeteer.calls


def test_a_bad_schema_skips_only_its_tool(open_desk, server, quirky):
    broken = [tool("mistyped", day={"type": "weekday"}), tool("fetching", day={"$ref": f"{quirky.url}/schema.json"})]
    desk = open_desk(server("tables", [tool("first"), *broken, tool("last")]))

    assert sorted(desk.offered_tools()) == ["first", "last"]
    assert "mistyped" in desk.process.log
    assert not quirky.requests


def test_the_later_of_two_tools_with_one_name_gets_its_servers_name(open_desk, server):
    desk = open_desk(server("hotel", [tool("search")]) + server("tables", [tool("search")]))

    assert desk.use("search") == "hotel ran search"
    assert desk.use("tables__search") == "tables ran search"


def test_errors_structured_results_and_long_results_reach_the_model(open_desk, server, puppeteer):
    results = [
        tool_result("No such table.", isError=True),
        {"content": [], "structuredContent": {"seats": 4}},
        tool_result("ế" * 20_000),
    ]
    puppeteer.answer_call = lambda asked: results.pop(0)
    desk = open_desk(server("tables", [tool("look")]))

    failed, structured, long = (desk.use("look") for _ in range(3))

    assert failed.startswith("TOOL_ERROR:") and "No such table." in failed
    assert json.loads(structured) == {"seats": 4}
    assert long.startswith("ế" * 7000) and "truncated" in long and len(long) < 8100


@pytest.mark.parametrize(
    ("setting", "header", "value"),
    [("api_key_env", "x-api-key", "tables-secret"), ("bearer_token_env", "authorization", "Bearer tables-secret")],
)
def test_the_credential_is_sent(open_desk, server, puppeteer, setting, header, value):
    open_desk(server("tables", [tool("look")], f'{setting} = "TABLES_KEY"'), TABLES_KEY="tables-secret").use("look")

    assert puppeteer.calls[0]["headers"][header] == value
