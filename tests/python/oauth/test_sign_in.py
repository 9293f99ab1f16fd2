"""Each user signs in to a tool server, and the agent then acts there as that user."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.views import statuses
from oauth.world import SECRET, card_of, link_of, visit

MAY_WRITE = '{ user = true, scopes = ["notes:read", "notes:write", "offline_access"] }'
REGISTERED = '{ user = true, client_id = "portal", client_secret_env = "DESK_SECRET" }'
SECRETS_KEY = "0123456789abcdef" * 4


def signed_in(world, desk, name="alice"):
    user = desk.user(name)
    card = card_of(user.say("whoami"))
    world.sign_in(card, f"{name}-at-notes")
    assert f"You are {name}-at-notes." in user.decide(card)["response"]
    return user


def is_known(user):
    return f"You are {user.name}-at-notes." in user.say("whoami")["response"]


def gets_a_link(user):
    reply = user.say("whoami")
    return link_of(card_of(reply)) in reply["response"]


@pytest.mark.parametrize("oauth", ['"user"', REGISTERED], ids=["dynamic", "registered"])
def test_two_users_act_as_themselves_and_a_third_gets_a_link(world, open_desk, model, oauth):
    desk = open_desk(world.notes(oauth))
    alice, bob = signed_in(world, desk, "alice"), signed_in(world, desk, "bob")
    assert is_known(alice) and is_known(bob)

    asked = len(model.requests)
    assert gets_a_link(desk.user("carol"))
    assert list(model.requests[asked].tools) == ["notes__sign_in"]
    assert [who for _, who in world.calls] == ["alice-at-notes", "bob-at-notes"] * 2


def test_a_server_that_lists_its_tools_to_anyone_asks_at_the_first_call(world, open_desk, model):
    world.state(lists_openly=True)
    signed_in(world, open_desk(world.notes()))
    assert "notes__sign_in" not in model.requests[0].tools
    assert world.calls[0] == ("whoami", "alice-at-notes")


def test_after_signing_in_the_user_may_just_ask_again(world, open_desk):
    alice = open_desk(world.notes()).user()
    world.sign_in(card_of(alice.say("whoami")), "alice-at-notes")
    reply = alice.say("whoami")
    assert "You are alice-at-notes." in reply["response"]
    assert reply["approvals"] == []


def test_a_yes_before_signing_in_gives_the_link_again(world, open_desk):
    alice = open_desk(world.notes()).user()
    first = card_of(alice.say("whoami"))
    second = card_of(alice.decide(first))
    world.sign_in(first, "alice-at-notes")
    assert "You are alice-at-notes." in alice.decide(second)["response"]


def test_an_approved_write_that_needs_a_sign_in_runs_once(world, open_desk):
    alice = signed_in(world, open_desk(world.notes(MAY_WRITE)))
    write = card_of(alice.say("save"))
    world.do("revoke")
    sign_in = card_of(alice.decide(write))
    world.sign_in(sign_in, "alice-at-notes")
    assert ("save", "alice-at-notes") not in world.calls

    assert statuses(alice.decide(sign_in)) == ["done"]
    for card in (write, sign_in):
        alice.http.post("/invocations", json={"decisions": [{"id": card["id"], "approve": True}]})
    assert world.calls.count(("save", "alice-at-notes")) == 1


def test_a_tool_that_needs_more_rights_gives_a_link_that_asks_for_them(world, open_desk):
    alice = signed_in(world, open_desk(world.notes()))
    card = card_of(alice.decide(card_of(alice.say("save"))))
    assert {"notes:read", "notes:write"} <= set(httpx.URL(link_of(card)).params["scope"].split())
    world.sign_in(card, "alice-at-notes")
    assert statuses(alice.decide(card)) == ["done"]
    assert world.calls.count(("save", "alice-at-notes")) == 1


def test_rights_that_were_granted_already_are_not_asked_for_again(world, open_desk):
    world.state(never_saves=True)
    alice = signed_in(world, open_desk(world.notes(MAY_WRITE)))
    reply = alice.decide(card_of(alice.say("save")))
    assert statuses(reply) == ["failed"]
    assert reply["approvals"] == []


def test_a_sign_in_and_an_open_link_survive_a_restart(world, open_desk):
    desk = open_desk(world.notes())
    alice, bob = signed_in(world, desk), desk.user("bob")
    card = card_of(bob.say("whoami"))
    desk.restart().wait_ready()
    assert is_known(alice)
    world.sign_in(card, "bob-at-notes")
    assert "You are bob-at-notes." in bob.decide(card)["response"]


def test_under_another_key_the_user_signs_in_again(world, open_desk):
    desk = open_desk(world.notes(), SECRETS_KEY=SECRETS_KEY)
    alice = signed_in(world, desk)
    desk.restart({"SECRETS_KEY": SECRETS_KEY[::-1]}).wait_ready()
    assert gets_a_link(alice)
    assert "SECRETS_KEY" in desk.log


@pytest.mark.parametrize("oauth", ['"user"', REGISTERED], ids=["dynamic", "registered"])
def test_a_refused_token_is_refreshed_until_the_grant_is_revoked(world, open_desk, oauth):
    desk = open_desk(world.notes(oauth))
    alice = signed_in(world, desk)
    for _ in range(2):
        world.do("drop-tokens")
        assert is_known(alice)
    world.do("revoke")
    signed_in(world, desk)
    assert world.exchanges == ["authorization_code", *["refresh_token"] * 2, "invalid_grant", "authorization_code"]


def test_scopes_in_the_agent_file_do_not_cost_the_refresh_token(world, open_desk):
    alice = signed_in(world, open_desk(world.notes('{ user = true, scopes = ["notes:read"] }')))
    world.do("drop-tokens")
    assert is_known(alice)


def test_two_replicas_refresh_an_expiring_token_once(world, open_desk, postgres_url):
    """The authorization server revokes the whole grant if a refresh token is used twice."""
    shared = {"DATABASE_URL": postgres_url, "SECRETS_KEY": SECRETS_KEY}
    first = open_desk(world.notes(), **shared)
    second = open_desk(world.notes(), A2A_PUBLIC_URL=first.url, **shared)
    callback = world.authorize(link_of(card_of(first.user().say("whoami"))), "alice-at-notes")
    world.state(lifetime=2)
    assert visit(callback.replace(first.url, second.url)).status_code == 200
    world.state(lifetime=600, delay=0.3)
    time.sleep(1.1)

    tabs = [desk.user("alice", f"tab-{number}") for number, desk in enumerate([first, second] * 3)]
    with ThreadPoolExecutor(len(tabs)) as pool:
        assert all(pool.map(is_known, tabs))
        assert world.exchanges == ["authorization_code", "refresh_token"]
        assert world.state()["refusals"] == 0
        world.do("drop-tokens")
        assert all(pool.map(is_known, tabs))
    assert world.exchanges == ["authorization_code", "refresh_token", "refresh_token"]

    first.user().http.delete("/api/actors/alice").raise_for_status()
    assert gets_a_link(second.user())


def test_a_callback_works_once(world, open_desk):
    alice = open_desk(world.notes()).user()
    callback = world.authorize(link_of(card_of(alice.say("whoami"))), "alice-at-notes")
    assert [visit(callback).status_code for _ in range(2)] == [200, 400]
    assert world.exchanges == ["authorization_code"]
    assert is_known(alice)


def test_a_user_who_declines_can_start_over(world, open_desk):
    desk = open_desk(world.notes())
    page = visit(world.authorize(link_of(card_of(desk.user().say("whoami"))), None))
    assert page.status_code == 400 and "declined" in page.text
    assert world.exchanges == []
    signed_in(world, desk)


def test_a_forged_callback_signs_nobody_in(world, open_desk):
    desk = open_desk(world.notes(REGISTERED))

    def callback_of(name):
        return httpx.URL(world.authorize(link_of(card_of(desk.user(name).say("whoami"))), f"{name}-at-notes"))

    bobs_code = callback_of("bob").params["code"]
    for name, value in [("state", "made-up"), ("code", "made-up"), ("code", bobs_code), ("iss", world.url)]:
        assert visit(str(callback_of("alice").copy_set_param(name, value))).is_error, (name, value)
    assert visit(f"{desk.url}/oauth/callback").status_code == 400
    assert world.tokens == []
    assert gets_a_link(desk.user())


def test_no_token_is_shown_or_stored_in_the_clear(world, open_desk, model):
    desk = open_desk(world.notes(REGISTERED), LOG_LEVEL="debug")
    alice = desk.user()
    link = link_of(card_of(alice.say("whoami")))
    callback = world.authorize(link, "alice-at-notes")
    page = visit(callback)
    assert "You sent [secret]." in alice.say("echo")["response"]
    world.do("drop-tokens")
    assert "I dislike [secret]." in alice.say("complain")["response"]

    prompts = json.dumps([request.body for request in model.requests])
    assert httpx.URL(link).params["state"] not in prompts + desk.log
    files = {path.name: path.read_text("latin-1") for path in desk.folder.rglob("*") if path.is_file()}
    assert any("You sent [secret]." in text for name, text in files.items() if ".db" in name)
    places = {"model": prompts, "page": page.text, "export": json.dumps(alice.get("/api/actors/alice/export")), **files}
    secrets = [*world.tokens, SECRET, httpx.URL(callback).params["code"]]
    assert len(secrets) == 6
    assert [place for place, text in places.items() if any(secret in text for secret in secrets)] == []
    [key] = desk.folder.rglob("*.key")
    assert key.stat().st_mode & 0o077 == 0


def test_erasing_a_user_forgets_their_tokens_and_their_open_link(world, open_desk):
    desk = open_desk(world.notes())
    alice, bob, carol = signed_in(world, desk, "alice"), signed_in(world, desk, "bob"), desk.user("carol")
    callback = world.authorize(link_of(card_of(carol.say("whoami"))), "carol-at-notes")
    for user in (alice, carol):
        user.http.delete(f"/api/actors/{user.name}").raise_for_status()
    assert gets_a_link(alice)
    assert visit(callback).status_code == 400
    assert is_known(bob)
