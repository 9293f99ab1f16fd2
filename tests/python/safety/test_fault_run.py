"""The short version of `scripts/fault_run.py`."""

import json
import os
import subprocess
import sys

import pytest

from harness import REPOSITORY


def fault_run(*arguments, env=None):
    command = [sys.executable, REPOSITORY / "scripts/fault_run.py", "--guests", "8", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


@pytest.mark.timeout(300)
@pytest.mark.parametrize("store_name", ["sqlite", "postgres"])
def test_kills_and_freezes_break_no_promise(store_name):
    code, report = fault_run("--store", store_name, "--faults", "8")
    assert (code, report["examples"]) == (0, {})
    assert report["sends"] > 0
    if store_name == "postgres":
        assert report["faults"]["postgres_fast_restarts"] == report["faults"]["postgres_immediate_restarts"] == 1


@pytest.mark.timeout(300)
@pytest.mark.parametrize("store_name", ["sqlite", "postgres"])
def test_kills_and_clock_jumps_neither_double_nor_lose_a_timer(store_name):
    code, report = fault_run("--timers", "--store", store_name, "--faults", "5")
    assert (code, report["examples"]) == (0, {})
    assert report["faults"]["daylight_saving_changes"] == 2
    assert min(report["faults"]["kills"], report["sends"], *report["occurrences"].values()) > 0


def test_the_run_notices_a_missing_gate(tmp_path):
    code, report = fault_run("--faults", "0", "--ungated", env={"TMPDIR": str(tmp_path)})
    assert code == 1
    assert report["violations"]["sends_without_a_yes"] > 0
