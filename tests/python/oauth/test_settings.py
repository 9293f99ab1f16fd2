"""What the operator is told about OAuth settings."""

import pytest

from oauth.world import SECRET

SECRET_ENV = 'client_secret_env = "DESK_SECRET"'


def test_check_names_a_server_that_wants_oauth(world, run):
    code, said = run("check", world.notes(oauth=None))
    assert code == 1
    assert "wants OAuth" in said and "[mcp.notes] `oauth`" in said


def test_check_says_where_users_come_back_to(world, run):
    code, said = run("check", world.notes(), A2A_PUBLIC_URL="https://localhost:8443/desk/")
    assert code == 0, said
    assert "https://localhost:8443/desk/oauth/callback" in said


@pytest.mark.parametrize(
    ("oauth", "advice"),
    [
        ('"yes"', 'must be "user"'),
        ('{ client_id = "desk" }', "either `client_secret_env` or `private_key_env`"),
        (f"{{ {SECRET_ENV} }}", "needs `client_id`"),
        (f'{{ client_id = "desk", {SECRET_ENV}, private_key_env = "DESK_KEY" }}', "either"),
        ('{ client_id = "desk", client_secret = "inline" }', "client_secret_env"),
        ('{ client_id = "desk", client_secret_env = "UNSET" }', "UNSET is not set"),
        ('{ client_id = "desk", private_key_env = "DESK_SECRET" }', "PKCS #8"),
        (f"{{ user = true, {SECRET_ENV} }}", "with `user`"),
        ('"user"\nbearer_token_env = "DESK_SECRET"', "choose one"),
        ('"user"\nheaders = { Authorization = "Bearer abc" }', "keep one"),
    ],
)
def test_a_bad_entry_is_refused_at_start(world, run, oauth, advice):
    code, said = run("serve", world.notes(oauth))
    assert code != 0
    assert advice in said and SECRET not in said


def test_users_sign_in_only_to_a_tool_server_with_a_url(world, run):
    for toml, advice in [
        ('[mcp.notes]\ncommand = ["true"]', "are for a `url`"),
        (f'[agents.helper]\nurl = "{world.url}/oauth2"', "only to tool servers"),
    ]:
        code, said = run("serve", f'{toml}\noauth = "user"\n')
        assert code != 0 and advice in said, said


def test_postgresql_needs_a_key_for_the_tokens(world, run, postgres_url):
    code, said = run("serve", world.notes(), DATABASE_URL=postgres_url)
    assert code != 0 and "SECRETS_KEY" in said, said
