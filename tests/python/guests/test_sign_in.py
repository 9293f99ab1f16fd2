"""Signing in to the pages, against a real OpenID provider."""

import httpx
import pytest

from harness import User
from safety.scenes import at_once

from .signing import finish, holder, session_of, status, visit

SITE = "https://www.hotel.example"
KEY = "service-key"


@pytest.fixture(scope="module")
def replicas(launch_for_module, shared_provider, greeter, postgres):
    store = {"DATABASE_URL": postgres.new_database(), "AGENT_API_KEY": KEY, "ALLOWED_ORIGINS": SITE}
    return [
        launch_for_module.agent('claims = ["name", "tier"]', env=greeter.env | shared_provider.env | store)
        for _ in range(2)
    ]


@pytest.fixture
def desk(replicas):
    return replicas[0]


def test_the_code_flow_uses_pkce_and_names_the_user(desk, provider):
    assert visit(desk, "/api/info").json() == {"agent": "desk", "auth_required": True, "sign_in": True}
    asked = httpx.URL(visit(desk, "/auth/login").headers["Location"]).params
    assert (asked["code_challenge_method"], asked["redirect_uri"]) == ("S256", f"{desk.url}/auth/callback")
    assert set(asked["scope"].split()) == {"openid", "profile", "email", "roles", "offline_access"}

    back = provider.come_back(desk, "alice", "staff#ledger")
    assert back.headers["Location"] == f"{desk.url}/staff#ledger"
    cookie, *attributes = session_of(back).split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(attributes)
    alice = holder(desk, cookie)
    info = alice.get("/api/info")
    assert [info[key] for key in ("auth", "user", "name", "operator")] == ["session", "alice", "Guest alice", False]
    assert alice.http.get("/api/sessions?actor=bob").status_code == 403
    assert status(desk, cookie.replace("=alice.", "=bob.")) == 401


def test_the_model_is_told_the_chosen_claims_alone(desk, provider, greeter):
    holder(desk, provider.cookie(desk, "carol")).say("Hi")
    asked = greeter.requests[-1]
    assert '"name":"Guest carol"' in asked.notes and '"tier":"gold"' in asked.notes
    assert not [secret for secret in ["mail.example", provider.issuer, *provider.tokens] if secret in str(asked.body)]


def test_a_session_outlasts_a_restart_and_by_default_no_claim_is_told(launch, provider, greeter):
    desk = launch.agent(env=greeter.env | provider.env)
    cookie = provider.cookie(desk, "alice")
    holder(desk.restart(), cookie).say("Hi")
    assert "Guest alice" not in str(greeter.requests[-1].body)
    stored = b"".join(path.read_bytes() for path in desk.folder.rglob("concierge.db*"))
    assert b"alice" in stored
    assert not [secret for secret in [cookie.rsplit(".", 1)[1], *provider.tokens] if secret.encode() in stored]


def test_requests_on_two_replicas_renew_once_and_get_the_new_roles(replicas, provider):
    cookie = provider.due_cookie(replicas[0], "dan")
    provider.state(delay=0.3, roles={"dan": ["operator"]})
    shown = at_once([lambda desk=desk: holder(desk, cookie).get("/api/info") for desk in replicas * 6])
    assert [(info.get("user"), info.get("operator")) for info in shown] == [("dan", True)] * 12
    assert provider.exchanges == ["authorization_code", "refresh_token"]


def test_a_session_that_cannot_be_renewed_ends(desk, provider):
    provider.state(refreshes=False, lifetime=1)
    without_refresh_token = provider.cookie(desk, "alice")
    provider.state(refreshes=True)
    revoked = provider.due_cookie(desk, "alice")
    provider.do("revoke")
    assert [status(desk, cookie) for cookie in (without_refresh_token, revoked, revoked)] == [401] * 3
    assert provider.exchanges.count("invalid_grant") == 1


def test_an_outage_of_the_provider_signs_nobody_out(launch, replicas, provider, greeter):
    desk = replicas[0]
    fresh, due = provider.cookie(desk, "alice"), provider.due_cookie(desk, "alice")
    provider.state(down=True)
    assert [status(desk, fresh), status(desk, due), visit(desk, "/api/info", due).status_code] == [200, 503, 503]
    late = launch.agent(env=greeter.env | provider.env)
    assert visit(late, "/auth/login").status_code == 502 and "check OIDC_ISSUER" in late.log
    provider.state(down=False)
    assert [status(desk, due), status(late, provider.cookie(late, "alice"))] == [200, 200]


def test_a_sign_out_ends_one_session_and_an_erasure_all_on_every_replica(replicas, provider):
    first, second = replicas
    phone, laptop, tablet, other = (provider.cookie(first, name) for name in ("erin", "erin", "erin", "frank"))
    assert status(second, phone) == 200
    left = holder(second, phone).http.post("/auth/logout")
    assert left.json()["url"].startswith(f"{provider.issuer}/session/end?") and "Max-Age=0" in session_of(left)
    assert [status(first, phone), status(first, laptop)] == [401, 200]
    holder(second, laptop).http.delete("/api/actors/erin").raise_for_status()
    assert [status(first, cookie) for cookie in (laptop, tablet, other)] == [401, 401, 200]


def test_the_cookie_counts_only_from_the_agents_own_pages(desk, provider):
    cookie = provider.cookie(desk, "gina")
    for headers in [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": SITE, "Sec-Fetch-Site": "cross-site"},
    ]:
        page = holder(desk, cookie, headers).http
        answers = [
            page.get("/api/sessions"),
            page.post("/invocations", json={"message": "Hi"}),
            page.post("/auth/logout"),
        ]
        assert {answer.status_code for answer in answers} <= {401, 403}, headers
    own = holder(desk, cookie, {"Origin": desk.url, "Sec-Fetch-Site": "same-origin"})
    assert own.get("/api/sessions") == {"actor": "gina", "sessions": [], "next": None}
    assert User(desk.url, "gina", headers={"X-API-Key": KEY}).get("/api/info")["auth"] == "key"


def test_a_callback_works_once_and_only_in_the_browser_that_began(replicas, provider):
    first, second = replicas
    (address, cookie), (_, another) = provider.callback(first, "alice"), provider.callback(first, "bob")
    for strange in (None, another):
        refused = finish(first, address, strange)
        assert (refused.status_code, session_of(refused)) == (400, None)
    assert session_of(finish(first, address, cookie))
    for refused in (finish(first, address, cookie), provider.come_back(second, None)):
        assert (refused.status_code, session_of(refused)) == (403, None)


def test_next_cannot_leave_the_agent(launch, provider, greeter):
    public = "https://hotel.example/desk"
    desk = launch.agent(env=greeter.env | provider.env | {"A2A_PUBLIC_URL": public})
    places = ["//other.example", "https://other.example", "\\other.example", "@other.example", "a\r\nb: c", "x" * 5000]
    answers = [provider.come_back(desk, "alice", place) for place in [*places, "../shop", "%2e%2e/shop"]]
    assert session_of(answers[0]).startswith("__Host-") and "; Secure" in session_of(answers[0])
    assert not [back.headers["Location"] for back in answers if not back.headers["Location"].startswith(f"{public}/")]
