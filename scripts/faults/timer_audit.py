"""Compares the turns that timers started, and the receiver's count, with the diary."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from .diary import MAX_DELAY, Action, Diary, Reminder
from .ledger import Json

# From the decision to send until the call arrives.
IN_TRANSIT = timedelta(minutes=1)
KINDS = (
    "double_occurrences",
    "lost_or_silently_skipped_occurrences",
    "occurrences_at_a_wrong_time",
    "missed_without_cause",
    "duplicate_sends",
    "sends_without_a_yes",
    "early_sends",
    "late_sends",
    "lost_actions",
    "false_or_missing_receipts",
)

Faults = Iterator[tuple[str, str]]


def violations(diary: Diary) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for reminder in diary.reminders:
        for kind, case in _reminder_faults(reminder, _occurrences(diary, reminder)):
            found[kind].append(f"{reminder.session} {reminder.cron or 'once'}: {case}")
    for action in diary.actions.values():
        for kind, case in _action_faults(action, _receipt(diary, action)):
            found[kind].append(f"{action.session}, due {action.at}, answered {action.answer}: {case}")
    return found | {"gone_before_its_time": diary.early, "stuck_timers": diary.stuck, "unexpected": diary.unexpected}


def figures(diary: Diary) -> Json:
    told = [ending["reminder"] for reminder in diary.reminders for ending in _occurrences(diary, reminder)]
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for action in diary.actions.values():
        outcomes[action.answer][_receipt(diary, action).get("status", "none")] += 1
    return {
        "reminders": Counter("cron" if reminder.cron else "once" for reminder in diary.reminders),
        "occurrences": {
            "ran": sum(not one["missed"] for one in told),
            "told_as_missed": sum(one["missed"] + one["missed_before"] for one in told),
        },
        "actions_by_answer": outcomes,
        "sends": sum(len(action.sends) for action in diary.actions.values()),
    }


def _occurrences(diary: Diary, reminder: Reminder) -> list[Json]:
    return [ending for ending in diary.endings(reminder) if (ending.get("reminder") or {}).get("id") == reminder.id]


def _receipt(diary: Diary, action: Action) -> Json:
    receipts = (receipt for ending in diary.endings(action) for receipt in ending.get("receipts", []))
    return {receipt["id"]: receipt for receipt in receipts}.get(action.id, {})


def _reminder_faults(reminder: Reminder, endings: list[Json]) -> Faults:
    """Each time that has come must be in exactly one turn: as its own, or among those missed before it."""
    end, highest = reminder.pauses[-1]
    # The clock has ticked on since the last pause began.
    times = list(itertools.takewhile(lambda due: due <= highest + IN_TRANSIT, reminder.times()))
    places = {due: place for place, due in enumerate(times)}
    told: Counter[datetime] = Counter()
    ran = set()
    for ending in endings:
        occurrence = ending["reminder"]
        due, before = datetime.fromisoformat(occurrence["due_at"]), occurrence["missed_before"]
        if places.get(due, -1) < before:
            yield "occurrences_at_a_wrong_time", str(occurrence)
            continue
        told.update(times[places[due] - before : places[due] + 1])
        if not occurrence["missed"]:
            ran.add(due)
        if (occurrence["missed"] or before) and "missed" not in ending["response"].lower():
            yield "lost_or_silently_skipped_occurrences", f"{occurrence} was told as {ending['response']!r}"
    for due, following in itertools.zip_longest(times, times[1:]):
        if told[due] > 1:
            yield "double_occurrences", str(due)
        elif not told[due] and due <= end:
            yield "lost_or_silently_skipped_occurrences", str(due)
        elif due not in ran and reminder.was_in_time(due, following):
            yield "missed_without_cause", str(due)


def _action_faults(action: Action, receipt: Json) -> Faults:
    status = receipt.get("status")
    if len(action.sends) > 1:
        yield "duplicate_sends", f"{len(action.sends)} sends"
    for now, highest in action.sends:
        if action.answer != "yes":
            yield "sends_without_a_yes", f"sent at {now}"
        if highest < action.at:
            yield "early_sends", f"sent at {now}"
        if now > action.at + MAX_DELAY + IN_TRANSIT:
            yield "late_sends", f"sent at {now}"
    # A crash just before the send cannot be told from one just after it.
    if status not in (("done", "unknown") if action.sends else ("unknown", "expired", "declined", "failed")):
        yield "false_or_missing_receipts", f"{len(action.sends)} sends and {receipt}"
    is_excused = status == "unknown" or (status == "expired" and not action.was_in_time(action.at))
    if action.answer == "yes" and not action.sends and not is_excused:
        yield "lost_actions", str(receipt)
