"""Webhooks, read with the official Standard Webhooks library."""

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness import wait_until

from .receiver import SECRET, SIGNING, hook
from .steps import after, remind, use


def verified(delivery):
    return Webhook(SECRET).verify(delivery.body, delivery.headers)


def test_each_event_verifies_and_goes_to_those_who_want_it(serve, tables, receiver):
    hooks = hook(receiver, "/all") + hook(receiver, "/waiting", 'events = ["approval.waiting"]')
    user = serve("[reminders]\n" + tables.toml() + hooks, SIGNING).user()
    asked = use(user, "book", table="T1")
    [card] = asked["approvals"]
    done = user.decide(card)
    remind(user, at=after(0))

    deliveries = receiver.wait("/all", 5)
    events = {(one["type"], one["data"].get("cause")): one["data"] for one in map(verified, deliveries)}
    about = {"agent": "desk", "user": "alice", "session": "s1"}
    action = about | {"id": card["id"], "target": "tables", "action": card["action"], "summary": None}
    assert events["approval.waiting", None] == action | {
        "request_id": asked["request_id"],
        "waiting_for": "user",
        "expires_at": card["expires_at"],
        "send_at": None,
    }
    assert events["action.settled", None] == action | {
        "request_id": done["request_id"],
        "status": "done",
        "result": "book of T1 succeeded",
        "decided_by": "alice",
    }
    assert events["message.sent", "message"]["text"] == asked["response"]
    assert events["message.sent", "decision"]["text"] == done["response"]
    assert "Pills" in events["message.sent", "reminder"]["text"]
    assert len({one.headers["webhook-id"] for one in deliveries}) == 5
    assert [verified(one)["type"] for one in receiver.wait("/waiting")] == ["approval.waiting"]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(deliveries[0].body.replace(b"alice", b"bob"), deliveries[0].headers)


def test_a_failure_or_a_redirect_is_tried_again_under_its_id_across_a_crash(serve, receiver, postgres_url):
    """Both stores at once, since the first retry takes five seconds."""
    desks = {}
    for store, env in {"sqlite": {}, "postgres": {"DATABASE_URL": postgres_url}}.items():
        receiver.statuses |= {f"/{store}/500": [500], f"/{store}/307": [307]}
        desks[store] = serve(hook(receiver, f"/{store}/500") + hook(receiver, f"/{store}/307"), SIGNING | env)
    for desk in desks.values():
        desk.user().say("Hello")
        wait_until(lambda desk=desk: desk.log.count("next try in") == 2, "both failures")
        # The log comes before the write that sets the retry, so another write is waited for.
        desk.user().http.delete("/api/sessions/none").raise_for_status()
        desk.restart()
    for path in receiver.statuses:
        first, second = receiver.wait(path, 2)
        assert first.headers["webhook-id"] == second.headers["webhook-id"]
        assert first.headers["webhook-timestamp"] < second.headers["webhook-timestamp"]
        assert verified(first) == verified(second)
    assert receiver.at("/moved") == []


def test_a_receiver_that_is_gone_gets_nothing_more(serve, receiver):
    receiver.statuses["/gone"] = [410]
    desk = serve(hook(receiver, "/gone") + hook(receiver, "/alive"), SIGNING)
    for count in (1, 2):
        desk.user().say("Hello")
        wait_until(lambda count=count: desk.log.count("410 Gone); it is given up") == count, "it to be given up")
    assert (len(receiver.wait("/alive", 2)), len(receiver.at("/gone"))) == (2, 1)
