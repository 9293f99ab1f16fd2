import pytest

from agentbase.conftest import platform
from harness import ScriptedModel
from harness.launcher import PLAIN_AGENT
from operations.support.issuer import Issuer

from .signing import Provider

__all__ = ["platform"]


@pytest.fixture(scope="session")
def shared_provider():
    provider = Provider()
    yield provider
    provider.stop()


@pytest.fixture
def provider(shared_provider):
    shared_provider.do("reset")
    return shared_provider


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as server:
        yield server


@pytest.fixture(scope="module")
def greeter():
    with ScriptedModel(lambda _: "Hello.") as model:
        yield model
    assert not model.problems


@pytest.fixture
def run(launch):
    """Runs a command on an agent file to its end. Returns its exit code and all that it printed."""

    def run_command(command, toml="", env=None, files=None):
        process = launch.prepare(command, "agent.toml", env={"LLM_MODEL": "offline"} | (env or {}))
        for name, text in {"agent.toml": PLAIN_AGENT.format(name="desk") + toml, **(files or {})}.items():
            (process.folder / name).write_text(text)
        done = process.run(timeout=20)
        return done.returncode, done.stdout + done.stderr

    return run_command
