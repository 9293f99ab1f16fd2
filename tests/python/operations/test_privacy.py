"""With JWTs, every route shows and changes only the data of the token's user."""

import re
from types import SimpleNamespace

import pytest

from harness import USER_HEADER, ScriptedModel, User, call, sse_events
from operations.support.commands import a2a_send, rpc
from operations.support.issuer import Issuer, LoginProxy, bearer
from operations.support.servers import NotesServer

PRIVATE = "marzipan"


def save_when_asked(request):
    return call("save_note", text=PRIVATE) if request.user_text.startswith("Save") and not request.results else "Fine."


@pytest.fixture(scope="module")
def world(launch_for_module):
    """Alice has a fact, a pending approval and an A2A task. Bob's requests carry her name and her session."""
    with Issuer() as issuer, ScriptedModel(save_when_asked) as model, NotesServer() as notes:
        env = model.env | issuer.env | {"AGENT_API_KEY": "for-the-readiness-probe", "A2A_STRICT": "1"}
        server = launch_for_module.agent(notes.toml("[memory]"), env=env).wait_ready()
        alice = User(server.url, "ignored", "shared", bearer(issuer.token("alice")))
        bob = User(server.url, "alice", "shared", bearer(issuer.token("bob")))
        fact = alice.http.post("/api/memory", json={"memory": f"I love {PRIVATE}"}).json()
        task = a2a_send(alice, f"Tell me about {PRIVATE}").json()["result"]
        turn = alice.say(f"Save {PRIVATE}", headers={"Idempotency-Key": "first"})
        yield SimpleNamespace(**locals())


@pytest.fixture(autouse=True)
def alice_keeps_her_data(world):
    before = world.alice.get("/api/actors/alice/export")
    assert PRIVATE in str(before["memories"]) and PRIVATE in str(before["sessions"])
    yield
    assert world.alice.get("/api/actors/alice/export") == before
    assert world.notes.called == []


def user_routes(world):
    turn, fact = world.turn["request_id"], world.fact["id"]
    return [
        ("GET", "/api/sessions"),
        ("GET", "/api/history?session=shared"),
        ("GET", "/api/sessions/shared/turns"),
        ("GET", "/api/memory"),
        ("GET", "/api/memory?q=love"),
        ("GET", f"/api/turns/{turn}/events"),
        ("POST", f"/api/turns/{turn}/cancel"),
        ("POST", "/api/memory"),
        ("PATCH", f"/api/memory/{fact}"),
        ("DELETE", f"/api/memory/{fact}"),
        ("DELETE", "/api/sessions/shared"),
    ]


def send(user, method, path):
    return user.http.request(method, path, json={"memory": "I prefer tea"} if method in ("POST", "PATCH") else None)


def test_the_user_header_is_ignored_on_every_route(world):
    for method, path in user_routes(world):
        answer = send(world.bob, method, path)
        names_her_id = world.turn["request_id"] in path or world.fact["id"] in path
        assert answer.status_code in ((404,) if names_her_id else (200, 404)), (method, path)
        assert PRIVATE not in answer.text, (method, path)


def test_naming_another_actor_is_forbidden_on_every_route(world):
    routes = [(method, f"{path}{'&' if '?' in path else '?'}actor=alice") for method, path in user_routes(world)]
    for method, path in [*routes, ("GET", "/api/actors/alice/export"), ("DELETE", "/api/actors/alice")]:
        assert send(world.bob, method, path).status_code == 403, (method, path)


def test_every_documented_route_but_the_public_ones_needs_a_token(world):
    nobody = User(world.server.url)
    paths = nobody.get("/openapi.json")["paths"]
    routes = [(method.upper(), re.sub(r"\{\w+\}", "alice", path)) for path in paths for method in paths[path]]
    routes += [("POST", "/a2a"), ("POST", "/a2a/v1/message:send"), ("GET", "/a2a/v1/tasks"), ("GET", "/metrics")]

    open_paths = {path for method, path in routes if send(nobody, method, path).status_code != 401}

    assert open_paths <= {"/health", "/api/info", "/api/visitors", "/openapi.json", "/.well-known/agent-card.json"}


def test_the_list_of_users_holds_only_oneself(world):
    world.bob.say("hello")
    for name in ("alice", "bob"):
        assert [actor["actorId"] for actor in getattr(world, name).get("/api/actors")["actors"]] == [name]


def test_the_same_session_and_idempotency_key_are_another_conversation(world):
    reply = world.bob.say("Yes", headers={"Idempotency-Key": "first"})

    assert reply["request_id"] != world.turn["request_id"]
    assert (reply["approvals"], reply["receipts"]) == ([], [])
    assert PRIVATE not in str(world.model.requests[-1].messages)


@pytest.mark.parametrize("path", ["/invocations", "/api/chat/stream"])
def test_an_approval_is_not_another_users_to_decide(world, path):
    decisions = [{"id": world.turn["approvals"][0]["id"], "approve": True}]
    assert world.bob.http.post(path, json={"decisions": decisions}).status_code == 404


@pytest.mark.parametrize(
    "method", ["tasks/get", "tasks/cancel", "tasks/resubscribe", "GetTask", "CancelTask", "SubscribeToTask"]
)
def test_a_task_does_not_exist_for_another_user(world, method):
    answer = rpc(world.bob, method, {"id": world.task["id"]})
    # A2A 0.3 gives the error of a streaming call as an event.
    [body] = sse_events(answer) if method == "tasks/resubscribe" else [answer.json()]
    assert body["error"]["code"] == -32001


def test_tasks_are_listed_and_read_by_their_owner_alone(world):
    version, task = {"A2A-Version": "1.0"}, world.task["id"]
    for user, is_owner in [(world.alice, True), (world.bob, False)]:
        assert (task in user.http.get("/a2a/v1/tasks", headers=version).text) == is_owner
        assert user.http.get(f"/a2a/v1/tasks/{task}", headers=version).status_code == (200 if is_owner else 404)


def test_the_page_works_behind_a_proxy_that_adds_the_token(world, serving):
    proxy = serving(LoginProxy(world.server.url, world.issuer.token("carol")))
    browser = User(proxy.url, headers={"Host": "chat.example.com", "Origin": "https://chat.example.com"})
    del browser.http.headers[USER_HEADER]

    assets = re.findall(r'(?:src|href)="\.?/?(assets/[^"]+)"', browser.http.get("/").text)
    assert {browser.http.get(f"/{asset}").status_code for asset in assets} == {200}
    assert browser.get("/api/info")["user"] == "carol"
    done = browser.stream("hello", detach=True)[-1]
    assert done["response"] == browser.follow(done["request_id"])[-1]["response"] == "Fine."
    assert [turn["message"] for turn in browser.turns()] == ["hello"]
    assert browser.get("/api/memory", actor="carol")["actor"] == "carol"
    assert "<em>" in browser.http.post("/api/render", json={"texts": ["*hi*"]}).json()["html"][0]


@pytest.mark.parametrize("path", ["/api/memory", "/a2a"])
def test_a_form_on_another_site_cannot_post_through_the_proxy(world, serving, path):
    browser = User(serving(LoginProxy(world.server.url, world.issuer.token("alice"))).url)
    form = {"Sec-Fetch-Site": "cross-site", "Content-Type": "text/plain"}
    assert browser.http.post(path, content='{"memory": "Planted"}', headers=form).status_code == 403
