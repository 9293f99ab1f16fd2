#!/usr/bin/env python3
"""Kills and freezes real processes under booking load, then counts broken promises.

    .venv/bin/python scripts/fault_run.py --store postgres --faults 500 --seed 1

With `--store postgres` it also restarts the database, in turn cleanly and as after a crash.

With `--timers` the load is reminders and scheduled actions instead. Each fault then comes with a jump
of the wall clock, around a night when daylight saving begins or ends. This needs libfaketime.

Prints a JSON report and exits with 1 on any violation. The seed fixes the faults and the guests'
choices; how they interleave is up to the operating system. CONCIERGE_BIN names the binary.
"""

import argparse
import itertools
import json
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/python"))

from faults.audit import last_receipts, read_settled, violations
from faults.guest import Guest
from faults.ledger import Json, Ledger
from faults.strikes import strike
from faults.system import System, start_system
from faults.timer_run import run_timers

EXAMPLES_SHOWN = 5
LONGEST_AMBUSH_SECONDS = 2
FAULTS_BETWEEN_POSTGRES_RESTARTS = 4


def await_moment(ledger: Ledger, chance: random.Random) -> None:
    """Half of the faults wait for a booking to reach its receiver, where a second send is likeliest."""
    time.sleep(chance.uniform(0.1, 0.7))
    if chance.random() < 0.5:
        ledger.send_arrived.clear()
        ledger.send_arrived.wait(LONGEST_AMBUSH_SECONDS)


def inject(system: System, ledger: Ledger, faults: int, chance: random.Random) -> Counter[str]:
    """Faults of the agent behind the replicas, and PostgreSQL's restarts, come on top of the number asked for."""
    done: Counter[str] = Counter()
    shutdown_modes = itertools.cycle(["fast", "immediate"])
    for number in range(1, faults + 1):
        await_moment(ledger, chance)
        done["with_a_send_in_flight"] += bool(ledger.unanswered_sends)
        done[strike(chance.choice(system.replicas), chance)] += 1
        if chance.random() < 0.2:
            await_moment(ledger, chance)
            done[f"relay_{strike(system.relay, chance)}"] += 1
        if system.postgres and number % FAULTS_BETWEEN_POSTGRES_RESTARTS == 0:
            await_moment(ledger, chance)
            done["postgres_restarts_with_a_send_in_flight"] += bool(ledger.unanswered_sends)
            mode = next(shutdown_modes)
            system.postgres.restart(mode)
            done[f"postgres_{mode}_restarts"] += 1
    return done


def run_bookings(options: argparse.Namespace, folder: Path) -> tuple[Json, dict[str, list[str]]]:
    ledger = Ledger()
    stop = threading.Event()
    with ExitStack() as stack:
        system = start_system(stack, folder, options.store, ledger, gated=not options.ungated)
        guests = [Guest(number, options.seed, system.replicas, ledger, stop) for number in range(options.guests)]
        for guest in guests:
            guest.start()
        faults = inject(system, ledger, options.faults, random.Random(options.seed))
        stop.set()
        for guest in guests:
            guest.join()
        stored = read_settled(system.replicas[0].wait_ready(), ledger)
    figures = {
        "faults": faults,
        "sessions": len(stored),
        "turns": Counter(turn["state"] for turns in stored.values() for turn in turns),
        "acknowledged_turns": len({turn.request_id for turn in ledger.acknowledged}),
        "summaries": len(system.model.summary_requests),
        "yeses": len(ledger.approved),
        "sends": len(ledger.sends),
        "receipts": Counter(receipt["status"] for receipt in last_receipts(stored).values()),
    }
    return figures, violations(ledger, stored)


def run(options: argparse.Namespace, folder: Path) -> Json:
    started = time.monotonic()
    figures, found = (run_timers if options.timers else run_bookings)(options, folder)
    return {
        "store": options.store,
        "seed": options.seed,
        "seconds": round(time.monotonic() - started),
        **figures,
        "violations": {kind: len(cases) for kind, cases in found.items()},
        "examples": {kind: cases[:EXAMPLES_SHOWN] for kind, cases in found.items() if cases},
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--store", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--guests", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    load = parser.add_mutually_exclusive_group()
    load.add_argument("--ungated", action="store_true", help="turn the tool's approval off, to see the run fail")
    load.add_argument("--timers", action="store_true", help="run reminders and scheduled actions on a jumping clock")
    options = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="concierge-faults-"))
    report = run(options, folder)
    print(json.dumps(report, indent=2))
    if report["examples"]:
        print(f"The logs are in {folder}", file=sys.stderr)
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
