# mypy: disable-error-code="import-not-found"
"""What both peers share: the HTTP routes, the prompt and an A2A client, each as lean as Python allows."""

import asyncio
import json
import os
import time
import tomllib
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

USER_HEADER = "X-GreenNode-AgentBase-User-Id"
SESSION_HEADER = "X-GreenNode-AgentBase-Session-Id"
PROMPT = tomllib.loads((Path(__file__).parent.parent / "agent.toml").read_text())["prompt"]

Event = dict[str, Any]


@dataclass
class Caller:
    user: str
    session: str

    @property
    def thread(self) -> str:
        return f"{self.user}/{self.session}"


Chat = Callable[[Caller, str], AsyncIterator[Event]]


@dataclass
class RemoteAgent:
    http: httpx.AsyncClient
    name: str
    description: str
    url: str

    async def ask(self, caller: Caller, request: str) -> tuple[str, Event]:
        """Returns the agent's reply and the `delegate_done` event."""
        began = time.monotonic()
        context = f"{caller.session}:{self.name}"
        message = {
            "kind": "message",
            "messageId": str(uuid.uuid4()),
            "role": "user",
            "contextId": context,
            "parts": [{"kind": "text", "text": request}],
        }
        response = await self.http.post(
            self.url,
            json={"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}},
            headers={USER_HEADER: caller.user, SESSION_HEADER: context},
        )
        reply = "".join(part["text"] for part in response.raise_for_status().json()["result"]["parts"])
        elapsed_ms = round(1000 * (time.monotonic() - began))
        return reply, {"type": "delegate_done", "agent": self.name, "ok": True, "elapsed_ms": elapsed_ms}


async def discover_agents() -> list[RemoteAgent]:
    agents = []
    for url in os.environ["AGENT_URLS"].split(","):
        http = httpx.AsyncClient(timeout=90)
        card = (await http.get(f"{url}/.well-known/agent-card.json")).json()
        agents.append(RemoteAgent(http, card["name"], card["description"], card["url"]))
    return agents


def system_prompt() -> str:
    return f"{PROMPT}\nIt is {datetime.now(ZoneInfo('Asia/Ho_Chi_Minh')):%A %Y-%m-%d %H:%M}."


def call_event(name: str, arguments: dict[str, Any]) -> Event:
    if "request" in arguments:
        return {"type": "delegate", "agent": name, "request": arguments["request"]}
    return {"type": "tool", "name": name}


def serve(open_chat: Callable[[], AbstractAsyncContextManager[Chat]]) -> None:
    """Serves the agent. It is built at the first turn, so that discovery does not delay `/health`."""
    ready: asyncio.Future[Chat] | None = None
    holders = []

    async def hold_open(opened: asyncio.Future[Chat]) -> None:
        # An MCP session must stay in the task that opened it.
        try:
            async with open_chat() as chat:
                opened.set_result(chat)
                await asyncio.Event().wait()
        except Exception as error:
            opened.set_exception(error)

    async def stream(request: Request) -> StreamingResponse:
        nonlocal ready
        if ready is None:
            ready = asyncio.get_running_loop().create_future()
            holders.append(asyncio.create_task(hold_open(ready)))
        chat = await ready
        caller = Caller(request.headers[USER_HEADER], request.headers[SESSION_HEADER])
        events = chat(caller, (await request.json())["message"])
        return StreamingResponse((f"data: {json.dumps(e)}\n\n" async for e in events), media_type="text/event-stream")

    async def health(_: Request) -> JSONResponse:
        return JSONResponse({"status": "Healthy"})

    app = Starlette(routes=[Route("/health", health), Route("/api/chat/stream", stream, methods=["POST"])])
    uvicorn.run(app, port=int(os.environ["PORT"]), loop="uvloop", http="httptools", access_log=False)
