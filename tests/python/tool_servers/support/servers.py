"""The tool servers that these tests reach, and their sections of an agent file."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from harness import REPOSITORY, LoopbackServer, free_port, wait_until

PROGRAMS = Path(__file__).parents[1] / "programs"
OFFICIAL = REPOSITORY / "node_modules/@modelcontextprotocol"
EVERYTHING = ["node", str(OFFICIAL / "server-everything/dist/index.js")]
FILESYSTEM = ["node", str(OFFICIAL / "server-filesystem/dist/index.js")]
MOODY = [sys.executable, "-S", str(PROGRAMS / "moody.py")]


def section(address, *settings, name="hotel"):
    """`address` is a URL or a command."""
    key = "url" if isinstance(address, str) else "command"
    return "\n".join([f"[mcp.{name}]", f"{key} = {json.dumps(address)}", *settings, ""])


def tool(name, description="", read_only=True, **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


def text(words):
    return {"result": {"content": [{"type": "text", "text": words}]}}


class Everything:
    """The official example server over HTTP. It comes back on the same port."""

    def __init__(self, mode="streamableHttp"):
        self.mode, self.port = mode, free_port()
        self.url = f"http://127.0.0.1:{self.port}/{'sse' if mode == 'sse' else 'mcp'}"

    def start(self):
        command = ["node", "--import", (PROGRAMS / "loopback.js").as_uri(), EVERYTHING[1], self.mode]
        env = {"PATH": os.environ["PATH"], "PORT": str(self.port)}
        self.process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(self._listens, "the example server to listen")
        return self

    def kill(self, *_):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    __enter__, __exit__ = start, kill


class Fake(LoopbackServer):
    """A server of revision 2025-06-18 with no sessions.

    A test may set `intercept`, which is true of a request that it has dealt with.
    """

    def __init__(self):
        self.tools = [tool("look"), tool("book", read_only=False)]
        self.intercept = lambda request: False
        self.requests = []

    @property
    def called(self):
        return [request.json()["params"]["name"] for request in self.requests if method(request) == "tools/call"]

    def on_call(self, name, respond):
        def intercept(request):
            if is_meant := method(request) == "tools/call" and request.json()["params"]["name"] == name:
                respond(request)
            return is_meant

        self.intercept = intercept

    def handle(self, request):
        self.requests.append(request)
        if self.intercept(request):
            return
        if request.command != "POST":
            request.send(b"", 405)
        elif "id" not in request.json():
            request.send(b"", 202)
        else:
            request.send_json(reply_to(request, self._answer(request.json())))

    def _answer(self, message):
        match message["method"]:
            case "initialize":
                about = {"name": "fake", "version": "1"}
                return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
            case "tools/list":
                return {"result": {"tools": self.tools}}
            case "tools/call":
                return text(f"ran {message['params']['name']}")
        return {"error": {"code": -32601, "message": "Method not found"}}


def method(request):
    return request.json().get("method") if request.body else None


def reply_to(request, outcome):
    return {"jsonrpc": "2.0", "id": request.json()["id"], **outcome}
