"""Compares the store, read through the API, with what the guests and the receivers saw."""

import time
from collections import Counter
from collections.abc import Iterator

import httpx

from harness import Concierge

from .ledger import Acknowledged, Conversation, Json, Ledger
from .system import table_in

SETTLE_SECONDS = 30
_SENT = {"done", "answered"}
_NOT_SENT = {"failed", "declined", "expired"}

Stored = dict[Conversation, list[Json]]


def read_settled(replica: Concierge, ledger: Ledger) -> Stored:
    """Every turn must end by itself, and then every session must answer a new message."""
    deadline = time.monotonic() + SETTLE_SECONDS
    stored = {}
    for conversation in ledger.conversations:
        user = replica.user(conversation.user, conversation.session)
        try:
            while unfinished := [turn for turn in _turns(user.http, conversation) if _is_open(turn)]:
                assert time.monotonic() < deadline, f"turn {unfinished[0]['request_id']} never ended"
                time.sleep(0.2)
            last = user.follow(user.say("Are you there?", detach=True)["request_id"])[-1]
            assert last["type"] == "done", f"a new message ended with {last}"
        except (AssertionError, httpx.HTTPError) as error:
            ledger.stuck.append(f"{conversation}: {error}")
        stored[conversation] = _turns(user.http, conversation)
    return stored


def last_receipts(stored: Stored) -> dict[str, Json]:
    frames = (frame for turns in stored.values() for turn in turns for frame in turn["events"])
    return {receipt["id"]: receipt for frame in frames for receipt in frame.get("receipts", [])}


def violations(ledger: Ledger, stored: Stored) -> dict[str, list[str]]:
    return {
        "duplicate_sends": _repeated(ledger.sends),
        "sends_without_a_yes": ledger.sends_without_a_yes,
        "acknowledged_turns_lost": [loss for turn in ledger.acknowledged if (loss := _loss(turn, stored))],
        "retries_that_ran_twice": _ran_twice(ledger, stored),
        "false_or_missing_receipts": list(_receipt_faults(ledger, last_receipts(stored))),
        "stuck_sessions": ledger.stuck,
        "unexpected": ledger.unexpected,
    }


def _turns(http: httpx.Client, conversation: Conversation) -> list[Json]:
    response = http.get(f"/api/sessions/{conversation.session}/turns", params={"limit": 200})
    return response.raise_for_status().json()["turns"]


def _is_open(turn: Json) -> bool:
    return turn["state"] in ("queued", "working")


def _repeated(values: list[str]) -> list[str]:
    return [value for value, count in Counter(values).items() if count > 1]


def _loss(seen: Acknowledged, stored: Stored) -> str | None:
    turn = next((turn for turn in stored[seen.conversation] if turn["request_id"] == seen.request_id), None)
    if turn is None or turn["message"] != seen.body.get("message"):
        return f"{seen} is missing"
    if seen.response is not None and seen.response != turn["events"][-1].get("response"):
        return f"{seen} is stored with another reply"
    # A repeated decision joins the first turn, which may have been attached.
    if seen.body.get("detach") and "message" in seen.body and turn["state"] not in ("completed", "input-required"):
        return f"{seen} was detached and ended {turn['state']}"
    return None


def _ran_twice(ledger: Ledger, stored: Stored) -> list[str]:
    orders = [table for turns in stored.values() for turn in turns if (table := table_in(turn["message"]))]
    return _repeated(orders) + [f"one key gave {ids}" for ids in ledger.keyed_turns.values() if len(ids) > 1]


def _receipt_faults(ledger: Ledger, last: dict[str, Json]) -> Iterator[str]:
    sent = {ledger.approved.get(table): table for table in ledger.sends}
    for receipt in [*ledger.receipts_shown, *last.values()]:
        if receipt["status"] in (_NOT_SENT if receipt["id"] in sent else _SENT):
            yield f"{receipt} contradicts the receiver"
    yield from (f"{table} was sent and has no receipt" for approval, table in sent.items() if approval not in last)
