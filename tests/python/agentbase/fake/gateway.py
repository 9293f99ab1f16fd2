"""The MCP gateway: a URL for each connector, behind IAM and a policy."""

import json
from dataclasses import dataclass

from .wire import Refusal, Reply, require

DENIALS = {
    "result": None,
    "403": Reply.json({"message": "No policy allows this request"}, 403),
    "403-text": Reply(403, b"Request denied by policy.", {"Content-Type": "text/plain"}),
}


@dataclass
class Tool:
    """As at the samples' connectors, a tool does not say whether it only reads."""

    argument: str
    answer: str

    def listing(self, name):
        schema = {"type": "object", "properties": {self.argument: {"type": "string"}}}
        return {"name": name, "description": f"Runs {name}.", "inputSchema": schema}


def _text_result(text, is_error=False):
    return {"result": {"content": [{"type": "text", "text": text}], "isError": is_error}}


def _error(code, message):
    return {"error": {"code": code, "message": message}}


class Gateway:
    def __init__(self):
        self.connectors = {
            "stock": {"stock_quote": Tool("symbol", "SUN closed at 41.5, up 3.2 percent")},
            "tavily": {"tavily_search": Tool("query", "Sunny all week: https://weather.example")},
            "tables": {"create_booking": Tool("time", "Booked as bk-00c0ffee")},
        }
        self.prefixes_names = False
        self.answers_with_sse = False
        # "ok", or how a connector without a handshake rejects one: "rpc-error" or an HTTP status.
        self.handshake = "ok"
        self.denial = "result"
        self.denied = set()
        self.attempts = []
        self.executed = []

    def handle(self, request):
        connector = request.path.removeprefix("/gateway/").removesuffix("/mcp")
        if connector not in self.connectors:
            raise Refusal(404, "no such connector")
        if request.method != "POST":
            raise Refusal(405, "only POST is served")
        accepted = request.headers.get("accept", "")
        require("application/json" in accepted and "text/event-stream" in accepted, "bad Accept")
        message = request.json()
        if isinstance(self.handshake, int) and not message["method"].startswith("tools/"):
            return Reply.json({"message": "unsupported method"}, self.handshake)
        if "id" not in message:
            return Reply(202)
        outcome = self._answer(connector, message["method"], message.get("params") or {})
        if isinstance(outcome, Reply):
            return outcome
        return self._framed({"jsonrpc": "2.0", "id": message["id"], **outcome})

    def _answer(self, connector, method, params):
        prefix = f"{connector}__" if self.prefixes_names else ""
        tools = {prefix + name: tool for name, tool in self.connectors[connector].items()}
        if method == "initialize" and self.handshake == "ok":
            server = {"name": connector, "version": "1"}
            agreed = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            return {"result": {**agreed, "serverInfo": server}}
        if method == "tools/list":
            return {"result": {"tools": [tool.listing(name) for name, tool in tools.items()]}}
        if method != "tools/call":
            return _error(-32601, "Method not found")
        if params["name"] not in tools:
            return _error(-32602, "Unknown tool")
        action = f"{connector}__{params['name'].removeprefix(prefix)}"
        self.attempts.append(action)
        if action in self.denied:
            return DENIALS[self.denial] or _text_result("Request denied by policy.", True)
        self.executed.append((action, params.get("arguments")))
        return _text_result(tools[params["name"]].answer)

    def _framed(self, answer):
        if not self.answers_with_sse:
            return Reply.json(answer)
        log = {"level": "info", "data": "working"}
        notice = {"jsonrpc": "2.0", "method": "notifications/message", "params": log}
        frames = "".join(f"event: message\ndata: {json.dumps(m)}\n\n" for m in (notice, answer))
        return Reply(200, frames.encode(), {"Content-Type": "text/event-stream"})
