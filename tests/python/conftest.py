"""Fixtures for every black-box test.

def test_delegation(launch, model, agent):
    desk = launch.agent(env=model.env | agent.env()).wait_ready()
    model.queue(consult("helper", "Is it open?"), "It is open.")
    assert desk.user().say("Ask the helper")["response"] == "It is open."
"""

import threading

import pytest

from harness import Launcher, Postgres, RecordingAgent, ScriptedModel

LOG_LINES_SHOWN = 60


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted
    assert not scripted.problems


@pytest.fixture
def agent():
    with RecordingAgent() as recording:
        yield recording


@pytest.fixture
def gate():
    """Holds a model or a peer mid-call until the test sets it."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def launch(tmp_path):
    launcher = Launcher(tmp_path)
    yield launcher
    launcher.close()


@pytest.fixture(scope="module")
def launch_for_module(tmp_path_factory):
    launcher = Launcher(tmp_path_factory.mktemp("module"))
    yield launcher
    launcher.close()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows the end of each process's log under a failure."""
    report = yield
    if report.failed:
        launchers = [value for value in (item.funcargs or {}).values() if isinstance(value, Launcher)]
        for process in (process for launcher in launchers for process in launcher.processes):
            tail = "\n".join(process.log.splitlines()[-LOG_LINES_SHOWN:])
            report.sections.append((f"log of concierge {' '.join(process.arguments)} at {process.url}", tail))
    return report
