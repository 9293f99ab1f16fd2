"""A mistake stops the start and says where it is; .env.example is complete and true."""

import re

import pytest

from harness import REPOSITORY, User
from operations.support.commands import DESK, OFFLINE, run
from operations.support.servers import nowhere

EXAMPLE = (REPOSITORY / ".env.example").read_text()
URL = nowhere()
HELPER = {"A2A_AGENTS": "HELPER", "A2A_AGENT_HELPER_URL": URL}


def refusal(launch, *arguments, env=None, files=None):
    code, said = run(launch, "serve", *arguments, env=OFFLINE | (env or {}), files=files)
    assert code != 0 and "panicked" not in said, said
    return said


@pytest.mark.parametrize(
    ("variable", "env"),
    [
        ("PORT", {"PORT": "eighty"}),
        ("PORT", {"PORT": "70000"}),
        ("LLM_API_KEY", {"LLM_API_KEY": "change-me-please", "LLM_BASE_URL": URL}),
        ("LLM_API_KEY", {"LLM_API_KEY": "two\nlines", "LLM_BASE_URL": URL, "LLM_MODEL": "any"}),
        ("LLM_BASE_URL", {"LLM_BASE_URL": "localhost:1/v1", "LLM_MODEL": "any"}),
        ("LLM_API_KEY", {"LLM_MODEL": ""}),
        ("DATABASE_URL", {"DATABASE_URL": "concierge.db"}),
        ("ALLOW_ANONYMOUS", {"HOST": "0.0.0.0"}),
        ("ALLOW_ANONYMOUS", {"ALLOW_ANONYMOUS": "perhaps"}),
        ("TURNS_PER_MINUTE", {"TURNS_PER_MINUTE": "-1"}),
        ("MAX_BODY_BYTES", {"MAX_BODY_BYTES": "1MB"}),
        ("LOG_FORMAT", {"LOG_FORMAT": "xml"}),
        ("LOG_LEVEL", {"LOG_LEVEL": "loud"}),
        ("TRACE_CONTENT", {"TRACE_CONTENT": "never"}),
        ("AUTH_AUDIENCE", {"AUTH_JWKS_URL": URL, "AUTH_ISSUER": "issuer"}),
        ("AUTH_JWKS_URL", {"AUTH_ISSUER": "issuer", "AUTH_AUDIENCE": "audience"}),
        ("A2A_AGENTS", {"A2A_AGENTS": "travel buddy"}),
        ("A2A_AGENT_HELPER_URL", {"A2A_AGENTS": "HELPER"}),
        ("A2A_AGENT_HELPER_URL", HELPER | {"A2A_AGENT_HELPER_URL": URL.replace("//", "//user:hush@")}),
        ("A2A_AGENT_HELPER_APPROVAL", HELPER | {"A2A_AGENT_HELPER_APPROVAL": "alway"}),
        ("A2A_TIMEOUT_SECONDS", HELPER | {"A2A_TIMEOUT_SECONDS": "601"}),
        ("MCP_STOCK_URL", {"MCP_STOCK_URL": "stock"}),
    ],
)
def test_a_bad_setting_is_named(launch, variable, env):
    said = refusal(launch, env=env)
    assert variable in said and "hush" not in said


@pytest.mark.parametrize(
    ("toml", "line", "words"),
    [
        ("typed_yess = false", 4, "typed_yess"),
        ('timezone = "Asia/Atlantis"', 4, "timezone"),
        ('[limits]\nmodel_calls = "ten"', 5, "model_calls"),
        ("[limits]\nmodel_calls = 0", 5, "model_calls"),
        ('[agents.helper]\nurl = "URL"\napproval = "sometimes"', 6, "approval"),
        ('[mcp.notes]\nurl = "URL"\nalow = ["read_note"]', 6, "alow"),
        ('[mcp.notes]\nurl = "notes"', 5, "url"),
        ('name = "twice"', 4, "name"),
        ("[memory", 4, "memory"),
    ],
)
def test_a_mistake_in_an_agent_file_has_its_file_line_and_key(launch, toml, line, words):
    said = refusal(launch, "desk.toml", files={"desk.toml": f"{DESK}{toml.replace('URL', URL)}\n"})
    assert "desk.toml" in said and words in said
    assert re.search(rf"(line |desk\.toml:){line}\b", said), said


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('name = "desk"\ndescription = "A desk."\n', "prompt"),
        (f'{DESK}[agents.helper]\nurl = "{URL}"\napi_key_env = "HELPER_KEY"\n', "HELPER_KEY"),
        (f"{DESK}[mcp.notes]\n", "command"),
    ],
)
def test_what_an_agent_file_lacks_is_named(launch, text, words):
    assert words in refusal(launch, "desk.toml", files={"desk.toml": text})


def test_an_unknown_agent_lists_the_built_in_ones(launch):
    assert "travel-buddy" in refusal(launch, "travel-budy")


def test_a_port_in_use_is_named(launch):
    port = launch("serve", env=OFFLINE).url.rsplit(":", 1)[1]
    said = refusal(launch, env={"PORT": port})
    assert "PORT" in said and port in said


def test_an_env_file_from_windows_is_read_as_written(launch):
    server = launch.prepare("serve")
    (server.folder / ".env").write_text("\ufeffLLM_MODEL=offline\r\nAGENT_API_KEY=a$b c#d # a comment\r\n")
    shown = User(server.start().url, headers={"X-API-Key": "a$b c#d"}).get("/api/info")
    assert (shown["auth"], shown["offline"]) == ("key", True)


@pytest.mark.parametrize(
    "text",
    ["# A comment\rAGENT_API_KEY=hush\r", 'AGENT_API_KEY="hush\n', "AGENT_API_KEY=hush\nAGENT_API_KEY=other\n"],
    ids=["carriage returns", "open quote", "set twice"],
)
def test_an_env_file_that_could_be_misread_is_refused_without_quoting_it(launch, text):
    code, said = run(launch, "check", env=OFFLINE, files={".env": text})
    assert code == 1 and ".env" in said and "hush" not in said


def test_the_environment_wins_over_the_env_file_and_no_parent_is_read(launch):
    (launch.folder / ".env").write_text("TURNS_PER_MINUTE=broken\n")
    server = launch.prepare("serve", env={"AGENT_API_KEY": "from-environment"})
    (server.folder / ".env").write_text("LLM_MODEL=offline\nAGENT_API_KEY=from-file\n")
    assert server.start().user().get("/api/info")["offline"] is True


def test_the_example_names_every_variable_of_the_manual():
    manual = (REPOSITORY / "docs/configuration.md").read_text()
    first_cells = " ".join(re.findall(r"^\| (`[A-Z].*?) \|", manual, re.MULTILINE))
    documented = set(re.findall(r"`([A-Z]\w+)`", first_cells.replace("<LABEL>", "TRAVEL_BUDDY")))

    assert len(documented) > 50
    assert set(re.findall(r"^(?:# )?([A-Z]\w+)=", EXAMPLE, re.MULTILINE)) == documented


@pytest.mark.parametrize(
    "text", [EXAMPLE, re.sub(r"^# (?=\w+=)", "", EXAMPLE, flags=re.MULTILINE)], ids=["as it is", "uncommented"]
)
def test_the_example_starts_the_system(launch, text):
    system = launch.prepare("up", env=OFFLINE | {"LLM_BASE_URL": URL})
    (system.folder / ".env").write_text(text)
    assert system.start().wait_ready().user().say("Plan 2 days in Hue")["delegations"][0]["ok"]
