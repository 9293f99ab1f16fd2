"""Walks the clock through the nights when daylight saving changes, and strikes as the timers ring."""

import argparse
import itertools
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

from harness import Concierge, Launcher, ModelRequest, Postgres, Reply, ScriptedModel, call, say
from safety.tables import Tables

from . import timer_audit
from .calendar import CRONS, clock_changes
from .clock import Clock, clean_up_after
from .diary import MAX_DELAY, Diary
from .ledger import Json
from .planner import Planner
from .strikes import strike
from .system import LEASE_SECONDS

MINUTE = timedelta(minutes=1)
# Minutes from a change of the clocks. The clock stops once in each span.
STOPS = [(-40, -5), (5, 55), (60, 150)]
# A process reads the wall clock once a second.
LONGEST_AMBUSH_SECONDS = 1.5


class Moments:
    """Where a fault is likeliest to double or lose something."""

    def __init__(self) -> None:
        self.reminder_runs = threading.Event()
        self.send_arrived = threading.Event()


def _start(stack: ExitStack, folder: Path, store: str, clock: Clock, diary: Diary, moments: Moments) -> list[Concierge]:
    def think(asked: ModelRequest) -> Reply:
        if asked.results:
            return say("The user said yes, and it is booked.")
        if order := re.fullmatch(r"Reserve (\S+) at (\S+)", asked.user_text):
            return call("schedule_action", tool="book", arguments={"table": order[1]}, at=order[2])
        moments.reminder_runs.set()
        time.sleep(random.uniform(0, 0.1))
        return say("It is time.")

    def receive(_: str, table: str) -> str:
        action = diary.actions[table]
        action.sends.append((clock.now(), clock.highest(action.jumps)))
        moments.send_arrived.set()
        time.sleep(random.uniform(0, 0.15))
        return f"Booked {table}."

    model = stack.enter_context(ScriptedModel(think))
    model.problems = diary.unexpected
    tables = stack.enter_context(Tables(receive))
    postgres = stack.enter_context(Postgres()) if store == "postgres" else None
    database = postgres.new_database() if postgres else f"sqlite://{folder}/store.db"
    limits = {"LEASE_SECONDS": str(LEASE_SECONDS), "TURNS_PER_MINUTE": "100000"}
    env = model.env | clock.env | limits | {"DATABASE_URL": database}
    launch = Launcher(folder)
    stack.callback(launch.close)
    agent = f'language = "en"\n{tables.toml()}[reminders]\nmax_delay = "{MAX_DELAY // MINUTE}m"\n'
    return [launch.agent(agent, env=env).wait_ready() for _ in range(2 if postgres else 1)]


def _stops(chance: random.Random) -> Iterator[tuple[datetime, datetime]]:
    """Each with its change of the clocks."""
    return ((change, change + chance.randint(*span) * MINUTE) for change in clock_changes() for span in STOPS)


def _plan(planner: Planner, now: datetime, stop: datetime, chance: random.Random) -> None:
    """At the stop, the first action is in time. Anything else may also be too late, or still ahead."""

    def near(earliest: int = -120, latest: int = 60) -> datetime:
        return max(now.replace(microsecond=0) + 3 * MINUTE, stop + chance.randint(earliest, latest) * MINUTE)

    planner.schedule(near(-50, -1), "yes", near(-50, -1))
    planner.schedule(near(), "yes", near())
    planner.schedule(near(), chance.choice(["no", "none", "withdrawn"]), near())


def _await_moment(moments: Moments, chance: random.Random) -> str:
    name = chance.choice(["reminder_runs", "send_arrived", "any_moment"])
    if name == "any_moment":
        time.sleep(chance.uniform(0, 1))
        return name
    return name if getattr(moments, name).wait(LONGEST_AMBUSH_SECONDS) else "any_moment"


def run_timers(options: argparse.Namespace, folder: Path) -> tuple[Json, dict[str, list[str]]]:
    chance, diary, moments = random.Random(options.seed), Diary(), Moments()
    stops = list(itertools.islice(_stops(chance), options.faults))
    # Off the quarter of an hour, so that no cron is due while it is being set.
    clock = Clock(folder, next(clock_changes()) - 175 * MINUTE)
    done: Counter[str] = Counter()
    with ExitStack() as stack:
        replicas = _start(stack, folder, options.store, clock, diary, moments)
        for replica in replicas:
            stack.callback(clean_up_after, replica.process)
        planner = Planner(replicas, clock, diary)
        for cron in CRONS:
            planner.repeat(cron)
        for number, (_, stop) in enumerate(stops):
            _plan(planner, clock.now(), stop, chance)
            moments.reminder_runs.clear()
            moments.send_arrived.clear()
            clock.jump_to(stop)
            done[f"struck_at_{_await_moment(moments, chance)}"] += 1
            victim = chance.choice(replicas)
            done[strike(victim, chance)] += 1
            stack.callback(clean_up_after, victim.process)
            if number % 2:
                # Either over what has run, or under what is still running.
                if chance.random() < 0.5:
                    planner.pause()
                clock.jump_to(stop - chance.randint(10, 120) * MINUTE)
                done["jumps_back"] += 1
            victim.wait_ready()
            planner.pause()
        # Past every one-off and every open card.
        clock.jump_to(clock.highest(0) + 3 * MAX_DELAY)
        planner.pause(read_all=True)
    done["jumps_forward"] = clock.jumps - done["jumps_back"]
    done["daylight_saving_changes"] = len({change for change, _ in stops})
    return {"faults": done, **timer_audit.figures(diary)}, timer_audit.violations(diary)
