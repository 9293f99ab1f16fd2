"""One Memory resource: its events and records, within the documented limits."""

import base64
import binascii
import json
import math
import re
import threading
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from urllib.parse import unquote

from .wire import Refusal, Reply, require

MEMORY_ID = "memory-test"
PREFERENCES = "ltms-preferences"
FACTS = "ltms-facts"
TEMPLATE = "/strategies/{memoryStrategyId}/actors/{actorId}"
LAST_OFFSET = 5000
ID_RULES = {
    "actor": r"[A-Za-z0-9._:@-]{1,100}",
    "session": r"[A-Za-z0-9._:@=-]{1,256}",
    "item": r"[A-Za-z0-9._-]{1,100}",
    "namespace": r"[A-Za-z0-9{}/._:@;=-]{1,2000}",
}
EVENTS = "actors/(?P<actor>[^/]*)/sessions/(?P<session>[^/]*)/events"
ROUTES = [
    ("POST", EVENTS, "_create_event"),
    ("GET", EVENTS, "_list_events"),
    ("DELETE", EVENTS + "/(?P<item>[^/]*)", "_delete_event"),
    ("GET", "actors", "_list_actors"),
    ("GET", "actors/(?P<actor>[^/]*)/sessions", "_list_sessions"),
    ("POST", "memory-records:insert-directly", "_insert_records"),
    ("POST", "memory-records:search", "_search_records"),
    ("GET", "memory-records", "_list_records"),
    ("DELETE", "memory-records/(?P<item>[^/]*)", "_delete_record"),
    ("GET", "long-term-memory-strategies", "_list_strategies"),
]


def namespace(strategy, actor):
    return TEMPLATE.format(memoryStrategyId=strategy, actorId=actor)


def _checked_id(kind, value):
    require(re.fullmatch(ID_RULES[kind], value), f"invalid {kind} id {value!r}")
    # The rules admit these two, but any proxy on the way would fold them into another path.
    require(value not in (".", ".."), f"{kind} id {value!r} is a path step")
    return value


def _instant(text):
    try:
        instant = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise Refusal(400, f"invalid timestamp {text!r}") from None
    require(instant.tzinfo, "a timestamp needs a zone")
    return instant.astimezone(UTC)


def _checked_payload(payload):
    require(isinstance(payload, dict), "payload is required")
    if payload.get("type") == "conversational":
        message = payload.get("message")
        require(payload.get("role") in ("user", "assistant", "system"), "invalid role")
        require(isinstance(message, str) and 0 < len(message) <= 100_000, "invalid message")
    else:
        data = payload.get("binaryData")
        require(payload.get("type") == "binary", "invalid payload type")
        require(isinstance(data, str) and 0 < len(data) <= 10_485_760, "invalid binaryData")
        try:
            base64.b64decode(data, validate=True)
        except binascii.Error:
            raise Refusal(400, "binaryData is not base64") from None
    return {key: payload.get(key) for key in ("type", "role", "message", "binaryData")}


def _page(request, items):
    page, size = request.number("page", 1, 1, 2**31), request.number("size", 10, 1, 100)
    return {
        "listData": items[:LAST_OFFSET][(page - 1) * size : page * size],
        "page": page,
        "pageSize": size,
        "totalPage": math.ceil(len(items) / size),
        "totalItem": len(items),
    }


def _similarity(query, text):
    """Shared words stand in for the service's embeddings."""
    asked, found = (set(re.findall(r"\w{3,}", words.lower())) for words in (query, text))
    shared = len(asked & found)
    return 0.5 + 0.5 * shared / len(asked) if shared else 0.1


class Memory:
    def __init__(self):
        # The contract leaves these three open, so tests try them both ways.
        self.timestamp_precision = "milliseconds"
        self.ties_oldest_first = False
        self.unknown_session_is_404 = False
        self.extracts = False
        self.events = {}
        self.records = defaultdict(list)
        self._lock = threading.RLock()

    def handle(self, request):
        memory_id, _, rest = request.path.removeprefix("/memory/memories/").partition("/")
        if memory_id != MEMORY_ID:
            raise Refusal(404, "no such memory")
        for method, pattern, name in ROUTES:
            if method == request.method and (match := re.fullmatch(pattern, rest)):
                ids = {k: _checked_id(k, unquote(v)) for k, v in match.groupdict().items()}
                with self._lock:
                    result = getattr(self, name)(request, **ids)
                    return Reply() if result is None else Reply.json(result)
        raise Refusal(400, f"no route for {request.method} {rest}")

    def add_event(self, actor, session, payload, timestamp=None):
        event = {
            "id": f"event-{uuid.uuid4()}",
            "actorId": actor,
            "sessionId": session,
            "payload": _checked_payload(payload),
            "status": "ACTIVE",
            "eventTimestamp": self._stamp(timestamp),
        }
        with self._lock:
            self.events.setdefault((actor, session), []).append(event)

    def add_record(self, space, text):
        now = self._stamp()
        record = {"id": str(uuid.uuid4()), "memory": text, "created_at": now, "updated_at": now}
        with self._lock:
            self.records[space].append(record)

    def facts(self, strategy, actor):
        return [record["memory"] for record in self.records[namespace(strategy, actor)]]

    def payloads(self, actor, session, kind):
        events = self.events.get((actor, session), [])
        return [event["payload"] for event in events if event["payload"]["type"] == kind]

    def said(self, actor, session):
        return [(p["role"], p["message"]) for p in self.payloads(actor, session, "conversational")]

    def stored_text(self):
        """Everything held, with binary events decoded."""
        with self._lock:
            payloads = [event["payload"] for held in self.events.values() for event in held]
            texts = [p["message"] or base64.b64decode(p["binaryData"]).decode() for p in payloads]
            return "\n".join([*texts, json.dumps(self.records, ensure_ascii=False)])

    def _stamp(self, timestamp=None):
        instant = _instant(timestamp) if timestamp else datetime.now(UTC)
        return instant.isoformat(timespec=self.timestamp_precision).replace("+00:00", "Z")

    def _create_event(self, request, actor, session):
        body = request.json()
        payload = body.get("payload")
        self.add_event(actor, session, payload, body.get("eventTimestamp"))
        if self.extracts and payload["type"] == "conversational" and payload["role"] == "user":
            for statement in re.findall(r"\bI [^.?!]+", payload["message"]):
                self.add_record(namespace(FACTS, actor), f"The user said: {statement}")

    def _list_events(self, request, actor, session):
        if self.unknown_session_is_404 and (actor, session) not in self.events:
            raise Refusal(404, "no such session")
        start = _instant(request.query.get("fromTimestamp", "1970-01-01T00:00:00Z"))
        end = _instant(request.query.get("toTimestamp", "9999-01-01T00:00:00Z"))
        held = self.events.get((actor, session), [])
        found = [event for event in held if start <= _instant(event["eventTimestamp"]) <= end]
        if not self.ties_oldest_first:
            found.reverse()
        found.sort(key=lambda event: _instant(event["eventTimestamp"]), reverse=True)
        return _page(request, found)

    def _delete_event(self, _request, actor, session, item):
        self._remove(item, [self.events.get((actor, session), [])])

    def _list_actors(self, request):
        actors = dict.fromkeys(actor for actor, _ in self.events)
        return _page(request, [self._owner(actor) for actor in actors])

    def _list_sessions(self, request, actor):
        # A session stays listed after its last event is deleted: nothing removes one.
        sessions = [session for owner, session in self.events if owner == actor]
        return _page(request, [{**self._owner(actor), "sessionId": s} for s in sessions])

    def _insert_records(self, request):
        space, texts = self._namespace(request), request.json().get("memoryRecords")
        require(isinstance(texts, list) and 0 < len(texts) <= 100, "1 to 100 records")
        require(all(isinstance(t, str) and 0 < len(t) <= 10_000 for t in texts), "invalid record")
        for text in texts:
            self.add_record(space, text)

    def _search_records(self, request):
        body = request.json()
        query, limit = body.get("query"), body.get("limit", 100)
        threshold = body.get("scoreThreshold") or 0
        require(isinstance(query, str) and 0 < len(query) <= 1000, "invalid query")
        require(5 <= limit <= 200 and 0 <= threshold <= 1, "limit or threshold is out of range")
        held = self.records[self._namespace(request)]
        scored = [{**record, "score": _similarity(query, record["memory"])} for record in held]
        scored.sort(key=lambda record: -record["score"])
        return [record for record in scored if record["score"] >= threshold][:limit]

    def _list_records(self, request):
        return self.records[self._namespace(request)][: request.number("limit", 100, 1, 200)]

    def _delete_record(self, _request, item):
        # The call names no user, so the service cannot keep one from deleting another's record.
        self._remove(item, self.records.values())

    def _list_strategies(self, _request):
        kinds = [(PREFERENCES, "user-preferences", "CUSTOM"), (FACTS, "trip-facts", "SEMANTIC")]
        return [{"id": i, "name": n, "type": t, "namespaceTemplate": TEMPLATE} for i, n, t in kinds]

    @staticmethod
    def _owner(actor):
        return {"memoryId": MEMORY_ID, "actorId": actor, "status": "ACTIVE"}

    @staticmethod
    def _namespace(request):
        return _checked_id("namespace", request.query.get("namespace", ""))

    @staticmethod
    def _remove(item, lists):
        for held in lists:
            for entry in held:
                if entry["id"] == item:
                    return held.remove(entry)
        raise Refusal(404, f"no such id {item}")
