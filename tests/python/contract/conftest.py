import uuid

import pytest

from agentbase.fake.platform import Platform
from contract.world import World
from harness import RecordingAgent, ScriptedModel


@pytest.fixture(scope="module", params=["sqlite", "postgres", "agentbase"])
def store_env(request, tmp_path_factory):
    with Platform() as platform:
        if request.param == "sqlite":
            yield platform.overrides() | {"DATABASE_URL": f"sqlite://{tmp_path_factory.mktemp('store')}/concierge.db"}
        elif request.param == "postgres":
            yield platform.overrides() | {"DATABASE_URL": request.getfixturevalue("postgres").new_database()}
        else:
            platform.make_turbulent()
            yield platform.settings() | {"SINGLE_REPLICA": "1"}
    assert not platform.broken_limits
    assert bool(platform.requests) == (request.param == "agentbase")


@pytest.fixture(scope="module")
def shared_world(launch_for_module, store_env):
    with ScriptedModel() as model, RecordingAgent("restaurant") as restaurant:
        world = World(launch_for_module, model, restaurant, store_env)
        yield world
        world.process.kill()
    assert not model.problems


@pytest.fixture
def world(shared_world):
    shared_world.reset()
    return shared_world


@pytest.fixture
def alice(world):
    return world.process.user(f"alice-{uuid.uuid4().hex[:8]}")


@pytest.fixture
def bob(world):
    """Another user, whose session has the same name as alice's."""
    return world.process.user(f"bob-{uuid.uuid4().hex[:8]}")
