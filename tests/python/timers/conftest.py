import uuid

import pytest

from agentbase.conftest import platform
from approvals.conftest import store
from harness import ScriptedModel
from safety.conftest import tables

from .receiver import Receiver
from .specialist import Specialist
from .steps import obeying
from .task_server import TaskServer

__all__ = ["platform", "store", "tables"]


@pytest.fixture(scope="session")
def obedient():
    with ScriptedModel(obeying) as model:
        yield model
    assert not model.problems


@pytest.fixture
def serve(launch, obedient):
    def start(toml="", env=None):
        settings = obedient.env | {"LEASE_SECONDS": "2"} | (env or {})
        return launch.agent(f'language = "en"\n{toml}', env=settings).wait_ready()

    return start


@pytest.fixture
def name():
    """A user of the test's own, on a server that tests share."""
    return f"user-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def task_server():
    with TaskServer() as server:
        yield server


@pytest.fixture
def specialist():
    with Specialist() as agent:
        yield agent


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
