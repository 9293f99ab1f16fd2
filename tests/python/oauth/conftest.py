import pytest

from harness.launcher import PLAIN_AGENT
from oauth.world import PRIVATE_KEY, SECRET, World, obey

SECRETS = {"DESK_SECRET": SECRET, "DESK_KEY": PRIVATE_KEY}


@pytest.fixture(scope="session")
def shared_world():
    servers = World()
    yield servers
    servers.stop()


@pytest.fixture
def world(shared_world):
    shared_world.do("reset")
    return shared_world


@pytest.fixture
def open_desk(launch, model):
    model.script = obey
    return lambda toml, **env: launch.agent(toml, env=model.env | SECRETS | env).wait_ready()


@pytest.fixture
def run(launch):
    """Runs a command on an agent file to its end. Returns its exit code and all that it printed."""

    def run_command(command, toml, **env):
        process = launch.prepare(command, "agent.toml", env={"LLM_MODEL": "offline"} | SECRETS | env)
        (process.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + toml)
        done = process.run(timeout=20)
        return done.returncode, done.stdout + done.stderr

    return run_command
