"""Which JWTs are accepted, and whom they name."""

import time

import jwt
import pytest

from harness import USER_HEADER, User, call, consult, wait_until
from operations.support.commands import OFFLINE
from operations.support.issuer import AUDIENCE, Issuer, SigningKey, bearer, claims

KEY = "service-key"


def info(server, headers):
    return User(server.url, "header-user", headers=headers).get("/api/info")


def status(server, headers):
    return User(server.url, headers=headers).http.get("/api/sessions").status_code


@pytest.fixture(scope="module")
def provider():
    with Issuer() as issuer:
        issuer.keys += [SigningKey("RS256"), SigningKey("ES512")]
        yield issuer


@pytest.fixture(scope="module")
def desk(launch_for_module, provider):
    return launch_for_module.agent(env=OFFLINE | provider.env | {"AGENT_API_KEY": KEY})


def test_the_token_names_the_user_with_each_kind_of_key(desk, provider):
    for key in provider.keys:
        shown = info(desk, bearer(provider.token("alice", key)))
        assert (shown["auth"], shown["user"]) == ("jwt", "alice")


def test_one_of_several_audiences_is_enough(desk, provider):
    assert status(desk, bearer(provider.token("alice", aud=["billing", AUDIENCE]))) == 200


def test_cognito_names_the_client_in_place_of_an_audience(desk, provider):
    for client, answer in [(AUDIENCE, 200), ("billing", 401)]:
        assert status(desk, bearer(provider.token("alice", aud=None, token_use="access", client_id=client))) == answer


def test_googles_two_names_are_one_issuer_and_the_log_says_why_another_is_refused(launch, provider):
    desk = launch.agent(env=OFFLINE | provider.env | {"AUTH_ISSUER": "https://accounts.google.com"})
    for name, answer in [("https://accounts.google.com", 200), ("accounts.google.com", 200), ("other.test", 401)]:
        assert status(desk, bearer(provider.token("alice", iss=name))) == answer
    assert "other.test" in desk.log and "is not AUTH_ISSUER" in desk.log


@pytest.mark.parametrize("subject", ["auth0|5f7c8ec7", "alice@example.com"])
def test_subjects_of_common_providers_are_users(desk, provider, subject):
    user = User(desk.url, headers=bearer(provider.token(subject)))
    user.say("hello")
    assert [session["id"] for session in user.get("/api/sessions")["sessions"]] == ["s1"]


@pytest.mark.parametrize(
    "change",
    [
        {"iss": "https://other.example.com/"},
        {"iss": None},
        {"aud": "billing"},
        {"aud": None},
        {"exp": int(time.time()) - 600},
        {"exp": None},
        {"nbf": int(time.time()) + 86400},
        {"sub": None},
        {"sub": ""},
    ],
    ids=["issuer", "no issuer", "audience", "no audience", "expired", "no expiry", "early", "no user", "empty user"],
)
def test_a_wrong_claim_is_refused(desk, provider, change):
    assert status(desk, bearer(provider.token("alice", **change))) == 401


def test_a_token_that_the_issuer_did_not_sign_is_refused(desk, provider):
    stranger = SigningKey()
    stranger.id = provider.keys[0].id
    header = {"kid": stranger.id}
    for token in [
        provider.token("alice", stranger),
        jwt.encode(claims("alice"), None, "none", header),
        jwt.encode(claims("alice"), "a shared secret of thirty-two bytes", "HS256", header),
        "not-a-token",
    ]:
        assert status(desk, bearer(token)) == 401, token


def test_without_a_token_little_is_told(desk):
    assert status(desk, {}) == 401
    assert info(desk, {}) == {"agent": "desk", "auth_required": True}


def test_a_service_with_the_key_names_any_user_unless_it_sends_a_token(desk, provider):
    key = {"X-API-Key": KEY}
    assert User(desk.url, "carol", headers=key).get("/api/sessions")["actor"] == "carol"
    assert User(desk.url, "carol", headers=key | bearer(provider.token("dan"))).get("/api/sessions")["actor"] == "dan"
    assert status(desk, key | bearer(provider.token("dan", exp=1))) == 401


def test_another_claim_can_name_the_user(launch, issuer):
    server = launch.agent(env=OFFLINE | issuer.env | {"AUTH_USER_CLAIM": "email"})
    assert info(server, bearer(issuer.token("42", email="alice@example.com")))["user"] == "alice@example.com"
    assert status(server, bearer(issuer.token("42"))) == 401


def test_keys_rotate_without_a_restart(launch, issuer):
    server = launch.agent(env=OFFLINE | issuer.env)
    old = bearer(issuer.token("alice"))
    assert status(server, old) == 200

    issuer.keys = [SigningKey()]

    wait_until(lambda: status(server, bearer(issuer.token("alice"))) == 200, "the new key to be accepted")
    assert status(server, old) == 401


def test_unknown_keys_do_not_cost_a_fetch_each(launch, issuer):
    server = launch.agent(env=OFFLINE | issuer.env)
    for _ in range(40):
        assert status(server, bearer(issuer.token("alice", SigningKey()))) == 401
    assert issuer.fetches < 20


def test_known_keys_outlast_an_outage_of_the_issuer(launch, issuer):
    server = launch.agent(env=OFFLINE | issuer.env)
    token = bearer(issuer.token("alice"))
    assert status(server, token) == 200

    issuer.stop()

    assert status(server, bearer(issuer.token("alice", SigningKey()))) in (401, 503)
    assert status(server, token) == 200


def test_an_issuer_that_starts_late_is_picked_up(launch, issuer):
    issuer.stop()
    server = launch.agent(env=OFFLINE | issuer.env)
    token = bearer(issuer.token("alice"))
    assert status(server, token) in (401, 503)

    issuer.start()

    wait_until(lambda: status(server, token) == 200, "the keys to be fetched")


def test_agents_and_tools_get_the_user_but_never_the_token(launch, issuer, model, agent, notes):
    server = launch.agent(
        notes.toml('user_argument = "text"'), env=model.env | agent.env() | issuer.env | {"AGENT_API_KEY": KEY}
    ).wait_ready()
    token = issuer.token("alice")
    model.queue(consult("helper", "Hello") + call("read_note"), "Done.")

    User(server.url, "bob", headers=bearer(token)).say("Ask both")

    assert agent.received[0].headers[USER_HEADER] == "alice"
    assert notes.calls[0].json()["params"]["arguments"] == {"text": "alice"}
    assert token not in f"{agent.received[0]} {agent.received[0].headers} {notes.calls[0].headers} {model.requests}"
