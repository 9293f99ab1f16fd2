"""What our A2A server puts on the wire: cards, versions, errors and streams."""

import json
import re

import pytest

from harness import USER_HEADER, ScriptedModel, consult, fail, say
from harness.user import http_client
from interop.support.callers import DIALECTS, WireCaller, refusal, rpc
from interop.support.desk import Desk, remote
from interop.support.events import APPROVAL_EXTENSION
from interop.support.quirky import CARD_PATH


@pytest.fixture(scope="module")
def url(launch_for_module):
    with ScriptedModel() as model:
        yield Desk(launch_for_module, model).url


def test_the_card_serves_both_versions(open_desk):
    desk = open_desk(AGENT_API_KEY="desk-key")

    card = http_client(desk.url, {}).get(CARD_PATH).json()

    assert (card["url"], card["protocolVersion"], card["preferredTransport"]) == (f"{desk.url}/a2a", "0.3.0", "JSONRPC")
    interfaces = [
        (entry["protocolBinding"], entry["protocolVersion"], entry["url"]) for entry in card["supportedInterfaces"]
    ]
    assert interfaces[0] == ("JSONRPC", "1.0", f"{desk.url}/a2a")
    assert ("HTTP+JSON", "1.0", f"{desk.url}/a2a/v1") in interfaces
    scheme = card["securitySchemes"]["apiKey"]
    assert (scheme["type"], scheme["in"], scheme["name"]) == ("apiKey", "header", "X-API-Key")
    assert scheme["apiKeySecurityScheme"] == {"location": "header", "name": "X-API-Key"}
    assert [extension["uri"] for extension in card["capabilities"]["extensions"]] == [APPROVAL_EXTENSION]


def test_the_card_names_the_public_address(open_desk):
    forwarded = open_desk(AGENT_API_KEY="desk-key")
    configured = open_desk(A2A_PUBLIC_URL="https://desk.test/base/")

    behind_tls = http_client(forwarded.url, {"Host": "desk.test", "X-Forwarded-Proto": "https"})
    assert behind_tls.get(CARD_PATH).json()["url"] == "https://desk.test/a2a"
    assert configured.user.get(CARD_PATH)["url"] == "https://desk.test/base/a2a"


def test_the_second_card_has_no_0_3_fields(url):
    card = http_client(url, {}).get(f"/a2a/v1{CARD_PATH}").json()

    assert not {"url", "protocolVersion", "preferredTransport"} & card.keys()
    assert {entry["protocolVersion"] for entry in card["supportedInterfaces"]} == {"1.0"}


@pytest.mark.parametrize("path", ["/a2a", "/a2a/"])
@pytest.mark.parametrize(("version", "code"), [("1.0", None), ("1.0.1", None), ("", None), ("2.0", -32009)])
def test_the_method_chooses_the_dialect_and_an_unknown_version_is_refused(url, path, version, code):
    caller = WireCaller(url, "1.0", headers={"A2A-Version": version})

    response = caller.http.post(path, json=rpc("SendMessage", {"message": caller.message("Hello")}))

    assert (response.status_code, response.json().get("error", {}).get("code")) == (200, code)


@pytest.mark.parametrize(
    ("method", "code"),
    [
        ("tasks/pushNotificationConfig/set", -32003),
        ("tasks/pushNotificationConfig/list", -32003),
        ("CreateTaskPushNotificationConfig", -32003),
        ("DeleteTaskPushNotificationConfig", -32003),
        ("GetExtendedAgentCard", -32004),
    ],
)
def test_an_undeclared_capability_has_its_own_code(url, method, code):
    caller = WireCaller(url, "0.3" if "/" in method else "1.0")

    response = caller.http.post("/a2a", json=rpc(method, {"id": "t1", "taskId": "t1"}))

    assert (response.status_code, response.json()["error"]["code"]) == (200, code)


def test_http_json_errors_carry_a_status_and_a_reason(url):
    http = WireCaller(url, "http+json").http

    def outcome(response):
        error = response.json()["error"]
        assert error["code"] == response.status_code
        return response.status_code, error["details"][0]["reason"]

    assert outcome(http.get("/a2a/v1/tasks/none")) == (404, "TASK_NOT_FOUND")
    assert outcome(http.get("/a2a/v1/extendedAgentCard")) == (400, "UNSUPPORTED_OPERATION")
    push = http.post("/a2a/v1/tasks/none/pushNotificationConfigs", json={"url": url})
    assert outcome(push) == (400, "PUSH_NOTIFICATION_NOT_SUPPORTED")


@pytest.mark.parametrize(("path", "http_status", "code"), [("/a2a", 200, -32005), ("/a2a/v1/message:send", 415, 415)])
def test_1_0_refuses_a_body_that_is_not_declared_as_json(url, path, http_status, code):
    response = WireCaller(url, "1.0").http.post(path, content="Hello", headers={"Content-Type": "text/plain"})

    assert (response.status_code, response.json()["error"]["code"]) == (http_status, code)


@pytest.mark.parametrize(("strict", "http_status", "kind"), [("0", 400, "message"), ("1", 200, "task")])
def test_0_3_keeps_the_samples_shapes_unless_strict(open_desk, strict, http_status, kind):
    caller = WireCaller(open_desk(A2A_STRICT=strict).url, "0.3")
    malformed = {
        b"{": -32700,
        b"[]": -32600,
        json.dumps(rpc("nothing", {})): -32601,
        json.dumps(rpc("message/send", {})): -32602,
    }

    for body, code in malformed.items():
        response = caller.http.post("/a2a", content=body, headers={"Content-Type": "application/json"})
        assert (response.status_code, response.json()["error"]["code"]) == (http_status, code)
    assert caller.send("Hello").kind == kind
    assert list(caller.stream("Hello"))[0].kind == ("task" if strict == "1" else "status-update")


@pytest.mark.parametrize(
    ("path", "method"), [("/a2a", "message/send"), ("/a2a", "SendMessage"), ("/a2a/v1/message:send", None)]
)
def test_the_key_and_the_user_are_required(open_desk, model, path, method):
    url = open_desk(AGENT_API_KEY="desk-key").url
    params = {"message": {"messageId": "m1", "role": "user", "parts": [{"text": "Hello"}]}}
    body = rpc(method, params) if method else params

    assert http_client(url, {USER_HEADER: "alice"}).post(path, json=body).status_code == 401
    assert http_client(url, {"X-API-Key": "desk-key"}).post(path, json=body).status_code == 400
    assert not model.requests


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_data_part_reaches_the_model_as_json(url, dialect):
    reply = WireCaller(url, dialect).send({"guests": 42.0})

    assert json.loads(reply.text.removeprefix("You said: "), parse_float=str) == {"guests": 42}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_file_reaches_the_model_as_a_named_link(url, dialect):
    link = f"{url}/menu.pdf"
    old, new = {"kind": "file", "file": {"uri": link, "name": "menu.pdf"}}, {"url": link, "filename": "menu.pdf"}
    caller = WireCaller(url, dialect)

    reply = caller.send("", parts=[*caller.message("Read this.")["parts"], old if dialect == "0.3" else new])

    assert f"[menu.pdf]({link})" in reply.text


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_empty_or_overlong_message_is_refused(url, dialect):
    caller = WireCaller(url, dialect)

    assert refusal(lambda: caller.send(" ")) == -32602
    assert refusal(lambda: caller.send("x" * 4001)) == -32602


@pytest.mark.parametrize("dialect", DIALECTS)
def test_tokens_go_in_one_artifact_and_progress_in_status(open_desk, model, agent, gate, dialect):
    desk = open_desk(remote(agent.url))
    model.queue(consult("helper", "Help."), say("One two three.").stalled(gate, after_words=1))

    events = []
    for event in WireCaller(desk.url, dialect).stream("Count"):
        events.append(event)
        if event.kind == "artifact-update":
            gate.set()

    chunks = [event for event in events if event.kind == "artifact-update"]
    updates = [event for event in events if event.kind == "status-update"]
    first, *middle, last = chunks
    assert (first.text, first.body.get("append", False)) == ("One", False)
    assert all(event.body["append"] and event.text for event in middle)
    assert (last.text, last.body.get("append", False), last.body["lastChunk"]) == ("One two three.", False, True)
    assert len({event.body["artifact"]["artifactId"] for event in chunks}) == 1
    assert [event.status_text for event in updates if event.status_text] == ["Asking helper", "helper answered"]
    finals = [event.body.get("final") for event in updates]
    assert finals == ([False] * (len(updates) - 1) + [True] if dialect == "0.3" else [None] * len(updates))
    assert events[0].kind == ("status-update" if dialect == "0.3" else "task")


def test_a_silent_stream_opens_at_once_and_is_kept_alive(open_desk, model, gate):
    caller = WireCaller(open_desk().url, "1.0")
    model.queue(say("Late.").stalled(gate))

    with caller.http.stream(
        "POST", "/a2a", json=rpc("SendStreamingMessage", {"message": caller.message("Hi")})
    ) as response:
        lines = response.iter_lines()
        assert "task" in json.loads(next(lines).removeprefix("data:"))["result"]
        assert any(line.startswith(":") for line in lines)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_failure_gives_the_request_id_and_only_the_log_gives_the_cause(open_desk, model, dialect):
    desk = open_desk()
    model.queue(fail(400, "secret cause"))

    events = list(WireCaller(desk.url, dialect).stream("Hello"))

    assert events[-1].state == "failed"
    assert "secret cause" not in str(events)
    request_id = re.search(r"\b[0-9a-f]{12}\b", events[-1].status_text)[0]
    assert any(request_id in line and "secret cause" in line for line in desk.process.log.splitlines())
