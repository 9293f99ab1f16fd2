"""Programs that we start: they are replaced, held back, kept quiet, and ended with us."""

import json
import signal
import subprocess

import pytest

from harness import wait_until
from tool_servers.support.servers import MOODY, section


def starts(folder):
    return (folder / "starts").read_text().split()


def running(folder):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(starts(folder))], capture_output=True, text=True)
    return [state for state in listed.stdout.split() if not state.startswith("Z")]


def test_a_program_that_hangs_is_replaced(open_desk):
    desk = open_desk(section(MOODY), MCP_TIMEOUT_SECONDS="1")

    assert "did not answer within 1 s" in desk.use("hang")

    wait_until(lambda: desk.use("look") == "ran look", "another program")
    assert len(starts(desk.process.folder)) == 2


@pytest.mark.parametrize("launcher", [[], ["sh", "-c", 'sleep 10 & exec "$@"', "sh"]], ids=["alone", "with a child"])
def test_a_program_that_dies_is_replaced_at_once(open_desk, launcher):
    """A child that it leaves behind keeps its output open."""
    desk = open_desk(section([*launcher, *MOODY]), MCP_TIMEOUT_SECONDS="3")

    assert "no usable reply came" in desk.use("die")

    assert desk.use("look") == "ran look"


def test_a_program_that_crashes_at_its_start_is_not_started_in_every_turn(open_desk):
    desk = open_desk(section([*MOODY, "crashes"]), ready=False)
    wait_until(lambda: "and said: No database is configured." in desk.process.log, "its last words")

    for _ in range(10):
        desk.user.say("Hello.")

    assert len(starts(desk.process.folder)) <= 6


def test_noise_costs_neither_the_program_nor_the_log(open_desk):
    desk = open_desk(section(MOODY))

    assert desk.use("chatter") == "ran chatter"
    assert desk.use("flood") == "ran flood"
    assert "larger than 16 MiB" in desk.use("bloat")
    assert desk.use("look") == "ran look"

    messages = [json.loads(line)["message"] for line in desk.process.log.splitlines()]
    assert 0 < sum("noise" in message for message in messages) <= 100


def test_even_a_stubborn_child_of_a_shell_ends_with_the_server_or_the_check(open_desk, check):
    stubborn = section(["sh", "-c", '"$@"; true', "sh", *MOODY, "lingers", "ignores-sigterm"])
    server = open_desk(stubborn).process
    assert running(server.folder)

    server.send_signal(signal.SIGTERM)
    checked = check(stubborn)

    assert (server.process.wait(), checked.returncode) == (0, 0)
    wait_until(lambda: not running(server.folder) and not running(checked.folder), "the children to end", timeout=2)
