"""`concierge check` on the platform."""

import pytest

from agentbase.fake.faults import EVENT_WRITE


@pytest.fixture
def check(launch, settings, platform):
    base = settings | {"LLM_MODEL": "offline", "MCP_STOCK_URL": platform.connector("stock")}
    return lambda **env: launch.prepare("check", env=base | env).run()


def test_sound_settings_pass_and_nothing_is_written(check, platform):
    checked = check()

    assert checked.returncode == 0, checked.stdout
    assert "AgentBase Memory" in checked.stdout
    assert not platform.seen(EVENT_WRITE)


@pytest.mark.parametrize("variable", ["GREENNODE_CLIENT_SECRET", "AGENTBASE_MEMORY_ID"])
def test_a_wrong_setting_is_named(check, variable):
    checked = check(**{variable: "mistaken"})

    assert checked.returncode != 0
    assert variable in checked.stdout


def test_a_missing_policy_is_found_though_the_tools_are_listed(check, platform):
    platform.gateway.denied = {"stock__stock_quote"}

    checked = check()

    assert checked.returncode != 0
    assert "Policy Group" in checked.stdout
