"""`concierge check` finds each fault, names it and says what to change."""

import pytest

from harness import RecordingAgent, call
from operations.support.commands import DESK, OFFLINE, run
from operations.support.servers import AgentBehind, Refusing, Silent, nowhere


@pytest.fixture
def check(launch):
    def run_check(env, toml=""):
        return run(launch, "check", "desk.toml", env=OFFLINE | env, files={"desk.toml": DESK + toml})

    return run_check


def assert_fails(outcome, *advice):
    code, said = outcome
    assert code == 1, said
    assert [words for words in advice if words not in said] == [], said


def uses_a_tool(request):
    return call(next(iter(request.tools))) if request.tools and not request.results else "OK"


def test_a_sound_setup_passes_and_nothing_is_changed(check, model, agent, notes):
    model.script = uses_a_tool

    code, said = check(model.env | agent.env(), notes.toml())

    assert code == 0, said
    assert [part for part in ("store", "scripted", "helper", "notes") if part not in said] == []
    assert model.requests
    assert agent.received == []
    assert "save_note" not in notes.called


def test_it_can_run_beside_the_server_that_it_checks(launch, tmp_path):
    env = OFFLINE | {"DATABASE_URL": f"sqlite://{tmp_path}/shared.db"}
    server = launch("serve", env=env)
    code, said = run(launch, "check", env=env)
    assert code == 0, said
    assert server.user().say("hello")["status"] == "success"


def test_all_faults_are_reported_at_once(check):
    env = {"LLM_MODEL": "any", "LLM_BASE_URL": nowhere(), "A2A_AGENTS": "HELPER", "A2A_AGENT_HELPER_URL": nowhere()}
    outcome = check(env, f'[mcp.notes]\nurl = "{nowhere()}/mcp"\n')
    assert_fails(outcome, "LLM_BASE_URL", "A2A_AGENT_HELPER_URL", "notes")


def test_a_store_that_cannot_be_opened(check):
    assert_fails(check({"DATABASE_URL": "sqlite://desk.toml/under-a-file.db"}), "DATABASE_URL")


@pytest.mark.parametrize(("status", "variable"), [(401, "LLM_API_KEY"), (404, "LLM_MODEL")])
def test_a_model_that_refuses(check, serving, status, variable):
    assert_fails(check({"LLM_MODEL": "any", "LLM_BASE_URL": serving(Refusing(status)).url}), str(status), variable)


def test_a_model_that_calls_no_tools(check, model):
    model.script = lambda _: "I only chat."
    assert_fails(check(model.env), "no tool", "LLM_MODEL")


def test_an_agent_whose_card_needs_other_credentials(check, serving):
    env = {"A2A_AGENTS": "HELPER", "A2A_AGENT_HELPER_URL": serving(Refusing(401)).url}
    assert_fails(check(env), "401", "A2A_AGENT_HELPER_API_KEY", "A2A_IAM_AUTH")


def test_a_wrong_key_for_an_agent_whose_card_is_public(check, launch):
    helper = launch.agent(name="helper", env=OFFLINE | {"AGENT_API_KEY": "right"})
    env = {"A2A_AGENTS": "HELPER", "A2A_AGENT_HELPER_URL": helper.url}

    assert_fails(check(env | {"A2A_AGENT_HELPER_API_KEY": "wrong"}), "401", "A2A_AGENT_HELPER_API_KEY")
    assert check(env | {"A2A_AGENT_HELPER_API_KEY": "right"})[0] == 0


def test_a_card_that_names_another_origin(check, launch, serving):
    elsewhere = serving(Refusing(401))
    helper = launch.agent(name="helper", env=OFFLINE | {"A2A_PUBLIC_URL": elsewhere.url})
    env = {"A2A_AGENTS": "HELPER", "A2A_AGENT_HELPER_URL": helper.url}

    assert_fails(check(env), "origin", "A2A_PUBLIC_URL")
    assert elsewhere.requests == []
    assert check(env | {"A2A_AGENT_HELPER_ENDPOINT": f"{helper.url}/a2a"})[0] == 0


class MissingTheUser(Refusing):
    def handle(self, request):
        error = {"code": -32602, "message": "Missing header X-GreenNode-AgentBase-User-Id"}
        request.send_json({"jsonrpc": "2.0", "id": request.json()["id"], "error": error}, self.status)


def test_a_proxy_that_drops_the_user_header(check, serving):
    assert_fails(check(serving(AgentBehind(MissingTheUser(400))).env()), "X-GreenNode-AgentBase-User-Id")


def test_an_agent_that_does_not_answer_in_time(check, serving):
    helper = serving(AgentBehind(serving(Silent())))
    assert_fails(check(helper.env() | {"A2A_TIMEOUT_SECONDS": "1"}), "A2A_TIMEOUT_SECONDS")


def test_two_agents_with_one_name(check, serving):
    first, second = (serving(RecordingAgent("twin")).url for _ in range(2))
    env = {"A2A_AGENTS": "FIRST,SECOND", "A2A_AGENT_FIRST_URL": first, "A2A_AGENT_SECOND_URL": second}
    assert_fails(check(env), "SECOND", "twin")


def test_a_gateway_that_lists_tools_but_denies_calls(check, notes):
    notes.result = {"content": [{"type": "text", "text": "Request denied by policy."}], "isError": True}
    assert_fails(check({}, notes.toml()), "read_note", "Policy Group")


def test_a_wrong_key_for_a_tool_server(launch):
    market = launch("mcp", "market", env={"MCP_API_KEYS": "k" * 32})
    env = OFFLINE | {"MCP_STOCK_URL": f"{market.url}/mcp"}

    assert_fails(run(launch, "check", env=env | {"MCP_STOCK_API_KEY": "wrong"}), "401", "MCP_STOCK_API_KEY")
    assert run(launch, "check", env=env | {"MCP_STOCK_API_KEY": "k" * 32})[0] == 0


def test_a_tool_server_whose_program_is_missing(check):
    assert_fails(check({}, '[mcp.notes]\ncommand = ["./no-such-program"]\n'), "no-such-program")


def test_signing_keys_that_cannot_be_fetched(check, issuer):
    assert check(issuer.env)[0] == 0
    issuer.stop()
    assert_fails(check(issuer.env), "AUTH_JWKS_URL")


def test_health_follows_the_local_server(launch):
    server = launch("serve", env=OFFLINE | {"AGENT_API_KEY": "key"})
    # As in the image, where HOST is the wildcard address and no key is passed to the probe.
    env = {"HOST": "0.0.0.0", "PORT": server.url.rsplit(":", 1)[1]}
    assert run(launch, "health", env=env)[0] == 0
    server.stop()
    assert run(launch, "health", env=env)[0] == 1
