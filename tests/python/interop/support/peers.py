"""Runs the programs in `peers/`, each at most once in a test run."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import REPOSITORY

from .events import APPROVAL_EXTENSION

FOLDER = Path(__file__).parents[1] / "peers"


def command(program):
    if program.endswith("js"):
        return ["node", str(FOLDER / f"{program}.js")]
    python = REPOSITORY / ".venv-a2a03/bin/python" if program.endswith("03") else sys.executable
    return [str(python), str(FOLDER / f"{program}.py")]


def card(name, binding="JSONRPC", **capabilities):
    return {
        "name": name,
        "description": f"The {name} agent.",
        "version": "1",
        "binding": binding,
        "capabilities": {"streaming": True, **capabilities},
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": name, "name": name, "description": "Handles requests.", "tags": ["test"]}],
    }


GATES_ITSELF = {"extensions": [{"uri": APPROVAL_EXTENSION}]}
VARIANTS = {"plain": {}, "unstreamed": {"streaming": False}, "gated": GATES_ITSELF}
CARDS = {
    **{variant: card("helper", **fields) for variant, fields in VARIANTS.items()},
    **{f"{variant}-rest": card("helper", "HTTP+JSON", **fields) for variant, fields in VARIANTS.items()},
    **{name: card(name) for name in ("travel-buddy", "zalo-restaurant-bot")},
}


class Peer:
    def __init__(self, arguments):
        self.process = subprocess.Popen(
            arguments, env={"PATH": os.environ["PATH"]}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.busy = False
        self._url = None

    @property
    def url(self):
        self._url = self._url or self.read_line()
        return self._url

    def write_line(self, line):
        print(line, file=self.process.stdin, flush=True)

    def read_line(self):
        line = self.process.stdout.readline()
        assert line, f"{self.process.args[1]} ended"
        return line.strip()

    def stop(self):
        self.process.kill()
        self.process.communicate()


class Peers:
    def __init__(self, puppeteer_url):
        self.puppeteer_url = puppeteer_url
        self.running = {}

    def client(self, sdk):
        return self._get(f"client_{sdk}")

    def agent_url(self, sdk, variant):
        return f"{self._get(f'agent_{sdk}', self.puppeteer_url, json.dumps(CARDS)).url}/{variant}"

    def tool_server_url(self, name):
        return f"{self._get('tool_server', self.puppeteer_url).url}/{name}/mcp"

    def tool_server_command(self, name):
        return [*command("tool_server"), self.puppeteer_url, name]

    def stop(self):
        while self.running:
            self.running.popitem()[1].stop()

    def _get(self, program, *arguments):
        # A client that a failed test left in mid-answer would fail the next test too.
        if program in self.running and self.running[program].busy:
            self.running.pop(program).stop()
        if program not in self.running:
            self.running[program] = Peer([*command(program), *arguments])
        return self.running[program]
