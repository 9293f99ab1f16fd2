"""A plain A2A 0.3 agent that records what it is sent."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from typing import Any

from .server import LoopbackServer, Request


@dataclass(frozen=True)
class Received:
    message: dict[str, Any]
    headers: Message

    @property
    def text(self) -> str:
        return "".join(part.get("text", "") for part in self.message["parts"])


class RecordingAgent(LoopbackServer):
    """`answer` gives the reply's text. It may block to stall, or return None to hang up after delivery."""

    def __init__(self, name: str = "helper", answer: Callable[[Received], str | None] | None = None) -> None:
        self.name = name
        self.answer = answer or (lambda received: f"{name} handled: {received.text}")
        self.received: list[Received] = []

    def env(self, approval: str = "declared") -> dict[str, str]:
        """Settings that make this the only agent in `A2A_AGENTS`."""
        label = self.name.upper().replace("-", "_")
        return {"A2A_AGENTS": label, f"A2A_AGENT_{label}_URL": self.url, f"A2A_AGENT_{label}_APPROVAL": approval}

    def card(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": f"The {self.name} agent.",
            "url": f"{self.url}/a2a",
            "version": "1.0.0",
            "protocolVersion": "0.3.0",
            "preferredTransport": "JSONRPC",
            "capabilities": {"streaming": False},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [{"id": self.name, "name": self.name, "description": "Handles requests.", "tags": []}],
        }

    def handle(self, request: Request) -> None:
        if request.command == "GET":
            found = request.path == "/.well-known/agent-card.json"
            request.send_json(self.card() if found else {}, 200 if found else 404)
            return
        rpc = request.json()
        envelope = {"jsonrpc": "2.0", "id": rpc["id"]}
        if rpc["method"] != "message/send":
            request.send_json({**envelope, "error": {"code": -32601, "message": "Method not found"}})
            return
        received = Received(rpc["params"]["message"], request.headers)
        self.received.append(received)
        if (text := self.answer(received)) is not None:
            reply = {
                "kind": "message",
                "messageId": str(uuid.uuid4()),
                "contextId": received.message.get("contextId"),
                "role": "agent",
                "parts": [{"kind": "text", "text": text}],
            }
            request.send_json({**envelope, "result": reply})
