"""The headline request through `concierge serve`, with every specialist on an official SDK."""

import threading

from harness import USER_HEADER, call, consult
from interop.support.desk import repeat_results
from interop.support.puppeteer import finish, tool, tool_result

HEADLINE = (
    "Plan 2 days in Da Nang next weekend for 2 people, book a table at Quán Ngon 123 on Saturday at 19:00, "
    "and tell me how tourism stocks did this week."
)
ANSWERS = {
    "travel-buddy": "Day 1: Marble Mountains. Day 2: Sơn Trà.",
    "zalo-restaurant-bot": "A table for 2 is free on Saturday at 19:00.",
    "stock": "Tourism rose 1.8% this week.",
}


def test_one_request_three_specialists_one_answer(launch, model, peers, puppeteer):
    # None answers until all three have been asked, so calls made one by one would fail.
    all_asked = threading.Barrier(3, timeout=20)

    def answer_together(name):
        all_asked.wait()
        return ANSWERS[name]

    puppeteer.plays = [lambda heard: finish(answer_together(heard.agent))] * 2 + [finish("Booked: bk-12345678.")]
    puppeteer.tools["stock"] = [tool("top_gainers", limit={"type": "integer"})]
    puppeteer.answer_call = lambda asked: tool_result(answer_together(asked["server"]))
    specialists = {
        "A2A_AGENTS": "TRAVEL_BUDDY,ZALO_RESTAURANT",
        "A2A_AGENT_TRAVEL_BUDDY_URL": peers.agent_url("python1", "travel-buddy"),
        "A2A_AGENT_ZALO_RESTAURANT_URL": peers.agent_url("python03", "zalo-restaurant-bot"),
        "MCP_STOCK_URL": peers.tool_server_url("stock"),
    }
    alice = launch("serve", env=model.env | specialists).wait_ready().user()
    model.script = repeat_results
    model.queue(
        consult("travel-buddy", "Plan 2 days in Da Nang next weekend for 2 people.")
        + consult("zalo-restaurant-bot", "Is a table for 2 free on Saturday at 19:00?")
        + call("top_gainers", limit=5),
        call("zalo-restaurant-bot", request="Book a table for 2 on Saturday at 19:00.", changes_something=True),
        lambda request: "\n".join(message["content"] for message in request.messages[3:6]),
    )

    reply = alice.say(HEADLINE)

    assert reply["reply"].splitlines() == list(ANSWERS.values())
    assert [(entry["agent"], entry["ok"]) for entry in reply["delegations"]] == [
        ("travel-buddy", True),
        ("zalo-restaurant-bot", True),
    ]
    assert {(heard.context_id, heard.headers[USER_HEADER.lower()]) for heard in puppeteer.heard} == {
        ("s1:travel-buddy", "alice"),
        ("s1:zalo-restaurant-bot", "alice"),
    }
    assert [asked["arguments"] for asked in puppeteer.calls] == [{"limit": 5}]
    assert (len(reply["approvals"]), len(puppeteer.heard)) == (1, 2)

    confirmed = alice.say("Yes, book it.")

    assert "bk-12345678" in confirmed["response"]
    assert [receipt["status"] for receipt in confirmed["receipts"]] == ["answered"]
    [booking] = puppeteer.heard[2:]
    assert booking.text.startswith("Book a table for 2 on Saturday at 19:00.")
