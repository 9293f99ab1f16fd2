"""What stops the start, and what an agent's settings rule out."""

import pytest

from harness.launcher import PLAIN_AGENT

from .receiver import SIGNING, hook
from .steps import next_year, order, post_reminder, upcoming, use


@pytest.fixture
def refusal(launch, obedient):
    def start(toml, env):
        process = launch.prepare("serve", "agent.toml", env=obedient.env | env)
        (process.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + toml)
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


def test_a_member_of_a_team_sets_no_reminder(launch, obedient):
    """It would come in a conversation that no user sees."""
    desk = launch.prepare("serve", "agent.toml", env=obedient.env)
    (desk.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + '[agents.member]\nfile = "member.toml"')
    (desk.folder / "member.toml").write_text(PLAIN_AGENT.format(name="member") + "[reminders]")
    user = desk.start().wait_ready().user()
    reply = use(user, "member", request=order("set_reminder", message="Pills", at=next_year()))
    assert "never reach" in reply["reply"] and (reply["approvals"], reply["receipts"]) == ([], [])
    assert "reminders" not in user.get("/api/actors/alice/export")


def test_an_agent_without_reminders_says_what_it_needs(serve):
    user = serve().user()
    response = post_reminder(user, at=next_year())
    assert (response.status_code, upcoming(user)) == (404, []) and "[reminders]" in response.text
