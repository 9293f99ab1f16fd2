"""The agent gets tokens of its own, for a tool server or for another agent."""

import time

import pytest

from oauth.world import SECRET

BY_SECRET = '{ client_id = "desk", client_secret_env = "DESK_SECRET" }'
BY_KEY = '{ client_id = "keyed", private_key_env = "DESK_KEY" }'


def helper(world, scheme):
    return f'[agents.helper]\nurl = "{world.url}/{scheme}"\noauth = {BY_SECRET}\n'


@pytest.mark.parametrize(("oauth", "client"), [(BY_SECRET, "desk"), (BY_KEY, "keyed")], ids=["secret", "key"])
def test_one_token_serves_every_user(world, open_desk, oauth, client):
    desk = open_desk(world.notes(oauth))
    for name in ("alice", "bob"):
        assert f"You are {client}." in desk.user(name).say("whoami")["response"]
    assert world.exchanges == ["client_credentials"]


def test_a_token_is_renewed_before_it_expires(world, open_desk):
    world.state(lifetime=3)
    alice = open_desk(world.notes(BY_SECRET)).user()
    time.sleep(1.6)
    assert "You are desk." in alice.say("whoami")["response"]
    assert len(world.exchanges) >= 2
    assert world.state()["refusals"] == 0


def test_a_write_whose_token_is_refused_runs_once_with_a_new_one(world, open_desk):
    oauth = BY_SECRET.replace(" }", ', scopes = ["notes:read", "notes:write"] }')
    alice = open_desk(world.notes(oauth)).user()
    [card] = alice.say("save")["approvals"]
    world.do("drop-tokens")
    assert "Saved for desk." in alice.decide(card)["response"]
    assert world.calls == [("save", "desk")]
    assert world.exchanges == ["client_credentials"] * 2


@pytest.mark.parametrize("scheme", ["oauth2", "openid"])
def test_an_agents_card_names_the_token_endpoint_and_the_scopes(world, open_desk, scheme):
    alice = open_desk(helper(world, scheme)).user()
    assert "You sent Bearer [secret]." in alice.say("helper")["response"]
    world.do("drop-tokens")
    assert "You sent Bearer [secret]." in alice.say("helper")["response"]
    assert world.calls == [("helper",)] * 2
    assert world.exchanges == ["client_credentials"] * 2


@pytest.mark.parametrize("peer", ["notes", "helper"])
def test_check_names_a_wrong_secret_and_does_not_show_it(world, run, peer):
    toml = world.notes(BY_SECRET) if peer == "notes" else helper(world, "oauth2")
    code, said = run("check", toml)
    assert code == 0 and SECRET not in said, said

    code, said = run("check", toml, DESK_SECRET="not-the-secret")
    assert code == 1, said
    assert peer in said and "invalid_client" in said and "`oauth`" in said
    assert "not-the-secret" not in said
