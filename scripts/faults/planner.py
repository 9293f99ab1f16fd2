"""A user who sets reminders and schedules bookings, and waits for the servers to catch up with the clock."""

import contextlib
import random
import time
from datetime import datetime

import httpx

from harness import Concierge, User

from .calendar import Cron
from .clock import Clock
from .diary import Action, Diary, Reminder

SETTLE_SECONDS = 30
TURNS_READ = 20


class Planner:
    def __init__(self, replicas: list[Concierge], clock: Clock, diary: Diary) -> None:
        self._replicas = replicas
        self._clock = clock
        self._diary = diary

    def repeat(self, cron: Cron) -> None:
        session = f"cron-{len(self._diary.reminders)}"
        reminder = Reminder(session, self._clock.now(), self._clock.jumps, cron=cron)
        self._set(reminder, message="Take the pills", cron=cron.pattern, timezone=cron.zone)

    def schedule(self, at: datetime, answer: str, remind_at: datetime) -> None:
        """The reminder shares the action's session and says yes, which must never count as one."""
        table = f"table-0-{len(self._diary.actions)}"
        action = self._diary.actions[table] = Action(table, at, self._clock.jumps)
        (card,) = self._user(table).say(f"Reserve {table} at {at.isoformat()}")["approvals"]
        action.id, action.answer = card["id"], answer
        if answer != "none":
            self._user(table).decide(card, approve=answer != "no")
        if answer == "withdrawn":
            self._user(table).http.delete(f"/api/reminders/{action.id}").raise_for_status()
        self._set(Reminder(table, remind_at, self._clock.jumps), message="yes", at=remind_at.isoformat())

    def pause(self, read_all: bool = False) -> None:
        """Until nothing is overdue and no turn is open."""
        now, deadline = self._clock.now(), time.monotonic() + SETTLE_SECONDS
        sessions = {wish.session for wish in self._diary.wishes if read_all or not wish.pauses}
        sessions |= {wish.session for wish in self._diary.wishes if wish.pauses and wish.pauses[-1][0] < wish.at}
        sessions |= {reminder.session for reminder in self._diary.reminders if reminder.cron}
        waiting = ["no answer"]
        while waiting and time.monotonic() < deadline:
            time.sleep(0.05)
            with contextlib.suppress(httpx.HTTPError):
                # A turn that has just ended may have set its timer again.
                waiting = self._overdue(now) or self._open_turns(sessions) or self._overdue(now)
        self._diary.stuck += [f"at {now}: {what}" for what in waiting]
        self._check_upcoming()
        for wish in self._diary.wishes:
            wish.pauses.append((now, self._clock.highest(wish.jumps)))

    def _user(self, session: str = "any") -> User:
        return random.choice(self._replicas).user("planner", session)

    def _set(self, reminder: Reminder, **wish: str) -> None:
        response = self._user().http.post("/api/reminders", json={"session": reminder.session, **wish})
        reminder.id = response.raise_for_status().json()["id"]
        self._diary.reminders.append(reminder)

    def _upcoming(self) -> dict[str, datetime]:
        listed = self._user().http.get("/api/reminders").raise_for_status().json()
        times = {one["id"]: one["at"] for one in listed["reminders"]}
        times |= {one["id"]: one["send_at"] for one in listed["actions"]}
        return {name: datetime.fromisoformat(at) for name, at in times.items()}

    def _overdue(self, now: datetime) -> list[str]:
        return [f"{name} was due at {at}" for name, at in self._upcoming().items() if at <= now]

    def _open_turns(self, sessions: set[str]) -> list[str]:
        for session in sessions:
            response = self._user().http.get(f"/api/sessions/{session}/turns", params={"limit": TURNS_READ})
            turns = response.raise_for_status().json()["turns"]
            self._diary.turns.setdefault(session, {}).update({turn["request_id"]: turn for turn in turns})
            if any(turn["state"] in ("queued", "working") for turn in turns):
                return [f"a turn in {session} is open"]
        return []

    def _check_upcoming(self) -> None:
        """A time that the clock has never shown must still be ahead."""
        listed = self._upcoming()
        for reminder in self._diary.reminders:
            highest = self._clock.highest(reminder.jumps)
            ahead = next(reminder.cron.times(highest)) if reminder.cron else reminder.at
            if ahead > highest and (reminder.id not in listed or listed[reminder.id] > ahead):
                self._diary.early.append(f"{reminder.session}: {ahead} was gone by {highest}")
