"""An MCP server that counts every call and never removes a duplicate, unlike the bundled restaurant."""

import time
from collections.abc import Callable
from typing import Any

from harness import LoopbackServer, Request

_SCHEMA = {"type": "object", "properties": {"table": {"type": "string"}}, "required": ["table"]}
_ANNOTATIONS = {"book": {"readOnlyHint": False}, "look": {"readOnlyHint": True}, "unmarked": {}}

Answer = Callable[[str, str], str | int | None]


def confirm(tool: str, table: str) -> str:
    return f"{tool} of {table} succeeded"


class Tables(LoopbackServer):
    """`answer` gives a call's text. It may block, return an HTTP status, or return None to hang up."""

    def __init__(self, answer: Answer = confirm) -> None:
        self.answer = answer
        self.description = "Works on a table."
        self.seconds_to_list = 0.0
        self.calls: list[tuple[str, str]] = []

    @property
    def booked(self) -> list[str]:
        return [table for tool, table in self.calls if tool == "book"]

    def toml(self, more: str = "") -> str:
        return f'[mcp.tables]\nurl = "{self.url}/mcp"\n{more}\n'

    def handle(self, request: Request) -> None:
        if request.command != "POST":
            request.send(b"", 405)
            return
        rpc = request.json()
        if "id" not in rpc:
            request.send(b"", 202)
            return
        outcome = self._outcome(rpc["method"], rpc.get("params") or {})
        if isinstance(outcome, int):
            request.send(b"", outcome)
        elif outcome:
            request.send_json({"jsonrpc": "2.0", "id": rpc["id"], **outcome})

    def _outcome(self, method: str, params: dict[str, Any]) -> dict[str, Any] | int | None:
        match method:
            case "initialize":
                server = {"name": "tables", "version": "1"}
                return {
                    "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
                }
            case "ping":
                return {"result": {}}
            case "tools/list":
                time.sleep(self.seconds_to_list)
                tools = [
                    {"name": name, "description": self.description, "inputSchema": _SCHEMA, "annotations": annotations}
                    for name, annotations in _ANNOTATIONS.items()
                ]
                return {"result": {"tools": tools}}
            case "tools/call":
                called = params["name"], params["arguments"]["table"]
                self.calls.append(called)
                text = self.answer(*called)
                return {"result": {"content": [{"type": "text", "text": text}]}} if isinstance(text, str) else text
        return {"error": {"code": -32601, "message": "Method not found"}}
