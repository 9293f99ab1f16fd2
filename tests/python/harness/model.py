"""A scripted OpenAI-compatible model that streams its replies."""

import json
import re
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from .server import LoopbackServer, Request

LONGEST_STALL_SECONDS = 120
NOTES = re.compile(r"\n\n\[Sent .*\]\Z", re.DOTALL)


@dataclass(frozen=True)
class Reply:
    """One model message. Add replies to combine them: `say("Checking.") + call("a") + call("b")`."""

    text: str = ""
    calls: tuple[tuple[str, dict[str, Any]], ...] = ()
    status: int = 200
    gate: threading.Event | None = None
    words_before_gate: int = 0

    def __add__(self, other: "Reply") -> "Reply":
        return replace(self, text=self.text + other.text, calls=self.calls + other.calls)

    def stalled(self, until: threading.Event | None = None, after_words: int = 0) -> "Reply":
        """Falls silent after some words until the event is set; without one, for good."""
        return replace(self, gate=until or threading.Event(), words_before_gate=after_words)


def say(text: str) -> Reply:
    return Reply(text=text)


def call(tool: str, /, **arguments: Any) -> Reply:
    return Reply(calls=((tool, arguments),))


def consult(agent: str, request: str) -> Reply:
    """A request that the model marks as changing nothing, which a plain agent gets with no card."""
    return call(agent, request=request, changes_something=False)


def fail(status: int = 400, message: str = "scripted failure") -> Reply:
    """The product retries 429 and 5xx, and answers a 400 with a smaller request if it can. A 404 fails at once."""
    return Reply(text=message, status=status)


@dataclass(frozen=True)
class ModelRequest:
    body: dict[str, Any]
    authorization: str | None = None

    @property
    def messages(self) -> list[dict[str, Any]]:
        return self.body["messages"]

    @property
    def system(self) -> str:
        return self.messages[0]["content"]

    @property
    def tools(self) -> dict[str, dict[str, Any]]:
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools") or []}

    @property
    def user_texts(self) -> list[str]:
        """The user's messages, without the engine's lines after them."""
        return [NOTES.sub("", message["content"]) for message in self.messages if message["role"] == "user"]

    @property
    def user_text(self) -> str:
        return self.user_texts[-1]

    @property
    def notes(self) -> str:
        """The engine's lines after the latest user message."""
        latest = next(message["content"] for message in reversed(self.messages) if message["role"] == "user")
        return latest.removeprefix(self.user_text)

    @property
    def results(self) -> list[str]:
        """The tool results that end the history, in order; empty when the user spoke last."""
        first = len(self.messages)
        while self.messages[first - 1]["role"] == "tool":
            first -= 1
        return [message["content"] for message in self.messages[first:]]


Script = Callable[[ModelRequest], Reply | str]


def unpaired(messages: list[dict[str, Any]]) -> str | None:
    """Says how a history breaks the rule that each call is directly followed by exactly one result."""
    waiting: set[str] = set()
    seen: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return f"a result for {message.get('tool_call_id')!r} answers no open call"
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            break
        for tool_call in message.get("tool_calls") or []:
            if tool_call["id"] in seen:
                return f"the call id {tool_call['id']!r} is used twice"
            seen.add(tool_call["id"])
            waiting.add(tool_call["id"])
    return f"the calls {sorted(waiting)} have no result" if waiting else None


class ScriptedModel(LoopbackServer):
    """Answers from the queue, then from `script`.

    Summaries and fact extraction run in the background, so they have their own scripts and records.
    An unpaired history or a request with no reply left gets HTTP 400 and is noted in `problems`.
    """

    def __init__(self, script: Script | None = None) -> None:
        self.script = script
        self.summarise: Script = lambda _: "A summary of the earlier messages."
        self.extract: Script = lambda _: '{"facts": []}'
        self.requests: list[ModelRequest] = []
        self.summary_requests: list[ModelRequest] = []
        self.extraction_requests: list[ModelRequest] = []
        self.problems: list[str] = []
        self._queue: deque[Reply | str | Script] = deque()

    @property
    def env(self) -> dict[str, str]:
        return {"LLM_BASE_URL": f"{self.url}/v1", "LLM_MODEL": "scripted"}

    def queue(self, *replies: Reply | str | Script) -> None:
        self._queue.extend(replies)

    def handle(self, request: Request) -> None:
        if request.path != "/v1/chat/completions":
            request.send_json({"error": {"message": "no such route"}}, 404)
            return
        reply = self._choose(ModelRequest(request.json(), request.headers.get("Authorization")))
        if reply.status == 200:
            _stream(reply, request)
        else:
            _pass_gate(reply)
            request.send_json({"error": {"message": reply.text}}, reply.status)

    def _choose(self, asked: ModelRequest) -> Reply:
        step: Reply | str | Script | None
        if asked.system.startswith("Summarise the conversation"):
            self.summary_requests.append(asked)
            step = self.summarise
        elif asked.system.startswith("Extract lasting facts"):
            self.extraction_requests.append(asked)
            step = self.extract
        else:
            step = self._next_step()
            self.requests.append(asked)
        problem = unpaired(asked.messages)
        if problem or step is None:
            self.problems.append(problem or f"no reply is scripted for {asked.messages[-1]}")
            return fail(400, self.problems[-1])
        reply = step(asked) if callable(step) else step
        return say(reply) if isinstance(reply, str) else reply

    def _next_step(self) -> Reply | str | Script | None:
        try:
            return self._queue.popleft()
        except IndexError:
            return self.script


def _pass_gate(reply: Reply) -> None:
    if reply.gate and not reply.gate.wait(LONGEST_STALL_SECONDS):
        raise ConnectionAbortedError


def _stream(reply: Reply, request: Request) -> None:
    def send(delta: dict[str, Any], finish_reason: str | None = None) -> None:
        request.send_event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    words = re.findall(r"\s*\S+|\s+", reply.text)
    request.start_stream()
    send({"role": "assistant", "content": None})
    for word in words[: reply.words_before_gate]:
        send({"content": word})
    _pass_gate(reply)
    for word in words[reply.words_before_gate :]:
        send({"content": word})
    for fragment in _call_fragments(reply):
        send({"tool_calls": [fragment]})
    send({}, "tool_calls" if reply.calls else "stop")
    usage = {"prompt_tokens": len(request.body) // 4, "completion_tokens": len(words) + len(reply.calls)}
    request.send_event({"choices": [], "usage": {**usage, "total_tokens": sum(usage.values())}})
    request.send_event("[DONE]")
    request.end_stream()


def _call_fragments(reply: Reply) -> Iterator[dict[str, Any]]:
    for index, (name, arguments) in enumerate(reply.calls):
        text = json.dumps(arguments, ensure_ascii=False)
        opening = {"name": name, "arguments": text[:1]}
        yield {"index": index, "id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": opening}
        yield {"index": index, "function": {"arguments": text[1:]}}
