"""Anonymous visitors, and the sites that may call from a browser.

A test's visitors have addresses of their own, given as a proxy would give them.
"""

import itertools
import time

import pytest

from harness import User
from harness.user import http_client
from harness.views import statuses
from operations.support.issuer import bearer
from timers.steps import next_year, obeying, use

VISITORS = "[page]\nguest = true\nvisitors = true\n"
SITE = "https://www.hotel.example"
KEY = {"AGENT_API_KEY": "service-key"}
NETWORKS = itertools.count(1)


@pytest.fixture(scope="module")
def desk(launch_for_module, greeter, issuer):
    return launch_for_module.agent(VISITORS, env=greeter.env | issuer.env | KEY | {"ALLOWED_ORIGINS": SITE})


def new_address():
    return f"2001:db8:{next(NETWORKS):x}::1"


def arrive(desk, address, headers=None):
    with http_client(desk.url, {"X-Forwarded-For": address, **(headers or {})}) as browser:
        return browser.post("/api/visitors")


def visitor(desk, address=None):
    address = address or new_address()
    given = arrive(desk, address).json()
    return User(desk.url, given["user"], headers=bearer(given["token"]) | {"X-Forwarded-For": address})


def status(desk, token):
    return User(desk.url, headers=bearer(token)).http.get("/api/sessions").status_code


def nudge(user, path="/invocations"):
    """It counts, and is refused before it costs anything."""
    return user.http.post(path, content=b"" if path == "/api/files" else b"{}")


def assert_limit(answers, a_minute):
    """Takes answers up to the first 429. The allowance refills meanwhile, and that is allowed for."""
    began = time.monotonic()
    for taken, answer in enumerate(answers):
        assert taken <= a_minute * (1 + (time.monotonic() - began) / 60) + 1
        if answer.status_code == 429:
            assert taken >= a_minute and int(answer.headers["Retry-After"]) >= 1
            return
    pytest.fail("no limit was met")


def test_a_visitor_has_their_own_data_and_nothing_else(desk, issuer):
    first, second = visitor(desk), visitor(desk)
    turn = first.say("Hi")["request_id"]
    info = first.get("/api/info")
    assert (info["auth"], info["user"], info["operator"]) == ("visitor", first.name, False)
    second.http.headers["X-GreenNode-AgentBase-User-Id"] = first.name
    assert second.turns() == [] and second.get("/api/actors")["actors"] == [{"actorId": second.name, "sessions": []}]
    assert second.http.get(f"/api/turns/{turn}/events").status_code == 404
    for path in (f"/api/actors/{first.name}/export", "/api/ledger", "/api/approvals", "/api/turns", "/api/usage"):
        assert second.http.get(path).status_code == 403, path
    assert User(desk.url, headers=bearer(issuer.token(first.name))).turns() == []


def test_a_changed_token_is_refused_and_a_good_one_is_renewed(desk):
    address = new_address()
    given = arrive(desk, address).json()
    token = given["token"]
    changed = token[:30] + ("B" if token[30] == "A" else "A") + token[31:]
    assert [status(desk, one) for one in (token, changed, token[:-4], "visitor.")] == [200, 401, 401, 401]
    renewed = arrive(desk, address, bearer(token)).json()
    assert renewed["user"] == given["user"] and renewed["token"] != token and status(desk, renewed["token"]) == 200
    assert arrive(desk, address, bearer(changed)).json()["user"] != given["user"]


@pytest.mark.parametrize(
    "hops", ["198.51.100.{n}, 203.0.113.1, 10.0.0.{n}", "2001:db8:ffff::{n}"], ids=["behind proxies", "one /64"]
)
def test_an_address_gets_ten_identities_a_minute(desk, hops):
    assert_limit((arrive(desk, hops.format(n=n)) for n in range(1, 200)), 10)
    assert arrive(desk, new_address()).status_code == 200


def test_an_address_may_come_with_its_port(desk):
    assert_limit((arrive(desk, f"203.0.113.2:{5000 + n}") for n in range(200)), 10)
    assert arrive(desk, "203.0.113.3:5000").status_code == 200


def test_a_visitor_at_their_limit_can_still_read_and_cancel(desk):
    user = visitor(desk)
    turn = user.say("Hi")["request_id"]
    doors = itertools.cycle(["/invocations", "/api/chat/stream", "/a2a", "/v1/chat/completions", "/mcp"])
    assert_limit((nudge(user, door) for door in doors), 19)
    assert len(user.turns()) == 1 and user.http.post(f"/api/turns/{turn}/cancel").status_code == 202
    assert visitor(desk).say("Hi")["response"] == "Hello."


def test_a_visitor_at_their_limit_can_still_decide(launch, model):
    user = visitor(launch.agent(f"{VISITORS}[reminders]", env=model.env | KEY))
    model.script = obeying
    [card] = use(user, "set_reminder", message="Pills", at=next_year())["approvals"]
    assert_limit(map(nudge, itertools.repeat(user)), 19)
    assert statuses(user.decide(card)) == ["done"]


def test_an_address_has_sixty_requests_a_minute(desk):
    address = new_address()
    users = [visitor(desk, address) for _ in range(8)]
    assert_limit(map(nudge, itertools.cycle(users)), 60)


def test_all_visitors_share_a_limit_that_spares_other_users(launch, greeter, issuer):
    desk = launch.agent(VISITORS, env=greeter.env | issuer.env)

    def crowd(path):
        return (nudge(user, path) for user in map(visitor, itertools.repeat(desk)) for _ in range(20))

    assert_limit(crowd("/api/files?name=a.txt"), 30)
    assert_limit(crowd("/invocations"), 600)
    assert User(desk.url, headers=bearer(issuer.token("alice"))).say("Hi")["response"] == "Hello."


def test_a_token_holds_wherever_the_key_and_the_agent_are_the_same(launch, desk, greeter, postgres_url):
    env = greeter.env | KEY | {"DATABASE_URL": postgres_url, "SECRETS_KEY": "k" * 32}
    first, second = launch.agent(VISITORS, env=env), launch.agent(VISITORS, env=env)
    other_agent = launch.agent(VISITORS, name="spa", env=env)
    token = arrive(first, new_address()).json()["token"]
    assert [status(server, token) for server in (second, other_agent, desk)] == [200, 401, 401]


def test_on_sqlite_a_token_outlasts_a_restart(desk):
    token = arrive(desk, new_address()).json()["token"]
    assert status(desk.restart(), token) == 200


def test_only_listed_sites_may_call_or_frame(desk):
    http = visitor(desk).http
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for origin in (SITE, "https://other.example", f"{SITE}.other.example", "http://www.hotel.example", "null"):
        sent = {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
        answers = [
            http.options("/invocations", headers=asking | sent),
            http.post("/invocations", json={"message": "Hi"}, headers=sent),
            http.get("/api/sessions", headers={"Origin": origin}),
            http.post("/api/visitors", headers=sent),
        ]
        seen = {(answer.is_success, answer.headers.get("Access-Control-Allow-Origin")) for answer in answers}
        assert seen == {(True, SITE) if origin == SITE else (False, None)}, origin
        assert not [answer for answer in answers if "Access-Control-Allow-Credentials" in answer.headers]
    assert http.get("/").headers["Content-Security-Policy"].endswith(f"frame-ancestors {SITE}")
    assert http.get("/staff").headers["Content-Security-Policy"].endswith("frame-ancestors 'none'")


def test_by_default_there_are_no_visitors_and_no_other_sites(launch, greeter):
    desk = launch.agent(env=greeter.env | KEY)
    assert arrive(desk, new_address()).status_code == 404
    http = desk.user().http
    assert http.get("/").headers["Content-Security-Policy"].endswith("frame-ancestors 'none'")
    assert "Access-Control-Allow-Origin" not in http.get("/api/sessions", headers={"Origin": SITE}).headers
    assert http.post("/invocations", headers={"Origin": SITE, "Sec-Fetch-Site": "cross-site"}).status_code == 403
