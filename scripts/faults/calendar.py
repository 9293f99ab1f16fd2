"""When reminders are due, worked out from `zoneinfo` and not from the product."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

# Every pattern and every change of the clocks here falls on a quarter of an hour.
QUARTER = timedelta(minutes=15)
ZONES = ("Europe/Paris", "Australia/Sydney", "America/New_York")
# Paris then skips an hour, and Sydney repeats one a week later.
FIRST_DAY = datetime(2027, 3, 27, tzinfo=UTC)


def _quarters(after: datetime) -> Iterator[datetime]:
    first = after.replace(minute=after.minute // 15 * 15, second=0, microsecond=0)
    return (first + count * QUARTER for count in itertools.count(1))


def _on_the_wall(moment: datetime, zone: str) -> datetime:
    return moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def clock_changes() -> Iterator[datetime]:
    for moment in _quarters(FIRST_DAY):
        if any(_on_the_wall(moment, zone) - _on_the_wall(moment - QUARTER, zone) != QUARTER for zone in ZONES):
            yield moment


@dataclass(frozen=True)
class Cron:
    zone: str
    minute: int
    hour: int | None = None

    @property
    def pattern(self) -> str:
        return f"{self.minute} {'*' if self.hour is None else self.hour} * * *"

    def times(self, after: datetime) -> Iterator[datetime]:
        return filter(self._is_due, _quarters(after))

    def _is_due(self, moment: datetime) -> bool:
        """As in Vixie cron, a fixed hour that is skipped runs right after the gap, and a repeated one runs once."""
        wall = _on_the_wall(moment, self.zone)
        if self.hour is None:
            return wall.minute == self.minute
        wanted = wall.replace(hour=self.hour, minute=self.minute)
        return not wall.fold and _on_the_wall(moment - QUARTER, self.zone) < wanted <= wall


# The daily ones fall in the hours that these zones skip and repeat.
CRONS = [Cron("America/New_York", 30, 1), *(Cron(zone, *time) for zone in ZONES for time in [(30, 2), (15,)])]
