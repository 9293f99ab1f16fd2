"""Writes the fixtures of a stored format, once, with the binary that released it. From `tests/python`:
CONCIERGE_BIN=<that binary> ../../.venv/bin/python -m upgrade.write_fixtures ../fixtures/format-<N>"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from agentbase.fake.platform import Platform
from agentbase.scripts import use
from harness import Launcher, Postgres, RecordingAgent, ScriptedModel, wait_until
from harness.views import search, statuses
from safety.tables import confirm

from .stage import (
    EXTRACTED,
    KEY,
    KEYED,
    QUEUED,
    RUNNING,
    UNEXTRACTED,
    a2a,
    at_restaurant,
    bookings,
    facts,
    send_a2a,
    staged,
)
from .stores import AgentBaseStore, PostgresStore, SqliteStore, write_json

CENTURY_DAYS = 36_500
USUAL_LIMITS = {"APPROVAL_TTL_SECONDS": str(CENTURY_DAYS * 86_400), "CONTEXT_TOKENS": "16000"}
BOOKING = {"customer": "Nguyễn Thị Hoa", "time": "19:00", "party_size": 2, "notes": "Không đậu phộng"}


class ReasoningModel(ScriptedModel):
    """Adds reasoning and a signature to each tool call."""

    def handle(self, request):
        send = request.send_event

        def send_with_reasoning(chunk):
            for choice in chunk["choices"] if isinstance(chunk, dict) else []:
                for opening in (call for call in choice["delta"].get("tool_calls", []) if "id" in call):
                    choice["delta"]["reasoning_content"] = f"Cần gọi {opening['function']['name']}."
                    opening["extra_content"] = {"google": {"thought_signature": f"signed-{opening['id']}"}}
            send(chunk)

        request.send_event = send_with_reasoning
        super().handle(request)


def ask(user, message):
    [card] = user.say(message)["approvals"]
    return card


def settle(user, message, status, approve=True):
    reply = user.decide(ask(user, message), approve)
    assert statuses(reply) == [status], reply


def remember(user, text, strategy="user-preferences"):
    return user.http.post("/api/memory", json={"memory": text, "strategy": strategy}).raise_for_status().json()


def forget(user, text):
    user.http.delete(f"/api/memory/{remember(user, text)['id']}").raise_for_status()


def write_facts(launch, env):
    """By an agent of its own, since the trip facts of `up` last only a month."""
    process = launch.agent(f'[memory]\nspace = "trip-concierge"\ntrip_fact_days = {CENTURY_DAYS}\n', env=env)
    remember(process.user(), "Ăn chay, không hành")
    remember(process.user(), "Đi Đà Nẵng vào tháng sáu", "trip-facts")
    forget(process.user(), "Plays chess")
    process.stop()


def write_endings(up, stage):
    user = up.user(session="endings")
    user.say(use("remember", fact="Loves the beach"))
    user.say(EXTRACTED)
    settle(user, use("book", table="T1"), "done")
    settle(user, use("book", table="T2"), "declined", approve=False)
    settle(user, use("book", table="denied"), "failed")
    settle(user, use("helper", request="Call a taxi"), "answered")
    user.say(use("no_such_tool"))
    assert user.http.post("/invocations", json={"message": "Break down"}).status_code == 500

    cancelled = user.say(f"{RUNNING}, until cancelled", detach=True)["request_id"]
    wait_until(lambda: stage.requests_for("until cancelled"))
    user.http.post(f"/api/turns/{cancelled}/cancel").raise_for_status()
    user.follow(cancelled)

    with user.streaming(message=f"{RUNNING}, until interrupted"):
        wait_until(lambda: stage.requests_for("until interrupted"))
        up.restart(USUAL_LIMITS | {"APPROVAL_TTL_SECONDS": "1"}).wait_ready()
    card = ask(user, use("book", table="T3"))
    time.sleep(1.1)
    assert statuses(user.decide(card)) == ["expired"]
    up.restart(USUAL_LIMITS).wait_ready()


def write_summarised(up, stage):
    """The snapshot is taken in mid-turn, with a card open, a target in doubt and an agent's question unanswered."""
    user = up.user(session="summarised")
    user.say("An old message. " * 200)
    settle(user, use("book", table="lost"), "unknown")
    user.say(use("look", table="denied") + "\n" + at_restaurant("ask_user", question="Mấy người?"))
    first, second = user.say(use("unmarked", table="T4") + "\n" + use("unmarked", table="T5"))["approvals"]
    up.restart({"CONTEXT_TOKENS": "1000"}).wait_ready()
    user.decide(first)
    assert len(stage.model.summary_requests) == 1
    up.restart(USUAL_LIMITS).wait_ready()
    return {"card": second, "messages": stage.model.requests[-1].messages[1:]}


def write_bookings(up):
    user = up.user(session="bookings")
    for date in ("2120-06-01", "2120-06-02"):
        settle(user, at_restaurant("create_booking", date=date, **BOOKING), "done")
    return bookings(user)


def write_pending_extraction(up, stage):
    """One of the message's two facts is forgotten before it is read."""
    wait_until(lambda: any(fact["source"] == EXTRACTED for fact in facts(up.user())), "extraction")
    wait_until(lambda: search(up.user(), "groundnut"), "vectors")
    user = up.user("carol")
    user.say(UNEXTRACTED)
    wait_until(lambda: any(UNEXTRACTED in request.user_text for request in stage.model.extraction_requests))
    forget(user, "Adores durian")


def write_unfinished(up, stage):
    user, sender = up.user(session="unfinished"), up.user("dave")
    running, queued = (user.say(message, detach=True)["request_id"] for message in (f"{RUNNING}, please", QUEUED))
    sending = sender.decide(ask(sender, use("book", table="slow")), detach=True)["request_id"]
    wait_until(lambda: stage.requests_for(f"{RUNNING}, please") and "slow" in stage.tables.booked)
    return {"running": running, "queued": queued, "sending": sending}


def read_api(up):
    """By path. Dave is left out: his turn moves on as soon as the store is opened."""
    paths = ["/api/actors"]
    for name in ("alice", "bob"):
        paths += [f"/api/actors/{name}/export", f"/api/sessions?actor={name}", f"/api/memory?actor={name}"]
        for session in (session["id"] for session in up.user(name).get("/api/sessions")["sessions"]):
            paths += [f"/api/sessions/{session}/turns?actor={name}", f"/api/history?actor={name}&session={session}"]
    return {path: up.user().get(path) for path in paths}


def write(store, fixtures, launch):
    with staged(ReasoningModel()) as stage, RecordingAgent() as helper:

        def answer(tool, table):
            if table == "slow":
                stage.resume.wait()
            return {"denied": 403, "lost": None}.get(table, confirm(tool, table))

        stage.tables.answer = answer
        env = store.env | stage.env | USUAL_LIMITS | {"TMPDIR": str(launch.folder)}
        write_facts(launch, env)
        up = launch("up", env=env | helper.env("always")).wait_ready()
        write_endings(up, stage)
        settle(up.user(session="unknown"), use("book", table="lost"), "unknown")
        caller = up.user(session="a2a")
        expected = {
            "summarised": write_summarised(up, stage),
            "card": ask(up.user(session="card"), use("book", table="Bàn số 7")),
            "relayed_card": ask(up.user("bob"), at_restaurant("create_booking", date="2120-06-03", **BOOKING)),
            "keyed_reply": up.user(session="keyed").say(KEYED, KEY),
            "task": a2a(caller, "tasks/get", id=send_a2a(caller, use("book", table="T6"))["id"]),
        }
        if store.name != "agentbase":
            expected["bookings"] = write_bookings(up)
            write_pending_extraction(up, stage)
        expected["unfinished"] = write_unfinished(up, stage)
        expected["api"] = read_api(up)
        up.kill()
        store.save(fixtures)
        write_json(fixtures / f"{store.name}.expected.json", expected)


def main(fixtures):
    fixtures.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres, Platform() as platform:
        for store in (SqliteStore(Path(folder)), PostgresStore(postgres), AgentBaseStore(platform)):
            with closing(Launcher(Path(folder) / store.name)) as launch:
                write(store, fixtures, launch)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
