import pytest

from .fakes import Provider, Tools


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def tools():
    with Tools() as server:
        yield server


@pytest.fixture
def serve(launch, provider, tools):
    """An agent of its own, because a process remembers what its provider refused."""
    return lambda toml="", **env: launch.agent(f"{toml}\n{tools.toml}", env=provider.env | env).wait_ready()
