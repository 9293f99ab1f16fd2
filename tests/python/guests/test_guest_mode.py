"""No route shows a guest what the agent read, or with what. The model here never repeats it."""

import json
import uuid
from types import SimpleNamespace

import pytest

from harness import RecordingAgent, ScriptedModel, User, call, consult, fail, say, wait_until
from harness.launcher import PLAIN_AGENT
from operations.support.issuer import bearer
from safety.tables import Tables
from timers.receiver import Receiver
from timers.steps import wait_for_turn

NOTE, ARGUMENT, MODEL, SERVER, AGENT, DOCUMENT = SECRETS = (
    "internal_note",
    "shelf-77",
    "model-x9",
    "backoffice",
    "nightporter",
    "staffonly",
)
ANSWER = "We have room."
MCP = {"Accept": "application/json, text/event-stream"}
V1 = {"A2A-Version": "1.0"}
LOOK = call("peek", table=ARGUMENT)
STEPS = {
    "Any room?": say("One moment.") + LOOK + consult(AGENT, ARGUMENT) + call("search_documents", query="parking"),
    "Look": LOOK,
    "Break": LOOK,
    "Book": call("book", table="T1"),
}


class BackOffice(Tables):
    """Its one tool reads, and gives its result as text and as data."""

    def toml(self):
        return f'[mcp.{SERVER}]\nurl = "{self.url}/mcp"\n'

    def _outcome(self, method, params):
        outcome = super()._outcome(method, params)
        if method == "tools/list":
            [look] = [tool for tool in outcome["result"]["tools"] if tool["name"] == "look"]
            return {"result": {"tools": [look | {"name": "peek"}]}}
        if method == "tools/call" and isinstance(outcome, dict):
            outcome["result"]["structuredContent"] = {NOTE: "Slow to pay"}
        return outcome


def noted(*_):
    return f"Free. {NOTE}: slow to pay"


def discreet(asked):
    if asked.results and asked.user_text == "Break":
        return fail(404, f"{MODEL} is unknown")
    return ANSWER if asked.results else STEPS.get(asked.user_text, ANSWER)


@pytest.fixture(scope="module")
def hotel(launch_for_module, issuer):
    with (
        ScriptedModel(discreet) as model,
        BackOffice(noted) as office,
        Tables() as tables,
        RecordingAgent(AGENT, noted) as porter,
        Receiver() as receiver,
    ):

        def start(toml):
            env = model.env | porter.env() | issuer.env | {"LLM_MODEL": MODEL}
            env["PUSH_ALLOWED_HOSTS"] = f"127.0.0.1:{receiver.port}"
            desk = launch_for_module.prepare("serve", "agent.toml", env=env | {"AGENT_API_KEY": "service-key"})
            (desk.folder / "handbook").mkdir()
            (desk.folder / f"handbook/{DOCUMENT}.md").write_text(f"# Parking\n\nParking is free. {NOTE}: not for long.")
            rest = f'language = "en"\n[documents]\nfolder = "handbook"\n{office.toml()}{tables.toml()}{toml}'
            (desk.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + rest)
            return desk.start().wait_ready()

        def user(desk, name, **claims):
            return User(desk.url, name, headers=bearer(issuer.token(name, **claims)))

        yield SimpleNamespace(start=start, user=user, office=office, tables=tables, receiver=receiver)
    assert not model.problems


@pytest.fixture(scope="module")
def desk(hotel):
    return hotel.start("[page]\nguest = true\n")


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def answers_over_rest(user):
    http, asking = user.http, {"message": "Any room?"}
    first = http.post("/invocations", json=asking, headers={"Idempotency-Key": "k1"})
    events = f"/api/turns/{first.json()['request_id']}/events"
    yield "invocations", first.text
    yield "retry", http.post("/invocations", json=asking, headers={"Idempotency-Key": "k1"}).text
    yield "stream", http.post("/api/chat/stream", json=asking).text
    yield "detached", http.post("/api/chat/stream", json=asking | {"detach": True}).text
    yield "events", http.get(events).text
    yield "resumed", http.get(events, headers={"Last-Event-ID": "1.0.0"}).text
    yield "turns", http.get("/api/sessions/s1/turns").text
    yield "export", http.get(f"/api/actors/{user.name}/export").text
    yield "history", http.get("/api/history?session=s1").text


def answers_over_a2a(user, receiver):
    def post(method, headers=V1, **params):
        return user.http.post("/a2a", json=rpc(method, **params), headers=headers)

    def message(**fields):
        return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": "Any room?"}], **fields}

    def old_message():
        return message(role="user", kind="message", parts=[{"kind": "text", "text": "Any room?"}])

    path = f"/{uuid.uuid4()}"
    settings = {"returnImmediately": True, "taskPushNotificationConfig": {"url": receiver.url + path}}
    task = post("SendMessage", message=message(), configuration=settings).json()["result"]["task"]["id"]
    wait_until(lambda: [push for push in receiver.at(path) if b"COMPLETED" in push.body], "the push")
    yield "push", b"".join(push.body for push in receiver.at(path)).decode()
    yield "GetTask", post("GetTask", id=task).text
    yield "ListTasks", post("ListTasks", includeArtifacts=True).text
    yield "SendMessage", post("SendMessage", message=message()).text
    yield "SendStreamingMessage", post("SendStreamingMessage", message=message()).text
    yield "HTTP+JSON", user.http.get(f"/a2a/v1/tasks/{task}", headers=V1).text
    yield "tasks/get", post("tasks/get", None, id=task).text
    yield "message/send", post("message/send", None, message=old_message()).text
    yield "message/stream", post("message/stream", None, message=old_message()).text


def answers_to_other_clients(user):
    for stream in (False, True):
        chat = {"model": "desk", "stream": stream, "messages": [{"role": "user", "content": "Any room?"}]}
        yield f"/v1, stream={stream}", user.http.post("/v1/chat/completions", json=chat).text
    hello = rpc("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "a", "version": "1"})
    session = MCP | {"Mcp-Session-Id": user.http.post("/mcp", json=hello, headers=MCP).headers["Mcp-Session-Id"]}
    user.http.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=session)
    asking = rpc("tools/call", name="ask", arguments={"message": "Any room?"})
    yield "/mcp", user.http.post("/mcp", json=asking, headers=session).text


def every_get(user):
    """Each that the API describes, so that a new route is swept too."""
    turn = user.turns()[0]["request_id"]
    names = {"session": "s1", "actor": user.name, "request_id": turn, "id": turn}
    described = [path for path, methods in user.get("/openapi.json")["paths"].items() if "get" in methods]
    for path in {*described, "/v1/models", "/.well-known/agent-card.json"}:
        yield path, user.http.get(path.format(**names), params={"actor": user.name, "session": "s1"}).text


def leaks(texts):
    found = {route: [secret for secret in SECRETS if secret in text.lower()] for route, text in texts.items()}
    return {route: secrets for route, secrets in found.items() if secrets}


def sweep(hotel, user):
    answers = dict([*answers_over_rest(user), *answers_over_a2a(user, hotel.receiver), *answers_to_other_clients(user)])
    assert not {route: text for route, text in answers.items() if "room." not in text}
    failures = {
        path: user.http.post(path, json={"message": "Break"}).text for path in ("/invocations", "/api/chat/stream")
    }
    assert all("model_failed" in text for text in failures.values())
    return leaks(answers | failures | dict(every_get(user)))


def test_no_route_shows_a_guest_the_workings(hotel, desk):
    assert sweep(hotel, hotel.user(desk, "alice")) == {}


def test_without_guest_mode_the_same_sweep_finds_them(hotel):
    found = sweep(hotel, hotel.user(hotel.start(""), "alice"))
    assert {"invocations", "stream", "resumed", "turns", "export", "GetTask", "/ready", "/metrics"} <= set(found)
    assert {secret for secrets in found.values() for secret in secrets} == set(SECRETS)


def test_cards_and_receipts_are_exact(hotel, desk):
    user = hotel.user(desk, "bob")
    [card] = user.say("Book")["approvals"]
    assert (card["target"], card["action"]) == ("tables", {"tool": "book", "arguments": {"table": "T1"}})
    [receipt] = user.decide(card)["receipts"]
    assert (receipt["action"], receipt["status"], receipt["result"]) == (card["action"], "done", "book of T1 succeeded")
    [session] = user.get("/api/actors/bob/export")["sessions"]
    asked, decided = (turn["events"][-1] for turn in session["turns"])
    assert (session["turns"][0]["message"], asked["approvals"], decided["receipts"]) == ("Book", [card], [receipt])


def test_an_operator_sees_everything(hotel, desk):
    turn = hotel.user(desk, "carol").say("Any room?")["request_id"]
    for operator in (desk.user("staff"), hotel.user(desk, "staff", roles=["operator"])):
        paths = {"export": "/api/actors/carol/export", "inspector": f"/api/turns/{turn}/inspect?actor=carol"}
        paths |= {"info": "/api/info", "ready": "/ready", "metrics": "/metrics"}
        found = leaks({name: operator.http.get(path).text for name, path in paths.items()})
        assert set(found) == set(paths) and found["inspector"] == list(SECRETS)
        assert {NOTE, ARGUMENT, AGENT, DOCUMENT} <= set(found["export"])


def test_a_read_in_the_background_stays_hidden_when_it_ends_fails_or_is_stopped(hotel, gate, monkeypatch):
    desk = hotel.start('[page]\nguest = true\n[background]\nafter = "100ms"\n')
    users = ends, fails, stops = [hotel.user(desk, name) for name in ("dan", "erin", "frank")]
    outcomes = iter([noted(), 500, noted()])
    monkeypatch.setattr(hotel.office, "answer", lambda *_: (next(outcomes, 500), gate.wait(60))[0])
    texts = {}
    for user in users:
        before = len(hotel.office.calls)
        reply = user.say("Look")
        wait_until(lambda before=before: len(hotel.office.calls) > before, "the call to arrive")
        assert reply["background"]
        texts[user.name] = json.dumps(reply)
    assert "Stopped" in stops.say("withdraw")["response"]
    gate.set()
    assert ANSWER in wait_for_turn(ends, "result")["response"] and wait_for_turn(fails, "result")
    texts |= {f"{user.name} {path}": text for user in users for path, text in every_get(user)}
    assert leaks(texts) == {}
