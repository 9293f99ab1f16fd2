import itertools

import pytest

from .stand_ins import Embeddings, Extractor, WebSearch


@pytest.fixture
def model(model):
    model.script = lambda _: "Noted."
    return model


@pytest.fixture
def extractor(model):
    return Extractor(model)


@pytest.fixture
def web():
    with WebSearch() as server:
        yield server


@pytest.fixture
def embeddings():
    with Embeddings() as server:
        yield server


@pytest.fixture
def store(request):
    """Settings for the database: SQLite, unless the test is marked `on_both_stores`."""
    if getattr(request, "param", None) == "postgres":
        return {"DATABASE_URL": request.getfixturevalue("postgres_url")}
    return {}


@pytest.fixture
def buddy(launch, model, web, store):
    return launch("serve", "travel-buddy", env=model.env | web.env | store).wait_ready()


@pytest.fixture
def alice(buddy):
    return buddy.user("alice")


@pytest.fixture(scope="module")
def new_user(launch_for_module):
    """Makes strangers on one offline server, for tests that need no model and no restart."""
    server = launch_for_module("serve", "travel-buddy", env={"LLM_MODEL": "offline"})
    numbers = itertools.count()
    return lambda: server.user(f"user-{next(numbers)}")
