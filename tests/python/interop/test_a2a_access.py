"""How our A2A client gets in (scheme, contexts, proxy), and how a stranger gets in to us."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit

import pytest

from agentbase.tls import SecureAgent
from harness import USER_HEADER, LoopbackServer
from harness.user import http_client
from interop.support.desk import remote
from interop.support.quirky import CARD_PATH, chunk, error, events, message, result, status_update, task

KEY = "helper-secret"


@pytest.mark.parametrize(
    ("scheme", "header", "value"),
    [
        ({"type": "apiKey", "in": "header", "name": "X-Hotel-Key"}, "X-Hotel-Key", KEY),
        ({"apiKeySecurityScheme": {"location": "cookie", "name": "key"}}, "Cookie", f"key={KEY}"),
        ({"httpAuthSecurityScheme": {"scheme": "Bearer"}}, "Authorization", f"Bearer {KEY}"),
        ({"type": "apiKey", "in": "header", "name": USER_HEADER}, USER_HEADER, "alice"),
    ],
)
def test_the_key_goes_where_the_card_wants_it(open_desk, quirky, scheme, header, value):
    quirky.publish(url="/a2a", securitySchemes={"own": scheme})

    open_desk(remote(quirky.url, 'api_key_env = "KEY"'), KEY=KEY).delegate()

    assert quirky.posts[0].headers[header] == value
    assert quirky.posts[0].headers["User-Agent"].startswith("concierge/")


def test_an_agent_that_takes_only_its_own_contexts_is_asked_without_one(open_desk, quirky):
    def respond(request):
        is_known = request.json()["params"]["message"].get("contextId") in (None, "theirs")
        (result(message("Hello", contextId="theirs")) if is_known else error(-32602, "Unknown contextId"))(request)

    quirky.publish().methods["message/send"] = respond
    desk = open_desk(remote(quirky.url))

    assert [desk.delegate(), desk.delegate()] == ["Hello", "Hello"]
    assert [sent.get("contextId") for sent in quirky.sent[1:]] == [None, "theirs"]


def test_a_working_task_is_subscribed_to_and_then_read_once(open_desk, quirky):
    quirky.publish(streaming=True).methods |= {
        "message/send": result(task("working")),
        "tasks/resubscribe": events(chunk("a", " end", append=True), status_update("completed")),
        "tasks/get": result(task("completed", "Start to end \ud83d")),
    }

    assert open_desk(remote(quirky.url)).delegate() == "Start to end \ufffd"
    assert quirky.called == ["message/send", "tasks/resubscribe", "tasks/get"]


class Proxy(LoopbackServer):
    """It takes every name for one agent on loopback."""

    def __init__(self, agent):
        self.agent = agent
        self.seen = []

    def handle(self, request):
        self.seen.append((request.command, request.path, request.headers["Proxy-Authorization"]))
        if request.command != "CONNECT":
            request.path = urlsplit(request.path).path
            self.agent.handle(request)
            return
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(("127.0.0.1", self.agent.port)) as upstream:
            threading.Thread(target=pipe, args=(request.connection, upstream), daemon=True).start()
            pipe(upstream, request.connection)


def pipe(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


@pytest.mark.parametrize(
    ("scheme", "asked"), [("http", ("POST", "http://helper.test/a2a")), ("https", ("CONNECT", "helper.test:443"))]
)
def test_the_proxy_variables_are_honoured(open_desk, agent, tmp_path, scheme, asked):
    with SecureAgent(tmp_path) as secure, Proxy(secure if scheme == "https" else agent) as proxy:
        section = remote(f"{scheme}://helper.test", f'endpoint = "{scheme}://helper.test/a2a"')
        variables = {f"{scheme.upper()}_PROXY": proxy.url.replace("//", "//me:pw@")}
        desk = open_desk(section, SSL_CERT_FILE=secure.env()["SSL_CERT_FILE"], **variables)

        assert desk.delegate() == "helper handled: Do the job."
        assert (*asked, "Basic bWU6cHc=") in proxy.seen


def test_a_stranger_reads_its_own_task_and_no_other_contexts(open_desk):
    stranger = http_client(open_desk(A2A_USER_PER_CONTEXT="1").url, {})
    body = {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Hello"}]}}

    first, second = (stranger.post("/a2a/v1/message:send", json=body).json()["task"] for _ in range(2))

    assert stranger.get(f"/a2a/v1/tasks/{first['id']}").json()["contextId"] == first["contextId"] != second["contextId"]
    assert stranger.get("/a2a/v1/tasks").json()["tasks"] == []
    assert stranger.get(CARD_PATH).json()["securitySchemes"]["user"]["name"] == USER_HEADER
