"""Actions that wait for a role, with real tokens, stores and restarts."""

from harness import wait_until
from harness.views import statuses
from safety.scenes import at_once

from .hotel import RULES, entries, escalate, review, settings, signed_in


def test_a_manager_decides_after_a_crash_and_the_guest_hears_why(serve, tables, store, issuer):
    desk = serve(store | settings(issuer), server=RULES)
    guest, manager = signed_in(desk, issuer, "guest"), signed_in(desk, issuer, "boss", roles=["manager"])
    card = escalate(guest)
    for message in ("yes", "no", "What time is breakfast?"):
        assert [each["id"] for each in guest.say(message)["approvals"]] == [card["id"]]
    desk.restart().wait_ready()

    [waiting] = manager.get("/api/approvals")["approvals"]
    assert (waiting["user"], waiting["message"], waiting["may_decide"]) == ("guest", "book 12", True)
    assert tables.booked == []
    answers = at_once([lambda: review(manager, card, reason="The terrace is free.", arguments={"table": "10"})] * 3)
    assert 200 in [answer.status_code for answer in answers]
    assert tables.booked == ["10"]

    reply = guest.say("Any news?")
    [receipt] = reply["receipts"]
    assert (receipt["status"], receipt["decided_by"]) == ("done", "boss")
    assert "The terrace is free." in reply["response"]
    assert manager.get("/api/approvals")["approvals"] == []


def test_only_someone_else_with_the_role_decides(serve, tables, issuer):
    desk = serve(settings(issuer) | {"AUTH_ROLES_CLAIM": "realm_access.roles"}, server=RULES)
    boss, deputy = (signed_in(desk, issuer, name, realm_access={"roles": ["manager"]}) for name in ("boss", "deputy"))
    others = [signed_in(desk, issuer, "cook", realm_access={"roles": ["cook"]})]
    others.append(signed_in(desk, issuer, "guest", roles=["manager", "operator"]))
    card = escalate(boss)

    assert [review(each, card).status_code for each in (boss, *others)] == [403, 403, 403]
    assert [each.http.get("/api/approvals").status_code for each in others] == [403, 403]
    assert deputy.http.get("/api/ledger").status_code == 403
    assert boss.decide(card)["receipts"] == []
    assert review(deputy, card, argument={"table": "9"}).status_code == 400
    assert review(deputy, card, arguments={"seats": 9}).status_code == 400
    assert tables.booked == []

    assert review(deputy, card, approve=False, reason="Full.").json()["status"] == "declined"
    assert review(deputy, card).status_code == 409
    assert tables.booked == []


def test_a_withdrawn_action_cannot_be_approved(serve, tables):
    desk = serve(server=RULES)
    card = escalate(desk.user())
    assert statuses(desk.user().say("withdraw")) == ["declined"]
    assert review(desk.user("boss"), card).status_code == 409
    assert tables.booked == []


def test_the_agent_with_the_rule_holds_the_action_for_a_whole_chain(launch, model, serve, tables):
    back = front = serve(server=RULES, name="back")
    for hop in range(2):
        front = launch.agent(f'[agents.next]\nurl = "{front.url}"\n', name=f"hop{hop}", env=model.env).wait_ready()
    guest = front.user()
    assert statuses(guest.say("book 2")) == ["done"]
    card = escalate(guest)
    assert review(front.user("boss"), card).status_code == 409
    front.restart().wait_ready()

    [held] = back.user("boss").get("/api/approvals")["approvals"]
    assert review(back.user("boss"), held, reason="Welcome!").json()["status"] == "done"
    wait_until(lambda: entries(guest)[0]["status"] == "done", "the news to reach the front")
    reply = guest.say("Any news?")
    assert statuses(reply) == ["done"]
    assert "Welcome!" in reply["response"]
    assert tables.booked == ["2", "12"]


def test_a_withdrawal_reaches_the_agent_that_holds_the_action(launch, model, serve, tables):
    back = serve(server=RULES, name="back")
    front = launch.agent(f'[agents.next]\nurl = "{back.url}"\n', env=model.env).wait_ready()
    card = escalate(front.user())
    assert statuses(front.user().decide(card, approve=False)) == ["declined"]
    assert back.user("boss").get("/api/approvals")["approvals"] == []
    assert tables.booked == []
