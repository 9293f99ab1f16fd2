"""The REST and SSE routes, as one user in one session sees them."""

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from .waiting import PATIENCE_SECONDS

USER_HEADER = "X-GreenNode-AgentBase-User-Id"
SESSION_HEADER = "X-GreenNode-AgentBase-Session-Id"

# Loopback needs no certificates, and loading them for each client is slow.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def http_client(url: str, headers: dict[str, str]) -> httpx.Client:
    return httpx.Client(
        base_url=url,
        headers=headers,
        timeout=PATIENCE_SECONDS,
        trust_env=False,
        verify=_NO_CERTIFICATES,
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
    )


def sse_events(response: httpx.Response) -> Iterator[dict[str, Any]]:
    """Each frame's JSON. A frame's `id:` line is added under the key `_id`."""
    frame: dict[str, Any] = {}
    for line in response.iter_lines():
        if line.startswith("id:"):
            frame["_id"] = line[3:].strip()
        elif line.startswith("data:"):
            frame.update(json.loads(line[5:]))
        elif not line and frame:
            yield frame
            frame = {}


class User:
    """The named methods insist on success; `http` carries the same headers for everything else."""

    def __init__(self, url: str, name: str = "alice", session: str = "s1", headers: dict[str, str] | None = None):
        self.name = name
        self.session = session
        self.http = http_client(url, {USER_HEADER: name, SESSION_HEADER: session, **(headers or {})})

    def say(self, message: str, headers: dict[str, str] | None = None, **fields: Any) -> dict[str, Any]:
        return _json(self.http.post("/invocations", json={"message": message, **fields}, headers=headers))

    def decide(self, approval: dict[str, Any], approve: bool = True, **fields: Any) -> dict[str, Any]:
        decisions = [{"id": approval["id"], "approve": approve}]
        return _json(self.http.post("/invocations", json={"decisions": decisions, **fields}))

    def get(self, path: str, **params: Any) -> Any:
        return _json(self.http.get(path, params=params or None))

    def turns(self) -> list[dict[str, Any]]:
        return self.get(f"/api/sessions/{self.session}/turns")["turns"]

    def stream(self, message: str, **fields: Any) -> list[dict[str, Any]]:
        with self.streaming(message=message, **fields) as events:
            return list(events)

    @contextmanager
    def streaming(self, headers: dict[str, str] | None = None, **body: Any) -> Iterator[Iterator[dict[str, Any]]]:
        """Events as they come. Leaving the block disconnects."""
        with self.http.stream("POST", "/api/chat/stream", json=body, headers=headers) as response:
            assert response.status_code == 200, response.read()
            yield sse_events(response)

    def follow(self, request_id: str, last_event_id: str | None = None) -> list[dict[str, Any]]:
        """A turn's events, up to its end."""
        headers = {"Last-Event-ID": last_event_id} if last_event_id else None
        with self.http.stream("GET", f"/api/turns/{request_id}/events", headers=headers) as response:
            assert response.status_code == 200, response.read()
            return list(sse_events(response))


def _json(response: httpx.Response) -> Any:
    assert response.is_success, f"HTTP {response.status_code}: {response.text}"
    return response.json()
