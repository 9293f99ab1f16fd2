import socket

import pytest

from agentbase.fake.platform import Platform
from agentbase.scripts import obey

TABLES = '[mcp.tables]\nurl = "{url}"\niam = true\n'


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore::DeprecationWarning:greennode_agentbase")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Should a new SDK fall back to its default addresses, it fails here and reaches nobody."""
    resolve = socket.getaddrinfo

    def checked(host, *arguments, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def platform():
    with Platform() as fake:
        yield fake
    assert not fake.broken_limits


@pytest.fixture
def settings(launch, platform, model, tmp_path):
    """Everything points at loopback, and what a killed process leaves behind goes with the test."""
    model.script = obey
    yield {**platform.settings(), **model.env, "TMPDIR": str(tmp_path)}
    launch.close()


@pytest.fixture
def serve(launch, settings):
    """Each call starts a built-in agent on an empty disk, as the runtime does."""
    return lambda agent="trip-concierge", **env: launch("serve", agent, env=settings | env)


@pytest.fixture
def serve_desk(launch, settings, platform):
    """Starts an agent whose one tool, `create_booking`, needs a yes."""
    toml = TABLES.format(url=platform.connector("tables"))
    return lambda **env: launch.agent(toml, env=settings | env).wait_ready()
