"""One message or decision, sent the way a careful client would while servers come and go."""

import random
import time
import uuid

import httpx

from harness import Concierge, sse_events

from .ledger import Acknowledged, Conversation, Json, Ledger

GIVE_UP_SECONDS = 90


class Exchange:
    def __init__(
        self, conversation: Conversation, body: Json, replicas: list[Concierge], ledger: Ledger, chance: random.Random
    ) -> None:
        self._conversation = conversation
        self._body = body
        self._replicas = replicas
        self._ledger = ledger
        # Its own generator, so the number of retries does not shift the guest's later choices.
        self._random = random.Random(chance.random())
        self._key = uuid.uuid4().hex if self._random.random() < 0.5 else None
        self._turn: Acknowledged | None = None
        self._last_event: str | None = None

    def run(self, follow: bool = True) -> Json:
        """The turn's last word, or nothing. A broken request is repeated only where the API calls that safe."""
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < deadline:
            try:
                reply = self._attempt()
            except httpx.ConnectError:
                time.sleep(0.1)
                continue
            except httpx.TimeoutException:
                break
            except httpx.TransportError:
                reply = None
            if reply and reply.get("state") != "unavailable":
                if self._turn:
                    self._turn.response = reply.get("response")
                return reply
            if not (follow if self._can_follow else self._key or "decisions" in self._body):
                return {}
            time.sleep(0.05)
        self._ledger.stuck.append(f"{self._conversation} never answered {self._body}")
        return {}

    @property
    def _can_follow(self) -> bool:
        return bool(self._turn and self._body.get("detach"))

    def _attempt(self) -> Json | None:
        replica = self._random.choice(self._replicas)
        with replica.user(self._conversation.user, self._conversation.session).http as http:
            response = http.send(self._request(http), stream=True)
            try:
                return self._read(response)
            finally:
                response.close()

    def _request(self, http: httpx.Client) -> httpx.Request:
        if self._turn and self._can_follow:
            headers = {"Last-Event-ID": self._last_event} if self._last_event else {}
            return http.build_request("GET", f"/api/turns/{self._turn.request_id}/events", headers=headers)
        route = self._random.choice(["/invocations", "/api/chat/stream"])
        headers = {"Idempotency-Key": self._key} if self._key else {}
        return http.build_request("POST", route, json=self._body, headers=headers)

    def _read(self, response: httpx.Response) -> Json | None:
        if response.status_code in (429, 503):
            return None
        if not response.is_success:
            # An interrupted turn is a 500 to whoever retries it.
            if response.status_code != 500:
                self._ledger.unexpected.append(f"HTTP {response.status_code} for {self._body}: {response.read()!r}")
            return {"status": "error"}
        self._acknowledge(response.headers["X-Request-Id"] if response.request.method == "POST" else None)
        if "event-stream" not in response.headers["Content-Type"]:
            response.read()
            return None if response.status_code == 202 else response.json()
        for event in sse_events(response):
            if event["type"] in ("done", "error"):
                return event
            self._last_event = event.get("_id", self._last_event)
        return None

    def _acknowledge(self, request_id: str | None) -> None:
        if not request_id:
            return
        self._turn = Acknowledged(self._conversation, request_id, self._body)
        self._ledger.acknowledged.append(self._turn)
        if self._key:
            self._ledger.keyed_turns.setdefault(self._key, set()).add(request_id)
