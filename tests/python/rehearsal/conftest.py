import pytest

from agentbase.scripts import obey

from .stage import CountedAgent, CountedTables, Stage


@pytest.fixture
def tables():
    with CountedTables() as server:
        yield server


@pytest.fixture
def agent():
    with CountedAgent() as server:
        yield server


@pytest.fixture
def stage(launch, model, tables):
    model.script = obey
    return Stage(launch, model, tables)
