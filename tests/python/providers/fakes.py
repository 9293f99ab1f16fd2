"""A provider and a tool server whose habits each test chooses.

A response is a function of the HTTP exchange. A rule is a function of what was asked: it gives a refusal, or None.
"""

import json
import time
from collections import deque
from dataclasses import dataclass

import pytest

from harness import LoopbackServer, ModelRequest
from harness.model import unpaired

ANSWER = "Here you are."


def each(names, table):
    """Runs a test for each row of `table`, named by its key."""
    return pytest.mark.parametrize(names, table.values(), ids=table.keys())


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def stream(*events):
    def respond(request):
        request.start_stream()
        for event in (*events, "[DONE]"):
            request.send_event(event)
        request.end_stream()

    return respond


def says(text, finish="stop"):
    """In pieces so small that every marker is split."""
    return stream(*(delta(content=text[at : at + 3]) for at in range(0, len(text), 3)), delta(finish))


def call(name, arguments, **fields):
    return {"index": 0, "id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}} | fields


def calls(*tool_calls, finish="tool_calls", **fields):
    return stream(delta(tool_calls=tool_calls, **fields), delta(finish))


def body(status, value, headers=None):
    return lambda request: request.send_json(value, status, headers)


def error(message, status=400, headers=None, **fields):
    """OpenAI's envelope, which most providers share."""
    return body(status, {"error": {"message": message, "type": "invalid_request_error"} | fields}, headers)


def gemini_error(message, status=400, **fields):
    fields["status"] = "RESOURCE_EXHAUSTED" if status == 429 else "INVALID_ARGUMENT"
    return body(status, [{"error": {"code": status, "message": message} | fields}])


def mistral_forbids(*places):
    detail = [
        {"type": "extra_forbidden", "loc": ["body", *at], "msg": "Extra inputs are not permitted"} for at in places
    ]
    return body(422, {"object": "error", "message": {"detail": detail}, "type": "invalid_request_error"})


def when(condition, refusal):
    return lambda asked: refusal if condition(asked) else None


@dataclass(frozen=True)
class Asked(ModelRequest):
    path: str = ""
    azure_key: str | None = None

    @property
    def purpose(self):
        return {"Summarise": "summary", "Extract": "facts"}.get(self.system.split()[0], "chat")

    @property
    def text(self):
        return json.dumps([self.messages, self.body.get("tools")], ensure_ascii=False)

    @property
    def tokens(self):
        return len(self.text) // 4

    @property
    def cap(self):
        return self.body.get("max_tokens") or self.body.get("max_completion_tokens") or 0

    @property
    def calls(self):
        return [made for message in self.messages for made in message.get("tool_calls") or []]


def malformed(asked):
    if "tool_choice" in asked.body and not asked.tools:
        return error("Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified.")
    return (problem := unpaired(asked.messages)) and error(problem)


class Provider(LoopbackServer):
    """Refuses by `rules`. Otherwise a chat is answered from `queue`, and then with `ANSWER`."""

    def __init__(self):
        self.rules, self.queue = [], deque()
        self.summarise = lambda _: says("A summary.")
        self.accepted, self.refused = [], []

    @property
    def env(self):
        return {"LLM_BASE_URL": f"{self.url}/v1", "LLM_MODEL": "any", "TURNS_PER_MINUTE": "10000"}

    @property
    def chats(self):
        return [asked for asked in self.accepted if asked.purpose == "chat"]

    def limit(self, seconds, refusal):
        """Refuses for `seconds`, counted from the next request."""
        times = []
        self.rules.append(when(lambda _: times.append(time.time()) or times[-1] < times[0] + seconds - 0.05, refusal))

    def handle(self, request):
        asked = Asked(request.json(), request.headers["Authorization"], request.path, request.headers["api-key"])
        refusal = next(filter(None, (rule(asked) for rule in (malformed, *self.rules))), None)
        (self.refused if refusal else self.accepted).append(asked)
        (refusal or self._answer(asked))(request)

    def _answer(self, asked):
        if asked.purpose == "chat":
            return self.queue.popleft() if self.queue else says(ANSWER)
        return self.summarise(asked) if asked.purpose == "summary" else says('{"facts": []}')


def tool(name, properties=None, read_only=True, **schema):
    schema = {"type": "object", "properties": properties or {}} | schema
    return {"name": name, "description": name, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


class Tools(LoopbackServer):
    """A stateless MCP server with the read `lookup` and the write `book`. A result is its arguments, then `filler`."""

    def __init__(self):
        self.listed = [
            tool("lookup", {"topic": {"type": "string"}}),
            tool("book", {"party": {"type": "integer"}}, False),
        ]
        self.calls, self.filler = [], ""

    @property
    def toml(self):
        return f'[mcp.desk]\nurl = "{self.url}/mcp"\n'

    def handle(self, request):
        if request.command != "POST" or "id" not in (rpc := request.json()):
            return request.send(b"", 202 if request.command == "POST" else 405)
        match rpc["method"]:
            case "initialize":
                info = {"serverInfo": {"name": "desk", "version": "1"}, "capabilities": {"tools": {}}}
                answer = {"result": {"protocolVersion": "2025-06-18", **info}}
            case "tools/list" | "ping":
                answer = {"result": {"tools": self.listed} if rpc["method"] == "tools/list" else {}}
            case "tools/call":
                self.calls.append(arguments := rpc["params"].get("arguments"))
                answer = {"result": {"content": [{"type": "text", "text": f"{arguments} {self.filler}"}]}}
            case _:
                answer = {"error": {"code": -32601, "message": "Method not found"}}
        return request.send_json({"jsonrpc": "2.0", "id": rpc["id"], **answer})
