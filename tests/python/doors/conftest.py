import pytest

from harness import Launcher, ScriptedModel
from operations.support.issuer import Issuer
from safety.tables import Tables

from .guests import unique
from .house import House, script
from .services import Telegram, Zalo


@pytest.fixture(scope="package")
def issuer():
    with Issuer() as server:
        yield server


@pytest.fixture(scope="package")
def shared_launch(tmp_path_factory):
    launcher = Launcher(tmp_path_factory.mktemp("doors"))
    yield launcher
    launcher.close()


@pytest.fixture(scope="package")
def shared_house(shared_launch, issuer):
    with ScriptedModel(script) as model, Tables() as tables, Telegram() as hooked, Zalo() as zalo, Telegram() as polled:
        yield House(shared_launch, model, tables, hooked, zalo, polled, issuer.env)


@pytest.fixture
def house(shared_house, shared_launch):
    """It names the launcher so that a failure shows the logs."""
    yield shared_house
    for server in (shared_house.model, shared_house.telegram, shared_house.zalo, shared_house.polled):
        problems, server.problems = server.problems, []
        assert not problems


@pytest.fixture
def table():
    return unique("T")


@pytest.fixture
def telegram():
    """A bot of the test's own."""
    with Telegram() as service:
        yield service
    assert not service.problems
