"""The README's request on a model of your own. Skipped unless REAL_LLM_BASE_URL is set; see docs/testing.md."""

import json
import os
import re
import sqlite3
from contextlib import closing
from datetime import date

import httpx
import pytest

from operations.support.commands import HEADLINE

SETTINGS = {name.removeprefix("REAL_"): value for name, value in os.environ.items() if name.startswith("REAL_LLM_")}
PATIENCE = {"LLM_TIMEOUT_SECONDS": "200", "A2A_TIMEOUT_SECONDS": "400"}

pytestmark = [
    pytest.mark.skipif("LLM_BASE_URL" not in SETTINGS, reason="set REAL_LLM_BASE_URL and REAL_LLM_MODEL"),
    pytest.mark.timeout(900),
]


def test_the_readme_request_is_answered_whole_and_books_one_table(launch):
    up = launch("up", env=PATIENCE | SETTINGS).wait_ready()
    alice = up.user()
    alice.http.timeout = httpx.Timeout(600)

    answer = alice.say(HEADLINE)
    model_calls = sum(map(int, re.findall(r"model_calls_total\{.*\} (\d+)", alice.http.get("/metrics").text)))
    print(f"{answer['response']}\n\n{model_calls} model calls")
    assert re.search("Da Nang|Đà Nẵng", answer["reply"]), "the itinerary is missing"
    assert re.search(r"XSEA|Seaside|2[.,]8", answer["reply"]), "the stocks are missing"
    [card] = answer["approvals"]
    wanted = card["action"]["arguments"]
    assert (card["action"]["tool"], wanted["time"], wanted["party_size"]) == ("create_booking", "19:00", 2)
    assert date.fromisoformat(wanted["date"]).strftime("%A") == "Saturday"
    assert bookings(up) == []

    done = alice.decide(card)
    print(done["response"])
    assert [receipt["status"] for receipt in done["receipts"]] == ["done"]
    assert [(booking["date"], booking["time"]) for booking in bookings(up)] == [(wanted["date"], "19:00")]


def bookings(process):
    [database] = process.folder.rglob("concierge.db")
    with closing(sqlite3.connect(database)) as connection:
        return [json.loads(row) for (row,) in connection.execute("SELECT booking FROM bookings")]
