"""A full disk under SQLite and a stopped PostgreSQL: nothing is sent unrecorded, and service returns."""

import resource
import signal
from contextlib import contextmanager

import pytest

from harness import Postgres, call, wait_until

from .scenes import answer_after, ask, settled, statuses, wait_for_model, yes_to


@pytest.fixture(scope="module")
def own_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def oversize_writes_fail():
    """Children inherit this, so a write beyond the file size limit is an error, as on a full disk, and no signal."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
    yield
    signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def full_disk(desk):
    before = resource.prlimit(desk.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(desk.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(desk.process.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def stopped(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


@pytest.fixture(params=["full disk", "postgres stopped"])
def failing(request, serve, oversize_writes_fail):
    """A user of an agent, and a context in which that agent's store fails."""
    if request.param == "full disk":
        desk = serve()
        return desk.user(), full_disk(desk)
    postgres = request.getfixturevalue("own_postgres")
    return serve({"DATABASE_URL": postgres.new_database(), "LEASE_SECONDS": "2"}).user(), stopped(postgres)


def wait_for_service(user):
    wait_until(lambda: user.http.get("/ready").status_code == 200, "the store to return")


def test_a_yes_that_cannot_be_recorded_sends_nothing(failing, tables):
    user, outage = failing
    approval = ask(user)
    with outage:
        refused = user.http.post("/invocations", json={"decisions": yes_to(approval)})
        assert refused.status_code == 503 and "Retry-After" in refused.headers
        assert user.http.get("/health").status_code == 200
        assert tables.booked == []
    wait_for_service(user)
    assert statuses(user.decide(approval)) == ["done"]
    assert tables.booked == ["T1"]


def test_a_call_that_cannot_be_recorded_is_not_sent(failing, model, tables, gate):
    user, outage = failing
    model.queue(call("look", table="T1").stalled(gate))
    with user.streaming(message="Is T1 free?") as events:
        wait_for_model(model)
        with outage:
            gate.set()
            assert list(events)[-1]["state"] == "unavailable"
            assert tables.calls == []
    wait_for_service(user)
    assert user.say("Hello")["response"] == "You said: Hello"
    assert [turn["message"] for turn in user.turns()] == ["Is T1 free?", "Hello"]


def test_a_result_that_cannot_be_recorded_is_not_fetched_again(failing, tables, gate):
    user, outage = failing
    tables.answer = answer_after(gate)
    with user.streaming(decisions=yes_to(ask(user)), detach=True) as events:
        wait_until(lambda: tables.booked)
        with outage:
            gate.set()
            assert list(events)[-1]["state"] == "unavailable"
    wait_for_service(user)
    done = settled(user)[-1]["events"][-1]
    assert done["type"] == "done"
    assert statuses(done) in (["done"], ["unknown"])
    assert tables.booked == ["T1"]
