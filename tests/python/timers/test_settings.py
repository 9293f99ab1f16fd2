"""What stops the start."""

import pytest

from harness.launcher import PLAIN_AGENT

from .receiver import SIGNING, hook
from .steps import next_year, post_reminder, upcoming


@pytest.fixture
def refusal(launch, obedient):
    def start(toml, env, member=""):
        process = launch.prepare("serve", "agent.toml", env=obedient.env | env)
        (process.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + toml)
        (process.folder / "member.toml").write_text(PLAIN_AGENT.format(name="member") + member)
        ended = process.run(timeout=10)
        assert ended.returncode != 0
        return ended.stderr

    return start


def test_agentbase_memory_alone_cannot_keep_time(refusal, platform, receiver):
    for what, toml, env in [
        ("[reminders]", "[reminders]", {}),
        ("[background]", '[background]\nafter = "20s"', {}),
        ("[[webhooks]]", hook(receiver, "/"), SIGNING),
        ("PUSH_ALLOWED_HOSTS", "", {"PUSH_ALLOWED_HOSTS": f"127.0.0.1:{receiver.port}"}),
    ]:
        assert f"{what} needs DATABASE_URL" in refusal(toml, platform.settings() | env)


def test_a_bad_setting_is_named(refusal, receiver):
    for cause, toml, env in [
        ("shorter than `give_up`", '[background]\nafter = "2d"', {}),
        ("such as 20s", '[reminders]\nmax_delay = "soon"', {}),
        ("HOOK_SECRET must be set", hook(receiver, "/"), {}),
        ("24 or more bytes", hook(receiver, "/"), {"HOOK_SECRET": "whsec_c2hvcnQ="}),
        ("approval.waiting", hook(receiver, "/", 'events = ["approval"]'), SIGNING),
        ("must be like example.com", "", {"PUSH_ALLOWED_HOSTS": "*"}),
    ]:
        assert cause in refusal(toml, env)


def test_a_member_of_a_team_cannot_have_reminders(refusal):
    """They would come in a conversation that no user sees."""
    assert "[reminders]" in refusal('[agents.member]\nfile = "member.toml"', {}, member="[reminders]")


def test_an_agent_without_reminders_says_what_it_needs(serve):
    user = serve().user()
    response = post_reminder(user, at=next_year())
    assert (response.status_code, upcoming(user)) == (404, []) and "[reminders]" in response.text
