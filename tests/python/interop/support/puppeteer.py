"""The test's end of the puppet agents and tool servers: records what they hear and tells them what to do."""

import json
import threading
from dataclasses import dataclass

from harness import LoopbackServer

from .events import data_of, text_of


def step(action, *contents, append=False):
    """`action` is a task state, `message`, `artifact` or `crash`. A content is text or a part in 1.0's form."""
    parts = [{"text": content} if isinstance(content, str) else content for content in contents]
    return {"do": action, "parts": parts, "append": append}


def finish(text):
    return [step("artifact", text), step("completed")]


def tool(name, *, read_only=True, required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": name, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


def tool_result(text, **fields):
    return {"content": [{"type": "text", "text": text}], **fields}


@dataclass
class Heard:
    agent: str
    task_id: str
    context_id: str
    parts: list
    headers: dict

    @property
    def text(self):
        return text_of(self.parts)

    @property
    def data(self):
        return data_of(self.parts)


class Puppeteer(LoopbackServer):
    """`plays` holds, for each message that an agent will get, its steps or a function that gives them.

    An event among the steps holds back the rest until it is set.
    """

    def __init__(self):
        self.reset()

    def reset(self):
        self.plays = []
        self.heard = []
        self.cancelled = []
        self.tools = {}
        self.calls = []
        self.answer_call = lambda call: tool_result(f"{call['server']} ran {call['tool']}")

    def handle(self, request):
        question = request.json()
        if request.path == "/execute":
            self._play(Heard(**question), request)
        elif request.path == "/cancel":
            self.cancelled.append(question["task_id"])
            request.send_json({})
        elif request.path == "/tools":
            request.send_json(self.tools.get(question["server"], []))
        else:
            self.calls.append(question)
            request.send_json(self.answer_call(question))

    def _play(self, heard, request):
        self.heard.append(heard)
        play = self.plays.pop(0)
        request.start_stream()
        for item in play(heard) if callable(play) else play:
            if isinstance(item, threading.Event):
                item.wait()
            else:
                request.send_chunk(json.dumps(item).encode() + b"\n")
        request.end_stream()
