import subprocess
import sys
from functools import partial

import pytest

from harness import call
from harness.launcher import PLAIN_AGENT
from interop.support.desk import Desk
from tool_servers.support.servers import PROGRAMS, Everything, Fake


@pytest.fixture
def open_desk(launch, model):
    return partial(Desk, launch, model)


@pytest.fixture
def check(launch, model):
    """Runs `concierge check` on an agent file. The result also has the `folder` that it ran in."""

    def run(toml, **env):
        model.script = lambda asked: call(next(iter(asked.tools)))
        process = launch.prepare("check", "agent.toml", env=model.env | env)
        (process.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + toml)
        done = process.run()
        done.folder, done.said = process.folder, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def fake():
    with Fake() as server:
        yield server


@pytest.fixture(scope="session")
def everything():
    with Everything() as server:
        yield server


@pytest.fixture(scope="session")
def hotel():
    """The address of the hotel in each generation of the protocol."""
    with subprocess.Popen([sys.executable, PROGRAMS / "hotel.py"], stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().strip()
        yield {generation: f"{url}/{generation}/mcp" for generation in ("older", "newer")}
        process.kill()
