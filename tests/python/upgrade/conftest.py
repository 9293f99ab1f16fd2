import json

import pytest

from agentbase.fake.platform import Platform
from harness import REPOSITORY, ScriptedModel

from .stage import staged
from .stores import AgentBaseStore, PostgresStore, SqliteStore

FORMATS = sorted((REPOSITORY / "tests/fixtures").glob("format-*"))


@pytest.fixture(scope="module", params=FORMATS, ids=lambda folder: folder.name)
def fixtures(request):
    return request.param


@pytest.fixture(scope="module", params=["sqlite", "postgres", "agentbase"])
def store(request, fixtures, tmp_path_factory):
    with Platform() as platform:
        if request.param == "sqlite":
            store = SqliteStore(tmp_path_factory.mktemp("store"))
        elif request.param == "postgres":
            store = PostgresStore(request.getfixturevalue("postgres"))
        else:
            store = AgentBaseStore(platform)
        store.load(fixtures)
        yield store
    assert not platform.broken_limits


@pytest.fixture(scope="module")
def expected(fixtures, store):
    return json.loads((fixtures / f"{store.name}.expected.json").read_bytes())


@pytest.fixture(scope="module")
def stage(store):
    """A new one for each store."""
    with staged(ScriptedModel()) as stage:
        yield stage


@pytest.fixture(scope="module")
def up(launch_for_module, store, stage):
    process = launch_for_module("up", env=store.env | stage.env | {"TMPDIR": str(launch_for_module.folder)})
    yield process.wait_ready()
    process.kill()


@pytest.fixture(scope="module", autouse=True)
def first_reading(up, expected):
    """What the API returns before any test has changed the store."""
    return {path: up.user().get(path) for path in expected["api"]}
