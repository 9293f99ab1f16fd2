"""The peers of `concierge up` and the words said to it, both when a fixture is written and when it is opened."""

import json
import re
import threading
from contextlib import contextmanager

from agentbase.scripts import use
from harness import Reply, call, fail, say
from memory.stand_ins import Embeddings
from safety.tables import Tables

SUMMARY = "Alice đi Huế with her mother."
RUNNING, QUEUED, KEYED = "Take your time", "After that", "Only once"
KEY = {"Idempotency-Key": "retry-1"}
EXTRACTED = "I am allergic to peanuts"
UNEXTRACTED = "I travel by train and I adore durian"
# Saved in order: once the last fact is there, the forgotten one has had its chance.
FINDINGS = {EXTRACTED: ["Allergic to peanuts"], UNEXTRACTED: ["Adores durian", "Travels by train"]}


class Stage:
    """The model obeys each `use` line. It holds back on `RUNNING` and `UNEXTRACTED` until `resume` is set."""

    def __init__(self, model, tables, embeddings):
        self.model, self.tables, self.embeddings = model, tables, embeddings
        self.resume = threading.Event()
        self.env = model.env | embeddings.env() | {"MCP_STOCK_URL": f"{tables.url}/mcp"}
        model.script, model.extract, model.summarise = self._answer, self._extract, lambda _: SUMMARY

    def requests_for(self, message):
        return [request for request in self.model.requests if message in request.user_text]

    def _answer(self, request):
        if request.results:
            return "Result: " + " ".join(request.results)
        if uses := re.findall(r"Use (\w+) (\{.*\})", request.user_text):
            return sum((call(tool, **json.loads(arguments)) for tool, arguments in uses), Reply())
        if "Break down" in request.user_text:
            return fail()
        return say("At last.").stalled(self.resume) if RUNNING in request.user_text else "Đã rõ."

    def _extract(self, request):
        said = next((message for message in FINDINGS if message in request.user_text), None)
        facts = [{"text": text, "strategy": "user-preferences", "quote": said} for text in FINDINGS.get(said, [])]
        reply = say(json.dumps({"facts": facts}))
        return reply.stalled(self.resume) if said == UNEXTRACTED else reply


@contextmanager
def staged(model):
    with model, Tables() as tables, Embeddings() as embeddings:
        stage = Stage(model, tables, embeddings)
        yield stage
        stage.resume.set()
    assert not model.problems


def at_restaurant(tool, **arguments):
    return use("restaurant", request=use(tool, **arguments))


def bookings(user):
    reply = user.say(at_restaurant("list_bookings"))["reply"]
    return json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]["bookings"]


def facts(user):
    return [record for group in user.get("/api/memory")["groups"] for record in group["records"]]


def a2a(user, method, **params):
    reply = user.http.post("/a2a", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).json()
    assert "result" in reply, reply
    return reply["result"]


def send_a2a(user, text, **fields):
    message = {"kind": "message", "messageId": text, "role": "user", "contextId": user.session, **fields}
    return a2a(user, "message/send", message=message | {"parts": [{"kind": "text", "text": text}]})
