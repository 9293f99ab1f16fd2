"""The timer run's own books: what was set for when, and what the clock showed when things happened."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from .calendar import Cron
from .ledger import Json

MAX_DELAY = timedelta(hours=1)


@dataclass
class Wish:
    """`at` is when a one-off is due, or when a cron was set. `jumps` is how many the clock had made by then."""

    session: str
    at: datetime
    jumps: int
    id: str = ""
    # At each pause since it was set: the time, and the latest that the clock had shown.
    pauses: list[tuple[datetime, datetime]] = field(default_factory=list)

    def was_in_time(self, due: datetime, overtaken_at: datetime | None = None) -> bool:
        """Whether the servers got to catch up when `due` had come and had never been too late."""
        deadline = min(due + MAX_DELAY, overtaken_at or due + MAX_DELAY)
        return any(due <= now and highest < deadline for now, highest in self.pauses)


@dataclass
class Reminder(Wish):
    cron: Cron | None = None

    def times(self) -> Iterator[datetime]:
        return self.cron.times(self.at) if self.cron else iter([self.at])


@dataclass
class Action(Wish):
    """It books the table that its session is named after."""

    answer: str = "none"
    # For each arrival at the receiver: the time, and the latest that the clock had shown.
    sends: list[tuple[datetime, datetime]] = field(default_factory=list)


@dataclass
class Diary:
    reminders: list[Reminder] = field(default_factory=list)
    actions: dict[str, Action] = field(default_factory=dict)
    # By session and request id, oldest first.
    turns: dict[str, dict[str, Json]] = field(default_factory=dict)
    early: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)

    @property
    def wishes(self) -> list[Wish]:
        return [*self.reminders, *self.actions.values()]

    def endings(self, wish: Wish) -> list[Json]:
        """The last event of each turn in its session."""
        return [turn["events"][-1] for turn in self.turns[wish.session].values() if turn["events"]]
