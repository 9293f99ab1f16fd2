"""A restaurant of one's own, from a file."""

import pytest

BISTRO = """
name = "Chez Léa"
address = "1 rue Fictive, Lyon"
phone = "04 00 00 00 00"
timezone = "Europe/Paris"
currency = "EUR"

[hours]
open = "12:00"
last_seating = "22:30"
close = "00:30"
seating_minutes = 90
closed_on = ["Monday"]
breaks = [["14:00", "19:00"]]

[tables]
Terrasse = 16
Bar = 2

[menu.plats]
items = [{ name = "Quenelle", price = 18.5 }]
"""


@pytest.fixture
def with_file(tmp_path):
    def write(text):
        (tmp_path / "bistro.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        return {"RESTAURANT_FILE": str(tmp_path / "bistro.toml")}

    return write


def test_its_name_hours_tables_and_menu_are_the_files(launch, with_file):
    guest = launch("up", env=with_file(BISTRO)).wait_ready().user()
    starter = guest.get("/api/info")["skills"][0]["examples"][-1]

    assert starter == "Show me the menu at Chez Léa."
    assert "| Quenelle | 18.5 |" in guest.say(starter)["reply"]
    assert "closed on Mondays" in guest.say("Book a table for 2 on Monday at 20:00")["reply"]
    assert "13:00, 13:30" in guest.say("Book a table for 2 on Friday at 15:00")["reply"]
    [card] = guest.say("Book a table at Chez Léa for 14 on Friday at 22:30")["approvals"]
    assert card["summary"].startswith("Book a table for 14 at Chez Léa on Friday")
    assert "| Terrasse |" in guest.decide(card)["reply"]


@pytest.mark.parametrize("command", [["up"], ["mcp", "restaurant"]])
def test_a_mistake_stops_the_start_with_its_line(launch, with_file, command):
    done = launch.prepare(*command, env=with_file(BISTRO.replace('"22:30"', '"10.30pm"'))).run()

    assert done.returncode == 1
    assert "bistro.toml" in done.stderr and "line 10," in done.stderr
