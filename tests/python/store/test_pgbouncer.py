"""The real PgBouncer in front of PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import free_port, wait_until
from harness.postgres import OWNER
from harness.views import statuses
from operations.support.commands import DESK, OFFLINE, run
from safety.scenes import ask

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
IGNORE = "ignore_startup_parameters = extra_float_digits"
CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
"""

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="needs PgBouncer (on Debian: apt-get install pgbouncer)")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def pooled(postgres, postgres_url):
    """Starts PgBouncer with the given lines added to its defaults, and returns the settings that go through it."""
    with ExitStack() as stack:

        def start(*lines):
            port, folder = free_port(), Path(stack.enter_context(tempfile.TemporaryDirectory()))
            if OWNER:
                shutil.chown(folder, OWNER)
            (folder / "users.txt").write_text('"postgres" ""\n')
            configuration = CONFIGURATION.format(server_port=postgres.port, port=port)
            (folder / "pgbouncer.ini").write_text(configuration + "".join(f"{line}\n" for line in lines))
            process = stack.enter_context(subprocess.Popen([PGBOUNCER, "pgbouncer.ini"], cwd=folder, user=OWNER))
            stack.callback(process.kill)
            wait_until(lambda: is_listening(port), "PgBouncer to listen")
            return {"DATABASE_URL": postgres_url.replace(f":{postgres.port}/", f":{port}/")}

        yield start


def command(launch, name, env):
    return run(launch, name, "desk.toml", env=OFFLINE | env, files={"desk.toml": DESK})


def assert_both_fail_naming(setting, launch, env):
    for name in ("check", "serve"):
        code, printed = command(launch, name, env)
        assert code != 0 and setting in printed, f"{name}: {printed}"


def assert_books(desk):
    user = desk.user()
    assert statuses(user.decide(ask(user))) == ["done"]


def test_the_defaults_work_or_the_missing_setting_is_named(pooled, launch, serve):
    env = pooled()
    if command(launch, "check", env)[0] == 0:
        assert_books(serve(env))
    else:
        assert_both_fail_naming("ignore_startup_parameters", launch, env)


def test_transaction_mode_is_refused(pooled, launch):
    assert_both_fail_naming("pool_mode", launch, pooled(IGNORE, "pool_mode = transaction"))


def test_session_mode_works(pooled, launch, serve):
    env = pooled(IGNORE, "pool_mode = session")

    code, printed = command(launch, "check", env)

    assert code == 0, printed
    assert_books(serve(env))
