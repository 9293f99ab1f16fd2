import uuid

import pytest

from harness import RecordingAgent, ScriptedModel
from operations.support.servers import NotesServer
from store.conftest import database, sqlite

__all__ = ["database", "sqlite"]


class ArtifactAgent(RecordingAgent):
    """With `parts`, it answers with a task whose artifact holds them."""

    parts = None

    def handle(self, request):
        if request.command == "GET" or not self.parts:
            return super().handle(request)
        task = {"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": "completed"}}
        task["artifacts"] = [{"artifactId": "a1", "parts": self.parts}]
        return request.send_json({"jsonrpc": "2.0", "id": request.json()["id"], "result": task})


@pytest.fixture(scope="module")
def stand_ins():
    with ScriptedModel() as model, NotesServer() as notes, ArtifactAgent() as agent:
        yield model, notes, agent


@pytest.fixture
def model(stand_ins):
    model = stand_ins[0]
    model.__init__(lambda _: "Seen.")
    yield model
    assert not model.problems


@pytest.fixture
def notes(stand_ins):
    stand_ins[1].__init__()
    return stand_ins[1]


@pytest.fixture
def agent(stand_ins):
    stand_ins[2].parts, stand_ins[2].received = None, []
    return stand_ins[2]


@pytest.fixture(scope="module")
def desk(launch_for_module, stand_ins):
    """One for a module. Each test comes as a new user."""
    model, notes, agent = stand_ins
    return launch_for_module.agent('language = "en"\n' + notes.toml(), env=model.env | agent.env()).wait_ready()


@pytest.fixture
def user(desk, model):
    return desk.user(f"user-{uuid.uuid4().hex[:8]}")
