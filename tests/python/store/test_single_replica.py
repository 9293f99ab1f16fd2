"""`SINGLE_REPLICA=1` cannot hold while an update overlaps two copies."""

from harness import wait_until
from operations.support.commands import OFFLINE


def test_the_start_warns_about_updates(launch, platform, tmp_path):
    desk = launch.agent(env=OFFLINE | platform.settings() | {"SINGLE_REPLICA": "1", "TMPDIR": str(tmp_path)})

    def warnings():
        return [line for line in desk.log.splitlines() if "WARN" in line.upper() and "SINGLE_REPLICA" in line]

    [warning] = wait_until(warnings, "the warning", timeout=10)
    assert "update" in warning
