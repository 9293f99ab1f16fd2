import contextlib

import pytest

from operations.support.collector import Collector
from operations.support.issuer import Issuer
from operations.support.servers import NotesServer


@pytest.fixture
def serving():
    """Starts a stand-in server and stops it after the test."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def issuer(serving):
    return serving(Issuer())


@pytest.fixture
def collector(serving):
    return serving(Collector())


@pytest.fixture
def notes(serving):
    return serving(NotesServer())
