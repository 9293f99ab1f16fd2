"""The parts of a reply or a listing that tests compare."""


def states(user):
    return [turn["state"] for turn in user.turns()]


def statuses(reply):
    return [receipt["status"] for receipt in reply["receipts"]]


def search(user, query, **params):
    return [record["memory"] for record in user.get("/api/memory", q=query, **params)["records"]]
