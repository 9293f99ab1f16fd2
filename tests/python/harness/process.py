"""The real binary, run with nothing from the developer's environment."""

import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Self

from .user import User, http_client
from .waiting import PATIENCE_SECONDS, wait_until

REPOSITORY = Path(__file__).resolve().parents[3]


def binary() -> Path:
    path = Path(os.environ.get("CONCIERGE_BIN") or REPOSITORY / "target/debug/concierge").resolve()
    assert path.exists(), f"{path} is missing: run `cargo build`, or set CONCIERGE_BIN"
    return path


class Concierge:
    """One process. `folder` is its working, home and data folder, so the default database survives a restart."""

    def __init__(self, folder: Path, *arguments: str, env: dict[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.arguments = arguments
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "XDG_DATA_HOME": str(folder / "data"),
            "PORT": "0",
            **(env or {}),
        }
        self.url = ""
        self.process: subprocess.Popen[bytes] | None = None
        self._stdout = folder / "stdout.log"
        self._stderr = folder / "stderr.log"

    @property
    def output(self) -> str:
        """Standard output since the last start."""
        return _read(self._stdout)

    @property
    def log(self) -> str:
        """Standard error of every start."""
        return _read(self._stderr)

    def run(self, stdin: str = "", timeout: float = 60) -> subprocess.CompletedProcess[str]:
        """For a command that ends by itself."""
        command = [str(binary()), *self.arguments]
        return subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin, capture_output=True, text=True, timeout=timeout
        )

    def start(self) -> Self:
        with self._stdout.open("wb") as stdout, self._stderr.open("ab") as stderr:
            self.process = subprocess.Popen(
                [binary(), *self.arguments],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        self.url = wait_until(self._announced_url, "the server to listen")
        return self

    def wait_ready(self) -> Self:
        """Discovery runs in the background: wait for it before scripting a call to an agent or a tool."""
        with http_client(self.url, self._key_header()) as http:
            wait_until(lambda: http.get("/ready").status_code == 200, "/ready")
        return self

    def send_signal(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)

    def stop(self, number: int = signal.SIGTERM) -> int:
        assert self.process
        self.send_signal(number)
        return self.process.wait(2 * PATIENCE_SECONDS)

    def kill(self) -> None:
        if self.process:
            self.stop(signal.SIGKILL)

    def restart(self, env: dict[str, str] | None = None) -> Self:
        """Kills the process if it runs, and starts it on the same port and data."""
        self.kill()
        self.env.update({"PORT": self.url.rsplit(":", 1)[1], **(env or {})})
        return self.start()

    def user(self, name: str = "alice", session: str = "s1") -> User:
        return User(self.url, name, session, self._key_header())

    def _key_header(self) -> dict[str, str]:
        key = self.env.get("AGENT_API_KEY")
        return {"X-API-Key": key} if key else {}

    def _announced_url(self) -> str | None:
        assert self.process
        if found := re.search(r"listening on (http://[^\s/]+)\S*\s", self.output):
            return found[1]
        assert self.process.poll() is None, f"exited with {self.process.returncode}:\n{self.log}"
        return None


def _read(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""
