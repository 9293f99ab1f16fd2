"""Connecting a server: the `mcpServers` file of other hosts, and the agent file's own settings."""

import json

import pytest

from harness import call
from harness.launcher import PLAIN_AGENT
from tool_servers.support.servers import FILESYSTEM, MOODY, section


@pytest.fixture
def with_file(launch, model):
    """Prepares a command for an agent in the folder `hotel`, so that it runs from elsewhere."""

    def prepare(command, servers, toml="", **env):
        process = launch.prepare(command, "hotel/agent.toml", env=model.env | env)
        home = process.folder / "hotel"
        (home / "notes").mkdir(parents=True)
        (home / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + 'mcp_config = "mcp.json"\n' + toml)
        written = servers if isinstance(servers, str) else json.dumps({"mcpServers": servers})
        (home / "mcp.json").write_bytes(written.encode())
        return process

    return prepare


def test_a_file_saved_on_windows_connects_the_filesystem_server_and_a_write_needs_a_yes(with_file, model):
    written = """\ufeff{
      // Copied from the editor.
      "servers": {
        "My Notes": {"type": "stdio", "command": "node", "args": ["${SERVER}", "${NOTES:-./notes}",],},
        "old": {"command": "${NOT_SET}", "disabled": true}, /* Not in use. */
      },
      "inputs": [],
    }""".replace("\n", "\r\n")
    process = with_file("serve", written, SERVER=FILESYSTEM[1]).start().wait_ready()
    note, user = process.folder / "hotel/notes/todo.txt", process.user()

    model.queue(call("write_file", path=str(note), content="Buy milk"), "Shall I?")
    [card] = user.say("Note it down.")["approvals"]
    assert card["target"] == "My_Notes" and not note.exists()

    model.queue(call("read_text_file", path=str(note)), "Saved.")
    assert user.decide(card)["receipts"][0]["status"] == "done"
    assert model.requests[-1].results == ["Buy milk"]


def test_the_agent_file_adds_settings_to_a_server_of_the_file(with_file, model, fake):
    servers = {"hotel": {"type": "http", "url": "${HOTEL}/mcp", "headers": {"Authorization": "Bearer ${env:KEY}"}}}
    toml = '[mcp.hotel]\nallow = ["look"]\nheaders = { X-Branch = "Hue" }\nheaders_env = { X-Till = "TILL" }\n'
    user = with_file("serve", servers, toml, HOTEL=fake.url, KEY="hotel-key", TILL="7").start().wait_ready().user()

    model.queue("Hello.")
    user.say("Hello.")

    assert list(model.requests[-1].tools) == ["look"]
    for headers in (request.headers for request in fake.requests):
        assert [headers[name] for name in ("Authorization", "X-Branch", "X-Till")] == ["Bearer hotel-key", "Hue", "7"]
        assert headers["User-Agent"].startswith("concierge/")


def test_a_header_of_the_agent_file_takes_variables_as_env_does(open_desk, fake):
    open_desk(section(fake.url, 'headers = { Authorization = "Bearer ${KEY}" }'), KEY="hotel-key")

    assert fake.requests[0].headers["Authorization"] == "Bearer hotel-key"


def test_env_can_be_a_table(open_desk):
    desk = open_desk(section(MOODY, 'env = { BRANCH = "${CITY}-1" }'), CITY="Hue")

    assert json.loads(desk.use("setting", name="BRANCH")) == ["Hue-1"]
    assert json.loads(desk.use("setting", name="CITY")) == [None]


@pytest.mark.parametrize(
    ("servers", "toml", "named"),
    [
        ({"hotel": {"command": "${NOT_SET}"}}, "", ["hotel", "NOT_SET"]),
        ({"hotel": {"command": "x", "env": {"KEY": "${input:key}"}}}, "", ["hotel", "${input:key}"]),
        ({"hotel": {"type": "stdio"}}, "", ["hotel", "`command` or `url`"]),
        ({"hotel": {"command": "x", "args": "-y"}}, "", ["mcp.json", "line 1"]),
        ({"hotel": {"command": "x", "disabledTools": ["book"]}}, "", ["disabledTools", "allow"]),
        ({"hotel": {"command": "sh", "cwd": "no-such-folder"}}, "", ["no-such-folder"]),
        ({"hotel": {"command": "no-such-program"}}, "", ["cannot start `no-such-program`"]),
        ({"hotel": {"command": "x"}}, '[mcp.hotl]\nallow = ["look"]', ["hotl", "mcp_config"]),
        ('{"mcpServers": {\n"hotel": ', "", ["mcp.json", "line 2"]),
        ('{"hotel": {"command": "x"}}', "", ["mcp.json", "mcpServers"]),
    ],
)
def test_a_mistake_is_named(with_file, model, servers, toml, named):
    model.script = lambda _: "Hello."

    done = with_file("check", servers, toml).run()

    assert done.returncode and all(words in done.stdout + done.stderr for words in named), done.stdout + done.stderr
