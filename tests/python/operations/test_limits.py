"""Turns per user, turns in flight, body size and slow clients."""

import json
import socket
import threading
from urllib.parse import urlsplit

import pytest

from harness import SESSION_HEADER, USER_HEADER, User, say, wait_until
from harness.waiting import PATIENCE_SECONDS
from operations.support.commands import OFFLINE, a2a_send
from operations.support.issuer import bearer


def every_way_in(user):
    """One attempt at a turn on each route that starts one."""
    message = {"messageId": "m1", "role": "ROLE_USER", "parts": [{"text": "hello"}]}
    return [
        user.http.post("/invocations", json={"message": "hello"}),
        user.http.post("/api/chat/stream", json={"message": "hello"}),
        a2a_send(user, "hello"),
        a2a_send(user, "hello", "message/stream"),
        user.http.post("/a2a/v1/message:send", json={"message": message}, headers={"A2A-Version": "1.0"}),
    ]


def assert_told_to_retry(answers, status):
    for answer in answers:
        assert answer.status_code == status, answer.request.url
        assert 1 <= int(answer.headers["Retry-After"]) <= 60


def test_turns_are_limited_for_each_user_across_sessions_and_routes(launch, model):
    model.script = lambda _: "Fine."
    desk = launch.agent(env=model.env | {"TURNS_PER_MINUTE": "2"})
    desk.user("alice", "s1").say("one")
    desk.user("alice", "s2").say("two")

    assert_told_to_retry(every_way_in(desk.user("alice", "s3")), 429)

    assert len(model.requests) == 2
    assert len(desk.user("alice").get("/api/sessions")["sessions"]) == 2
    assert desk.user("bob").say("one")["response"] == "Fine."


def test_the_default_allows_120_turns_and_recovers(launch):
    desk = launch.agent(env=OFFLINE)
    alice = desk.user()

    def attempt(number):
        headers = {SESSION_HEADER: f"s{number}"}
        return alice.http.post("/invocations", json={"message": "hello"}, headers=headers).status_code

    first_refused = next(number for number in range(2000) if attempt(number) == 429)

    assert first_refused >= 120
    wait_until(lambda: attempt(0) == 200, "the allowance to refill")


def test_the_limit_follows_the_token_not_the_header(launch, issuer):
    desk = launch.agent(env=OFFLINE | issuer.env | {"TURNS_PER_MINUTE": "1"})
    token = bearer(issuer.token("alice"))
    User(desk.url, "first", headers=token).say("hello")
    assert_told_to_retry(every_way_in(User(desk.url, "second", headers=token)), 429)


def test_a_full_server_refuses_turns_until_one_ends(launch, model):
    release = threading.Event()
    model.script = lambda _: say("Fine.").stalled(until=release)
    desk = launch.agent(env=model.env | {"MAX_TURNS_IN_FLIGHT": "2"})
    turns = {name: desk.user(name).say("hello", detach=True)["request_id"] for name in ("alice", "bob")}
    wait_until(lambda: len(model.requests) == 2)
    carol = desk.user("carol")

    assert_told_to_retry(every_way_in(carol), 503)
    assert carol.get("/health")["status"] == "Healthy"

    release.set()
    assert [desk.user(name).follow(turn)[-1]["type"] for name, turn in turns.items()] == ["done", "done"]
    wait_until(lambda: carol.http.post("/invocations", json={"message": "hello"}).status_code == 200, "a free place")


def test_a_client_that_leaves_frees_its_place(launch, model):
    model.queue(say("Never finished.").stalled(after_words=1), "Fine.")
    desk = launch.agent(env=model.env | {"MAX_TURNS_IN_FLIGHT": "1"})
    with desk.user("alice").streaming(message="hello") as events:
        next(events)

    bob = desk.user("bob")
    wait_until(lambda: bob.http.post("/invocations", json={"message": "hello"}).status_code == 200, "a free place")


@pytest.fixture(scope="module")
def small_desk(launch_for_module):
    return launch_for_module.agent("[memory]", env=OFFLINE | {"MAX_BODY_BYTES": "2048"})


@pytest.mark.parametrize(
    "path", ["/invocations", "/api/chat/stream", "/api/memory", "/api/render", "/a2a", "/a2a/v1/message:send"]
)
def test_a_large_body_is_refused_with_or_without_a_length(small_desk, path):
    body = json.dumps({"message": "hello"}).encode().ljust(2049)
    for content in (body, iter([body])):
        answer = small_desk.user().http.post(path, content=content, headers={"Content-Type": "application/json"})
        assert answer.status_code == 413
        assert answer.json()["error"]


def test_a_body_of_exactly_the_limit_is_read(small_desk):
    body = json.dumps({"message": "hello"}).encode().ljust(2048)
    assert small_desk.user().http.post("/invocations", content=body).status_code == 200


def test_slow_clients_are_cut_off_while_others_are_served(small_desk):
    address = urlsplit(small_desk.url)
    head = f"POST /invocations HTTP/1.1\r\nHost: {address.netloc}\r\n{USER_HEADER}: slow\r\n{SESSION_HEADER}: s1\r\n"
    beginnings = {"silent": "", "half a head": head, "half a body": head + 'Content-Length: 100\r\n\r\n{"message"'}
    clients = {
        name: socket.create_connection((address.hostname, address.port), PATIENCE_SECONDS) for name in beginnings
    }
    for name, client in clients.items():
        client.sendall(beginnings[name].encode())

    assert small_desk.user().say("hello")["status"] == "success"

    for name, client in clients.items():
        with client, client.makefile("rb") as until_closed:
            answer = until_closed.read()
        assert answer.startswith(b"HTTP/1.1 408") or (name == "silent" and not answer), name
