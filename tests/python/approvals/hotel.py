"""Rules on the size of a table, and the people who meet them."""

from harness import User
from operations.support.issuer import bearer

RULES = """
[[rules]]
tool = "book"
when = "int(args.table) <= 2"
then = "allow"

[[rules]]
tool = "book"
when = "int(args.table) > 8"
then = "ask"
approver = "manager"
expires = "48h"

[[rules]]
tool = "book"
when = "int(args.table) > 50"
then = "deny"
"""


def settings(issuer):
    """The key is for the harness, which asks whether the server is ready."""
    return issuer.env | {"AGENT_API_KEY": "a-key-for-the-tests"}


def signed_in(desk, issuer, name, **claims):
    return User(desk.url, name, headers=bearer(issuer.token(name, **claims)))


def escalate(user, table="12"):
    """The card, once its user has said yes."""
    [card] = [card for card in user.say(f"book {table}")["approvals"] if card["waiting_for"] == "user"]
    [waiting] = [each for each in user.decide(card)["approvals"] if each["id"] == card["id"]]
    assert waiting["waiting_for"] == "manager"
    return waiting


def review(staff, card, **verdict):
    return staff.http.post(f"/api/approvals/{card['id']}", json={"approve": True, **verdict})


def entries(operator, **filters):
    return operator.get("/api/ledger", **filters)["entries"]
