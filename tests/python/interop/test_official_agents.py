"""Our client calls agents that are built on the official A2A SDKs."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from harness import USER_HEADER, wait_until
from interop.support.desk import remote
from interop.support.events import APPROVAL_EXTENSION
from interop.support.puppeteer import finish, step

AGENTS = {"python1": "", "python1-http+json": "-rest", "python03": "", "js": ""}


@pytest.fixture(params=AGENTS)
def desk_for(request, peers, puppeteer, open_desk):
    def connect(variant, *settings, **env):
        url = peers.agent_url(request.param.split("-")[0], variant + AGENTS[request.param])
        return open_desk(remote(url, *settings), **env)

    return connect


@pytest.mark.parametrize("variant", ["plain", "unstreamed"])
def test_messages_tasks_data_and_files_reach_the_model(desk_for, puppeteer, variant):
    link = {"url": f"{puppeteer.url}/menu.pdf", "filename": "menu.pdf", "mediaType": "application/pdf"}
    inline = {"raw": "c2VjcmV0IGJ5dGVz", "filename": "map.png", "mediaType": "image/png"}
    puppeteer.plays = [
        [step("message", "Chào bạn")],
        [step("working"), *finish("From a task.")],
        [step("artifact", {"data": {"seats": 42}}), step("completed")],
        [step("artifact", link, inline), step("completed")],
    ]
    desk = desk_for(variant)

    assert desk.delegate("Greet me.") == "Chào bạn"
    assert desk.delegate() == "From a task."
    assert json.loads(desk.delegate(), parse_float=str) == {"seats": 42}
    files = desk.delegate()
    assert f"[menu.pdf]({link['url']})" in files
    assert "map.png" in files and inline["raw"] not in files
    assert puppeteer.heard[0].text == "Greet me."
    assert puppeteer.heard[0].headers[USER_HEADER.lower()] == "alice"
    assert len({heard.context_id for heard in puppeteer.heard}) == 1


def test_a_stream_is_shown_while_the_task_works(desk_for, puppeteer, gate):
    rest = [step("artifact", " two", append=True), step("completed")]
    puppeteer.plays = [[step("working"), step("artifact", "one"), gate, *rest]]
    desk = desk_for("plain", A2A_STREAMING="1")
    desk.plan()

    shown = ""
    with desk.user.streaming(message="Count") as events:
        for event in events:
            if event["type"] == "delegate_text":
                shown = (shown if event["append"] else "") + event["text"]
                gate.set()

    assert shown == "one two"
    assert event["response"] == "one two"


def test_a_question_is_answered_with_both_ids_and_then_the_task_is_forgotten(desk_for, puppeteer):
    puppeteer.plays = [
        [step("input-required", "Which city?")],
        [step("input-required", "Which day?")],
        finish("Planned."),
        finish("Something new."),
    ]
    desk = desk_for("plain")

    assert desk.delegate("Plan a trip.").startswith("INPUT_REQUIRED: Which city?")
    assert desk.delegate("Huế").startswith("INPUT_REQUIRED: Which day?")
    assert desk.delegate("Monday") == "Planned."
    assert desk.delegate() == "Something new."

    *same_task, new_task = puppeteer.heard
    assert len({(heard.task_id, heard.context_id) for heard in same_task}) == 1
    assert new_task.task_id != same_task[0].task_id


def test_a_change_is_sent_only_after_the_users_yes(desk_for, puppeteer):
    puppeteer.plays = [finish("Booked bk-1.")]
    desk = desk_for("plain")

    assert desk.delegate("Book a table.", changes_something=True).startswith("AWAITING_APPROVAL:")
    assert not puppeteer.heard
    receipt = desk.approve()

    assert (receipt["status"], receipt["result"]) == ("answered", "Booked bk-1.")
    [heard] = puppeteer.heard
    assert heard.text.startswith("Book a table.")


def test_an_agent_with_the_extension_gets_the_users_decision(desk_for, puppeteer):
    proposed = {"id": "p1", "target": "tables", "action": {"tool": "book", "arguments": {"guests": 2}}}
    expires_at = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    receipt = {**proposed, "status": "done", "result": "bk-1"}
    puppeteer.plays = [
        [step("input-required", "Book it?", {"data": {"approvals": [{**proposed, "expires_at": expires_at}]}})],
        [step("artifact", "Booked."), step("completed", {"data": {"receipts": [receipt]}})],
    ]
    desk = desk_for("gated")

    assert "AWAITING_APPROVAL:" in desk.delegate("Book a table.")
    assert desk.reply["approvals"][0]["action"] == proposed["action"]
    relayed = desk.approve()

    asked, decided = puppeteer.heard
    assert APPROVAL_EXTENSION in (asked.headers.get("a2a-extensions"), asked.headers.get("x-a2a-extensions"))
    assert (decided.task_id, decided.data) == (asked.task_id, {"decisions": [{"id": "p1", "approve": True}]})
    assert (relayed["status"], relayed["result"]) == ("done", "bk-1")


def test_the_users_cancel_reaches_the_remote_task(desk_for, puppeteer, gate):
    puppeteer.plays = [[step("working"), step("artifact", "so far"), gate]]
    desk = desk_for("plain", A2A_STREAMING="1")
    desk.plan()

    with desk.user.streaming(message="Start") as events:
        next(event for event in events if event["type"] == "delegate_text")

    assert wait_until(lambda: puppeteer.cancelled, "the remote cancel") == [puppeteer.heard[0].task_id]


def test_a_task_that_outlasts_the_timeout_is_cancelled(desk_for, puppeteer, gate):
    puppeteer.plays = [[step("working"), gate]]
    desk = desk_for("plain", A2A_TIMEOUT_SECONDS="2")

    assert desk.delegate().startswith("TOOL_ERROR:")

    [heard] = puppeteer.heard
    assert wait_until(lambda: puppeteer.cancelled, "the remote cancel") == [heard.task_id]


@pytest.mark.parametrize("variant", ["plain", "unstreamed"])
def test_failures_become_tool_errors_and_are_not_resent(desk_for, puppeteer, variant):
    puppeteer.plays = [[step("failed", "Out of tables.")], [step("rejected", "Not my job.")], [step("crash")]]
    desk = desk_for(variant, A2A_STREAMING="1")

    def delegate_as(name):
        # A task that failed may have acted, so the same user's next request would need a yes.
        desk.user = desk.process.user(name)
        return desk.delegate()

    failed, rejected, crashed = map(delegate_as, ["an", "binh", "chi"])

    assert failed.startswith("TOOL_ERROR:") and "Out of tables." in failed
    assert rejected.startswith("TOOL_ERROR:") and "Not my job." in rejected
    assert crashed.startswith("TOOL_ERROR:")
    assert desk.reply["delegations"][0]["ok"] is False
    assert len(puppeteer.heard) == 3
