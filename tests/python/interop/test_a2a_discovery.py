"""Our A2A client finds an agent's card, and from it the address, version and binding."""

import uuid

import pytest

from harness import wait_until
from interop.support.desk import remote
from interop.support.quirky import CARD_PATH, QuirkyAgent, error, message, result


def interface(version, url="/a2a", binding="JSONRPC"):
    return {"url": url, "protocolBinding": binding, "protocolVersion": version}


CARDS = {
    "0.3": ({"url": "/a2a", "protocolVersion": "0.3.0"}, "0.3"),
    "no version": ({"url": "/a2a"}, "0.3"),
    "nulls": ({"url": "/a2a", "capabilities": None, "skills": [{"id": "s", "tags": None, "examples": None}]}, "0.3"),
    "1.0": ({"supportedInterfaces": [interface("1.0")]}, "1.0"),
    "1.0 with a patch number": ({"supportedInterfaces": [interface("1.0.1")]}, "1.0"),
    "union": (
        {"url": "/a2a", "protocolVersion": "0.3.0", "supportedInterfaces": [interface("1.0"), interface("0.3")]},
        "1.0",
    ),
    "1.0 preferring gRPC": ({"supportedInterfaces": [interface("1.0", "/grpc", "GRPC"), interface("1.0")]}, "1.0"),
    "0.3 preferring gRPC": (
        {
            "url": "/grpc",
            "preferredTransport": "GRPC",
            "additionalInterfaces": [{"url": "/a2a", "transport": "JSONRPC"}],
        },
        "0.3",
    ),
}


@pytest.mark.parametrize(("fields", "version"), CARDS.values(), ids=CARDS)
def test_the_card_chooses_the_version(open_desk, quirky, fields, version):
    desk = open_desk(remote(quirky.publish(**fields).url))

    assert desk.delegate() == f"answered in {version}"
    [post] = quirky.posts
    assert (post.path, post.headers.get("A2A-Version", "0.3")) == ("/a2a", version)


@pytest.mark.parametrize(
    ("card", "code", "methods"),
    [
        ("1.0", -32601, ["SendMessage", "message/send"]),
        ("1.0", -32009, ["SendMessage", "message/send"]),
        ("0.3", -32601, ["message/send", "SendMessage"]),
    ],
)
def test_the_other_version_is_tried_when_the_card_is_wrong(open_desk, quirky, card, code, methods):
    quirky.publish(**CARDS[card][0]).methods[methods[0]] = error(code)

    assert open_desk(remote(quirky.url)).delegate().startswith("answered in")
    assert quirky.called == methods


def test_each_version_is_tried_only_once(open_desk, quirky):
    quirky.publish().methods.clear()

    assert open_desk(remote(quirky.url)).delegate().startswith("TOOL_ERROR:")
    assert quirky.called == ["message/send", "SendMessage"]


@pytest.mark.parametrize("path", [f"/team/helper{CARD_PATH}", CARD_PATH, "/.well-known/agent.json"])
def test_the_card_is_sought_under_the_path_then_at_the_origin_then_by_its_old_name(open_desk, quirky, path):
    quirky.publish(path)

    assert open_desk(remote(f"{quirky.url}/team/helper")).delegate() == "answered in 0.3"
    assert quirky.requests[0].path == f"/team/helper{CARD_PATH}"


@pytest.mark.parametrize("path", ["/rpc", "/rpc/", "/"])
def test_an_absolute_address_is_used_exactly(open_desk, quirky, path):
    quirky.publish(url=quirky.url + path)

    open_desk(remote(quirky.url)).delegate()

    assert [post.path for post in quirky.posts] == [path]


def test_a_card_that_names_another_origin_is_refused_until_the_endpoint_is_overridden(open_desk, quirky):
    with QuirkyAgent() as elsewhere:
        quirky.publish(url=f"{elsewhere.url}/a2a")
        keyed = remote(quirky.url, 'api_key_env = "HELPER_KEY"')

        refusing = open_desk(keyed, ready=False, HELPER_KEY="helper-key")
        lines = wait_until(lambda: [line for line in refusing.process.log.splitlines() if elsewhere.url in line])
        assert quirky.url in lines[0] and "endpoint" in lines[0].lower()
        assert "helper" not in refusing.offered_tools()

        overridden = open_desk(keyed + f'endpoint = "{quirky.url}/real"', HELPER_KEY="helper-key")
        assert overridden.delegate() == "answered in 0.3"
        assert [post.path for post in quirky.posts] == ["/real"]
        assert not elsewhere.requests


def test_a_redirect_is_not_followed(open_desk, quirky):
    with QuirkyAgent() as elsewhere:
        quirky.publish().methods["message/send"] = lambda request: request.send(b"", 307, {"Location": elsewhere.url})

        assert open_desk(remote(quirky.url)).delegate().startswith("TOOL_ERROR:")
        assert not elsewhere.requests


@pytest.mark.parametrize(
    ("variable", "header", "value"),
    [("API_KEY", "X-API-Key", "helper-secret"), ("BEARER_TOKEN", "Authorization", "Bearer helper-secret")],
)
def test_the_credential_goes_with_every_request(open_desk, quirky, variable, header, value):
    settings = {"A2A_AGENT_HELPER_URL": quirky.publish().url, f"A2A_AGENT_HELPER_{variable}": "helper-secret"}
    desk = open_desk(A2A_AGENTS="HELPER", **settings)

    desk.delegate()

    assert {(request.command, request.headers[header]) for request in quirky.requests} == {
        ("GET", value),
        ("POST", value),
    }
    assert "helper-secret" not in desk.process.log


def test_context_ids_are_uuids_that_differ_by_user(open_desk, quirky):
    desk = open_desk(remote(quirky.publish().url))

    for name in ("alice", "bob", "alice"):
        desk.user = desk.process.user(name)
        desk.delegate()

    alice, bob, alice_again = (uuid.UUID(sent["contextId"]) for sent in quirky.sent)
    assert alice == alice_again != bob


@pytest.mark.parametrize("issued", ["issued-by-agent", "apps/hỏi/sessions/7"])
def test_a_context_id_issued_by_the_agent_is_adopted_and_survives_a_restart(open_desk, quirky, issued):
    quirky.publish().methods["message/send"] = result(message("Hello.", contextId=issued))
    desk = open_desk(remote(quirky.url))

    desk.delegate()
    desk.process.restart().wait_ready()
    desk.delegate()

    assert quirky.sent[1]["contextId"] == issued
