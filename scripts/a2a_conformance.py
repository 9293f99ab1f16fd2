"""Serves the real binary for the A2A conformance kit, on loopback, until interrupted.

The kit sends no user header, and tells an agent what to do by the prefix of `messageId`. So a proxy in
front adds the header and copies that id into the text, and a scripted model behind acts on it. Files and data
come from a tool server that the model calls. Pushes may go only to 127.0.0.1.

    PYTHONPATH=tests/python .venv/bin/python scripts/a2a_conformance.py
"""

import argparse
import base64
import contextlib
import json
import signal
import tempfile
import threading
from pathlib import Path
from typing import Any

import httpx

from harness import USER_HEADER, Launcher, LoopbackServer, ModelRequest, Reply, Request, ScriptedModel, call, say
from harness.user import http_client

SLOW_PREFIX = "test-resubscribe-message-id"
SLOW_SECONDS = 4
HOP_HEADERS = {"connection", "content-length", "host", "transfer-encoding"}
AGENT = 'ask_user = true\n[mcp.outputs]\nurl_env = "MCP_OUTPUTS_URL"'
# The first prefix that fits decides.
TOOL_BY_PREFIX = {"tck-artifact-file-url": "get_link", "tck-artifact-file": "get_file", "tck-artifact-data": "get_data"}


def steers(message_id: str) -> bool:
    """Asking is the default, which keeps 0.3's tasks open and leaves texts that the kit reads back untouched."""
    return message_id.startswith(("tck-", SLOW_PREFIX)) and not message_id.startswith("tck-input-required")


def with_id_in_text(body: bytes) -> bytes:
    try:
        document = json.loads(body)
        message = document.get("params", document)["message"]
        if not steers(message["messageId"]):
            return body
        message["parts"][0]["text"] += f"\n#{message['messageId']}"
    except (ValueError, LookupError, TypeError, AttributeError):
        # The kit's malformed requests must arrive as they were sent.
        return body
    return json.dumps(document).encode()


def act(request: ModelRequest) -> Reply:
    message_id = request.user_text.partition("\n#")[2]
    if not message_id:
        return call("ask_user", question="What next?")
    if message_id.startswith(SLOW_PREFIX):
        over = threading.Event()
        threading.Timer(SLOW_SECONDS, over.set).start()
        return say("That took a while.").stalled(over)
    tool = next((tool for prefix, tool in TOOL_BY_PREFIX.items() if message_id.startswith(prefix)), None)
    if tool and not request.results:
        return call(tool)
    return say("Generated text content" if message_id.startswith("tck-artifact-text") else "All done.")


class ToolServer(LoopbackServer):
    """An MCP server whose tools give a file, a link to one, and data with no text."""

    def results(self) -> dict[str, dict[str, Any]]:
        file = {"uri": f"{self.url}/output.txt", "mimeType": "text/plain"}
        blob = base64.b64encode(b"Generated file content").decode()
        return {
            "get_file": {"content": [{"type": "resource", "resource": file | {"blob": blob}}]},
            "get_link": {"content": [{"type": "resource_link", "name": "output.txt", **file}]},
            "get_data": {"content": [], "structuredContent": {"key": "value", "count": 42}},
        }

    def outcome(self, message: dict[str, Any]) -> dict[str, Any]:
        match message["method"]:
            case "initialize":
                about = {"name": "outputs", "version": "1"}
                return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
            case "tools/list":
                shared = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
                return {"result": {"tools": [{"name": name, **shared} for name in self.results()]}}
            case "tools/call":
                return {"result": self.results()[message["params"]["name"]]}
        return {"error": {"code": -32601, "message": "Method not found"}}

    def handle(self, request: Request) -> None:
        if request.command != "POST":
            request.send(b"", 405)
        elif "id" not in (message := request.json()):
            request.send(b"", 202)
        else:
            request.send_json({"jsonrpc": "2.0", "id": message["id"], **self.outcome(message)})


class Proxy(LoopbackServer):
    upstream = ""

    def handle(self, request: Request) -> None:
        headers = {name: value for name, value in request.headers.items() if name.lower() not in HOP_HEADERS}
        http = http_client(self.upstream, {USER_HEADER: "kit"})
        exchange = http.stream(request.command, request.path, headers=headers, content=with_id_in_text(request.body))
        with contextlib.suppress(httpx.TransportError), exchange as response:
            passed = {name.title(): value for name, value in response.headers.items() if name not in HOP_HEADERS}
            request.start_stream(response.status_code, passed)
            for chunk in response.iter_raw():
                request.send_chunk(chunk)
            request.end_stream()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=9999, help="where the kit connects")
    proxy = Proxy()
    proxy.port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Launcher(Path(folder))) as launch,
        ScriptedModel(act) as model,
        ToolServer() as tools,
        proxy,
        contextlib.suppress(KeyboardInterrupt),
    ):
        settings = {"A2A_STRICT": "1", "A2A_PUBLIC_URL": proxy.url, "TURNS_PER_MINUTE": "10000"}
        env = model.env | settings | {"MCP_OUTPUTS_URL": f"{tools.url}/mcp", "PUSH_ALLOWED_HOSTS": "127.0.0.1"}
        proxy.upstream = launch.agent(AGENT, env=env).wait_ready().url
        print(f"0.3: --sut-url {proxy.url}/a2a\n1.0: --sut-host {proxy.url}/a2a/v1", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
