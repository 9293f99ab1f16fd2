import pytest

from memory.stand_ins import Embeddings

from .hotel import search_and_repeat


@pytest.fixture
def model(model):
    model.script = search_and_repeat
    return model


@pytest.fixture
def embeddings():
    with Embeddings() as server:
        yield server
