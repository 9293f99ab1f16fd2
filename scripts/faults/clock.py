"""A wall clock that the run can set, shared by the processes under test through libfaketime."""

import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path


def clean_up_after(process: subprocess.Popen[bytes] | None) -> None:
    """libfaketime leaves these behind a killed process, and they would stop a later one with the same id."""
    if process:
        for name in (f"faketime_shm_{process.pid}", f"sem.faketime_sem_{process.pid}"):
            Path("/dev/shm", name).unlink(missing_ok=True)


class Clock:
    """It ticks on between jumps. The monotonic clock, and PostgreSQL's own, are left alone."""

    def __init__(self, folder: Path, start: datetime) -> None:
        self._file = folder / "clock"
        self._left_at: list[datetime] = []
        self._set(start)

    @property
    def env(self) -> dict[str, str]:
        found = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        assert found, "this run needs libfaketime (on Debian: apt-get install faketime)"
        return {
            "LD_PRELOAD": str(found[0]),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    @property
    def jumps(self) -> int:
        return len(self._left_at)

    def now(self) -> datetime:
        return datetime.now(UTC) + timedelta(seconds=self._offset)

    def highest(self, since_jumps: int) -> datetime:
        """The latest time that it has shown since it had made that many jumps."""
        return max([self.now(), *self._left_at[since_jumps:]])

    def jump_to(self, moment: datetime) -> None:
        self._left_at.append(self.now())
        self._set(moment)

    def _set(self, moment: datetime) -> None:
        self._offset = round(moment.timestamp() - time.time())
        # Renamed into place, so that no process reads half of it.
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{self._offset:+d}\n")
        draft.replace(self._file)
