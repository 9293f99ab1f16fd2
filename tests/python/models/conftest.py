from contextlib import ExitStack

import pytest

from providers.conftest import tools

from .fakes import FAKES

__all__ = ["tools"]


@pytest.fixture
def start():
    """Starts the fake of a provider."""
    started = []

    def one(provider):
        started.append(stack.enter_context(FAKES[provider]()))
        return started[-1]

    with ExitStack() as stack:
        yield one
    assert not [problem for fake in started for problem in fake.problems]


@pytest.fixture(params=FAKES)
def llm(request, start):
    return start(request.param)


@pytest.fixture
def serve(launch, tools):
    """An agent on the first model, with the others as its fallbacks. `keys` are the agent's, `extra` the model's."""

    def one(first, *others, keys="", extra="", **env):
        models = first.toml() + extra + "\n" + "".join(other.toml("[[model.fallback]]") for other in others)
        for fake in (first, *others):
            env |= fake.env
        return launch.agent(f'language = "en"\n{keys}\n{tools.toml}{models}', env=env).wait_ready()

    return one
