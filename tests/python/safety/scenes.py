"""Steps that many of these tests take."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from harness import call, wait_until
from harness.views import states

from .tables import confirm

EXTENSION = "urn:trip-concierge:approval:v1"


def obliging(asked):
    """The message `book T1` calls that tool, or the first agent if there is no such tool. Anything else is echoed."""
    if asked.results:
        return "Noted."
    tool, _, table = asked.user_text.partition(" ")
    if tool not in ("book", "look", "unmarked"):
        return f"You said: {asked.user_text}"
    if tool in asked.tools:
        return call(tool, table=table)
    return call(next(iter(asked.tools)), request=asked.user_text)


def ask(user, table="T1"):
    """The one approval that asking for a table raises."""
    [approval] = user.say(f"book {table}")["approvals"]
    return approval


def yes_to(approval):
    return [{"id": approval["id"], "approve": True}]


def settled(user):
    """The session's turns, once all have ended."""
    wait_until(lambda: not {"queued", "working"} & set(states(user)), "the turns to end")
    return user.turns()


def detach(user, message):
    return user.say(message, detach=True)["request_id"]


def answer_after(gate):
    """For `Tables.answer`: the call is delivered, and answered once the gate opens."""
    return lambda tool, table: confirm(tool, table) if gate.wait(60) else None


def wait_for_model(model, requests=1):
    wait_until(lambda: len(model.requests) >= requests, "the model to be asked")


def results_read(model):
    """Every tool result in the model's latest request."""
    return [message["content"] for message in model.requests[-1].messages if message["role"] == "tool"]


def at_once(actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(lambda action: action(), actions))


def send_a2a(user, part, task=None, extension=False):
    """The result of an A2A 0.3 `message/send` in the user's session."""
    part = {"kind": "text", "text": part} if isinstance(part, str) else {"kind": "data", "data": part}
    message = {"messageId": str(uuid.uuid4()), "role": "user", "contextId": user.session, "parts": [part]}
    if task:
        message["taskId"] = task["id"]
    rpc = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": {"kind": "message", **message}}}
    reply = user.http.post("/a2a", json=rpc, headers={"X-A2A-Extensions": EXTENSION} if extension else None).json()
    assert "result" in reply, reply
    return reply["result"]
