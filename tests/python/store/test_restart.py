"""PostgreSQL restarts while its replicas stay up."""

import signal
import time

import pytest

from harness import Postgres, wait_until
from harness.views import statuses
from safety.scenes import answer_after, ask, settled


@pytest.fixture(scope="module")
def own_postgres():
    with Postgres() as server:
        yield server


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_bookings_in_flight_end_done(serve, own_postgres, tables, gate, mode):
    env = {"DATABASE_URL": own_postgres.new_database()}
    quick, slow = serve(env), serve(env)
    users = [replica.user(f"guest-{number}") for number, replica in enumerate([quick, slow] * 2)]
    tables.answer = answer_after(gate)
    for user in users:
        user.decide(ask(user, user.name), detach=True)
    wait_until(lambda: len(tables.booked) == len(users), "every booking to be sent")

    # One replica always reconnects first. The pause widens that gap, well within the lease.
    slow.send_signal(signal.SIGSTOP)
    own_postgres.restart(mode)
    quick.wait_ready()
    time.sleep(1)
    slow.send_signal(signal.SIGCONT)
    slow.wait_ready()
    gate.set()

    assert [statuses(settled(user)[-1]["events"][-1]) for user in users] == [["done"]] * len(users)
    assert sorted(tables.booked) == [user.name for user in users]


def test_a_replica_that_starts_just_after_it_leaves_the_others_alone(serve, own_postgres, tables, gate):
    env = {"DATABASE_URL": own_postgres.new_database()}
    old = serve(env)
    user, tables.answer = old.user(), answer_after(gate)
    user.decide(ask(user, "window"), detach=True)
    wait_until(lambda: tables.booked, "the booking to be sent")

    old.send_signal(signal.SIGSTOP)
    own_postgres.restart("fast")
    serve(env)
    time.sleep(1)
    old.send_signal(signal.SIGCONT)
    old.wait_ready()
    gate.set()

    assert statuses(settled(user)[-1]["events"][-1]) == ["done"]
