"""Branding, what stops the start, and what `check` says."""

import pytest

from harness import LoopbackServer
from harness.launcher import PLAIN_AGENT

from .signing import visit

VISITORS = "[page]\nguest = true\nvisitors = true\n"
LOGO = '<svg xmlns="http://www.w3.org/2000/svg"/>'


class Nothing(LoopbackServer):
    def handle(self, request):
        request.send_json({})


@pytest.fixture
def nothing():
    with Nothing() as server:
        yield server


def test_anyone_gets_the_branding(launch):
    desk = launch.prepare("serve", "agent.toml", env={"LLM_MODEL": "offline", "AGENT_API_KEY": "service-key"})
    page = '[page]\ntitle = "Hotel Lotus"\nlogo = "lotus.svg"\ncolor = "#0a7"\n'
    (desk.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + page)
    (desk.folder / "lotus.svg").write_text(LOGO)
    shown = visit(desk.start(), "/api/info").json()["page"]
    assert shown == {"title": "Hotel Lotus", "color": "#00aa77", "logo": True, "guest": False, "visitors": False}
    logo = visit(desk, "/logo")
    assert (logo.text, logo.headers["Content-Type"]) == (LOGO, "image/svg+xml")
    assert "sandbox" in logo.headers["Content-Security-Policy"]


def test_a_bad_setting_stops_the_start_and_is_named(run, nothing, platform, postgres_url):
    oidc = {"OIDC_ISSUER": nothing.url, "OIDC_CLIENT_ID": "desk"}
    bots = {"TELEGRAM_API_URL": nothing.url, "ZALO_API_URL": nothing.url, "BOT": "1:abc"}
    telegram, zalo = '[telegram]\ntoken_env = "BOT"\n', '[zalo]\ntoken_env = "BOT"\n'
    for cause, toml, env in [
        ("1 to 80 characters", '[page]\ntitle = " "', {}),
        ("like #0a7d6c", '[page]\ncolor = "teal"', {}),
        ("SVG, PNG, JPEG or WebP", '[page]\nlogo = "agent.toml"', {}),
        ("cannot read", '[page]\nlogo = "missing.png"', {}),
        ("larger than 1 MiB", '[page]\nlogo = "large.svg"', {}),
        ("`guests`", "[page]\nguests = true", {}),
        ("needs `guest = true`", "[page]\nvisitors = true", {}),
        ("every guest would be an operator", "[page]\nguest = true", {"ALLOW_ANONYMOUS": "1"}),
        ("`visitors` needs DATABASE_URL", VISITORS, platform.settings()),
        ("needs SECRETS_KEY", VISITORS, {"DATABASE_URL": postgres_url}),
        ("both OIDC_ISSUER and OIDC_CLIENT_ID", "", {"OIDC_ISSUER": nothing.url}),
        ("both OIDC_ISSUER and OIDC_CLIENT_ID", "", {"OIDC_CLIENT_SECRET": "secret"}),
        ("https", "", oidc | {"OIDC_ISSUER": "http://login.invalid"}),
        ("OIDC_ISSUER needs DATABASE_URL", "", oidc | platform.settings()),
        ("OIDC_ISSUER needs A2A_PUBLIC_URL", "", oidc | {"HOST": "0.0.0.0"}),
        ("no path or *", "", {"ALLOWED_ORIGINS": "*"}),
        ("no path or *", "", {"ALLOWED_ORIGINS": "https://*.hotel.example"}),
        ("no path or *", "", {"ALLOWED_ORIGINS": "https://hotel.example, https://hotel.example/chat"}),
        ("BOT must be set", telegram, bots | {"BOT": ""}),
        ("the bot's token alone", telegram, bots | {"BOT": "bot 1:abc"}),
        ("needs DATABASE_URL", telegram, bots | platform.settings()),
        ("needs A2A_PUBLIC_URL", telegram + "polling = false", bots),
        ("needs A2A_PUBLIC_URL", zalo, bots),
        ("not offered", zalo + "polling = true", bots),
        ("needs `typed_yes`", "typed_yes = false\n" + zalo, bots),
    ]:
        code, said = run("serve", toml, env, {"large.svg": " " * (2**20 + 1)})
        assert code != 0 and cause in said, (toml, said)


def test_check_tries_the_provider(run, provider, nothing):
    code, said = run("check", env=provider.env)
    assert code == 0 and "ok    sign-in: 1 signing keys found" in said
    provider.state(down=True)
    for cause, address in [("check OIDC_ISSUER", provider.issuer), ("not an OpenID provider", nothing.url)]:
        code, said = run("check", env=provider.env | {"OIDC_ISSUER": address})
        assert code == 1 and "FAIL  sign-in" in said and cause in said


def test_check_fails_on_a_wrong_client_secret(run, provider):
    code, said = run("check", env=provider.env | {"OIDC_CLIENT_SECRET": "wrong"})
    assert code == 1 and "OIDC_CLIENT_SECRET" in said, said


def test_check_fails_where_visitors_would_stop_the_start(run, postgres_url):
    code, said = run("check", VISITORS, {"DATABASE_URL": postgres_url})
    assert code == 1 and "SECRETS_KEY" in said, said
