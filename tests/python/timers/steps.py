"""The model's script, and the steps that these tests share."""

import json
from datetime import UTC, datetime, timedelta

from harness import call, wait_until


def obeying(asked):
    """A message that ends in the line `TOOL {arguments}` calls that tool. Results and other messages are said back."""
    if asked.results:
        return f"Heard: {asked.results[-1]}"
    tool, _, arguments = asked.user_text.splitlines()[-1].partition(" ")
    return call(tool, **json.loads(arguments)) if arguments.startswith("{") else f"Heard: {asked.user_text}"


def order(tool, /, **arguments):
    return f"{tool} {json.dumps(arguments)}"


def use(user, tool, /, **arguments):
    return user.say(order(tool, **arguments), language="en")


def approve(user, tool, /, **arguments):
    """The reply to the yes."""
    [card] = [one for one in use(user, tool, **arguments)["approvals"] if one["waiting_for"] == "user"]
    return user.decide(card)


def after(seconds):
    """A whole second, at least that far away."""
    return (datetime.now(UTC) + timedelta(seconds=seconds + 1)).strftime("%FT%TZ")


def next_year(time="09:00"):
    return f"{datetime.now(UTC).year + 1}-07-01T{time}"


def wait_past(instant, seconds=0):
    wait_until(lambda: datetime.now(UTC) > datetime.fromisoformat(instant) + timedelta(seconds=seconds), instant)


def post_reminder(user, headers=None, **wish):
    return user.http.post("/api/reminders", json={"session": user.session, "message": "Pills", **wish}, headers=headers)


def remind(user, headers=None, **wish):
    response = post_reminder(user, headers, **wish)
    assert response.status_code == 200, response.text
    return response.json()


def upcoming(user):
    listed = user.get("/api/reminders")
    return [one["id"] for one in listed["reminders"] + listed["actions"]]


def unprompted(user, cause):
    """The last frame of each finished turn with this cause."""
    ended = [turn for turn in user.turns() if turn.get("cause") == cause and turn["state"] not in ("queued", "working")]
    return [turn["events"][-1] for turn in ended]


def wait_for_turn(user, cause):
    [frame] = wait_until(lambda: unprompted(user, cause), f"a turn caused by a {cause}")
    return frame
