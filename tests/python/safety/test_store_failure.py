"""A full disk under SQLite and a stopped PostgreSQL: nothing is sent unrecorded, and service returns."""

import resource
import signal
from contextlib import contextmanager

import pytest

from harness import Postgres, call, wait_until
from harness.views import statuses

from .scenes import answer_after, ask, settled, wait_for_model, yes_to


@pytest.fixture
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
    """An agent, and a context in which its store fails."""
    if request.param == "full disk":
        desk = serve()
        return desk, full_disk(desk)
    postgres = request.getfixturevalue("own_postgres")
    return serve({"DATABASE_URL": postgres.new_database()}), stopped(postgres)


def test_nothing_is_sent_unrecorded_and_service_returns(failing, model, tables, gate):
    """One outage, which is slow to stage, meets a yes, a call about to be sent and a result on its way back."""
    desk, outage = failing
    deciding, calling, awaiting = (desk.user(name) for name in ("deciding", "calling", "awaiting"))
    undecided, in_flight = ask(deciding, "T1"), ask(awaiting, "T2")
    tables.answer = answer_after(gate)
    model.queue(call("look", table="T3").stalled(gate))
    with (
        calling.streaming(message="Is T3 free?") as unsent,
        awaiting.streaming(decisions=yes_to(in_flight), detach=True) as unrecorded,
    ):
        wait_for_model(model, 5)
        wait_until(lambda: tables.booked)
        with outage:
            gate.set()
            refused = deciding.http.post("/invocations", json={"decisions": yes_to(undecided)})
            assert refused.status_code == 503 and "Retry-After" in refused.headers
            assert deciding.http.get("/health").status_code == 200
            assert list(unsent)[-1]["state"] == list(unrecorded)[-1]["state"] == "unavailable"
            assert tables.calls == [("book", "T2")]
    desk.wait_ready()

    assert statuses(settled(awaiting)[-1]["events"][-1]) == ["done"]
    assert statuses(deciding.decide(undecided)) == ["done"]
    assert calling.say("Hello")["response"] == "You said: Hello"
    assert [turn["message"] for turn in calling.turns()] == ["Is T3 free?", "Hello"]
    assert tables.booked == ["T2", "T1"]
