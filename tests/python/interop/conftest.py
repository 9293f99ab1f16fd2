from functools import partial

import pytest

from interop.support.desk import Desk
from interop.support.peers import Peers
from interop.support.puppeteer import Puppeteer
from interop.support.quirky import QuirkyAgent


@pytest.fixture(scope="session")
def shared_puppeteer():
    with Puppeteer() as server:
        yield server


@pytest.fixture(scope="session")
def peers(shared_puppeteer):
    programs = Peers(shared_puppeteer.url)
    yield programs
    programs.stop()


@pytest.fixture
def puppeteer(shared_puppeteer):
    shared_puppeteer.reset()
    return shared_puppeteer


@pytest.fixture
def open_desk(launch, model):
    return partial(Desk, launch, model)


@pytest.fixture
def quirky():
    with QuirkyAgent() as agent:
        yield agent
