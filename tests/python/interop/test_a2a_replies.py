"""Our A2A client reads the replies that agents give in the field, and follows their tasks."""

import pytest

from harness import wait_until
from interop.support.desk import remote
from interop.support.quirky import (
    QuirkyAgent,
    chunk,
    error,
    events,
    hang_up,
    message,
    result,
    status,
    status_update,
    task,
)


@pytest.fixture
def streaming_desk(open_desk, quirky):
    return open_desk(remote(quirky.publish(streaming=True).url), A2A_STREAMING="1")


@pytest.mark.parametrize(
    ("http_status", "streamed"), [(200, False), (400, False), (500, False), (200, True), (400, True)]
)
def test_an_error_is_read_under_any_status_as_json_or_as_an_event(streaming_desk, quirky, http_status, streamed):
    quirky.methods["message/stream"] = error(-32602, "The party is too large.", http_status, streamed)

    read = streaming_desk.delegate()

    assert read.startswith("TOOL_ERROR:") and "The party is too large." in read
    assert quirky.called == ["message/stream"]


STREAMS = {
    "append joins with no separator": (
        [chunk("a", "Đà ", append=False), chunk("a", "Nẵng", append=True)],
        ["Đà", "Nẵng"],
    ),
    "append on an unseen id": ([chunk("a", "Hu", append=True), chunk("a", "ế", append=True)], ["Huế"]),
    "a closing chunk replaces": ([chunk("a", "draft", append=False), chunk("a", "final", append=False)], ["final"]),
    "interleaved artifacts": (
        [chunk("a", "o", append=False), chunk("b", "two", append=False), chunk("a", "ne", append=True)],
        ["one", "two"],
    ),
    "empty parts": ([chunk("a", append=False), chunk("a", "text", append=True), chunk("a", append=True)], ["text"]),
    "progress is not the answer": ([status_update("working", "Busy"), chunk("a", "text", append=False)], ["text"]),
    "text only in a status update": ([status_update("working", "answer")], ["answer"]),
}


@pytest.mark.parametrize(("updates", "words"), STREAMS.values(), ids=STREAMS)
def test_a_stream_is_assembled(streaming_desk, quirky, updates, words):
    opening = task("submitted", history=[message("the request", role="user")])
    quirky.methods["message/stream"] = events(opening, *updates, status_update("completed"))

    assert streaming_desk.delegate().split() == words


def test_a_task_may_answer_in_its_status_or_say_nothing(open_desk, quirky):
    desk = open_desk(remote(quirky.publish().url))

    quirky.methods["message/send"] = result(task("completed", status=status("completed", "Done."), artifacts=None))
    assert desk.delegate() == "Done."
    quirky.methods["message/send"] = result(task("completed"))
    assert not desk.delegate().startswith("TOOL_ERROR:")


def test_a_1_0_reply_may_use_integer_enums_and_unknown_fields(open_desk, quirky):
    quirky.publish(supportedInterfaces=[{"url": "/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}])
    completed = {"id": "t1", "status": {"state": 3}, "artifacts": [{"parts": [{"text": "Done."}]}], "novel": True}
    quirky.methods["SendMessage"] = result({"task": completed})

    assert open_desk(remote(quirky.url)).delegate() == "Done."


def test_a_task_that_is_still_working_is_polled(open_desk, quirky):
    polls = iter([task("working"), task("completed", "At last.")])
    quirky.publish().methods["message/send"] = result(task("submitted"))
    quirky.methods["tasks/get"] = lambda request: result(next(polls))(request)

    assert open_desk(remote(quirky.url)).delegate() == "At last."
    assert quirky.called == ["message/send", "tasks/get", "tasks/get"]


@pytest.mark.parametrize("can_resubscribe", [True, False])
def test_a_broken_stream_is_taken_up_without_resending_or_repeating(streaming_desk, quirky, can_resubscribe):
    quirky.methods["message/stream"] = events(task("working"), chunk("a", "one", append=False), complete=False)
    quirky.methods["tasks/get"] = result(task("completed", "one two"))
    if can_resubscribe:
        rest = [task("working", "one"), chunk("a", " two", append=True), status_update("completed")]
        quirky.methods["tasks/resubscribe"] = events(*rest)
    streaming_desk.plan()

    frames = streaming_desk.user.stream("Count")

    shown = ""
    for frame in (frame for frame in frames if frame["type"] == "delegate_text"):
        shown = (shown if frame["append"] else "") + frame["text"]
        assert "one two".startswith(shown)
    assert frames[-1]["response"] == "one two"
    assert len(quirky.sent) == 1


@pytest.mark.parametrize("card_version", ["0.3.0", "1.0"])
def test_the_users_cancel_reaches_a_polled_task_even_if_the_card_is_wrong(open_desk, quirky, card_version):
    quirky.publish(url="/a2a", protocolVersion=card_version)
    quirky.methods = dict.fromkeys(["message/send", "tasks/get"], result(task("working")))
    quirky.methods["tasks/cancel"] = result(task("canceled"))
    desk = open_desk(remote(quirky.url))
    desk.plan()

    with desk.user.streaming(message="Start"):
        wait_until(lambda: quirky.called.count("tasks/get") > 1, "the task to be polled")

    wait_until(lambda: "tasks/cancel" in quirky.called, "the remote cancel")
    assert quirky.posts[quirky.called.index("tasks/cancel")].json()["params"] == {"id": "t1"}


def test_an_http_json_task_that_ends_as_time_runs_out_gives_its_answer(open_desk):
    class Tardy(QuirkyAgent):
        state = "working"

        def handle(self, request):
            if request.path.endswith(":cancel"):
                self.state = "completed"
                request.send_json({"error": {"code": 400, "details": [{"reason": "TASK_NOT_CANCELABLE"}]}}, 400)
            elif request.path in ("/rest/acme/message:send", "/rest/acme/tasks/t1"):
                request.send_json(task(self.state, "Just in time."))
            else:
                super().handle(request)

    with Tardy() as agent:
        agent.publish(supportedInterfaces=[{"url": "/rest", "protocolBinding": "HTTP+JSON", "tenant": "acme"}])

        assert open_desk(remote(agent.url), A2A_TIMEOUT_SECONDS="2").delegate() == "Just in time."


@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
def test_an_endless_reply_is_cut_off_while_it_is_read(streaming_desk, quirky, content_type):
    def endless(request):
        request.start_stream(headers={"Content-Type": content_type})
        while True:
            request.send_chunk(b":" * 65_535 + b"\n")

    quirky.methods["message/stream"] = endless

    read = streaming_desk.delegate()

    assert read.startswith("TOOL_ERROR:") and "too large" in read
    assert len(quirky.sent) == 1


def test_a_paused_task_that_the_agent_lost_is_begun_anew(open_desk, quirky):
    def forgetful(request):
        if "taskId" in request.json()["params"]["message"]:
            error(-32001, "Task not found")(request)
        else:
            result(message("Starting over."))(request)

    quirky.publish().methods["message/send"] = result(task("input-required", status=status("input-required", "When?")))
    desk = open_desk(remote(quirky.url))
    desk.delegate()
    quirky.methods["message/send"] = forgetful

    assert "Starting over." in (desk.delegate("Monday"), desk.delegate("Monday"))


def later_receipts(desk):
    """The receipts of the session's turns, after one more turn has had its chance to settle."""
    desk.user.say("Any news?")
    return [receipt for turn in desk.user.turns() for frame in turn["events"] for receipt in frame.get("receipts", [])]


@pytest.mark.parametrize(
    ("state", "corrected"), [("completed", "answered"), ("rejected", "failed"), ("failed", "unknown")]
)
def test_an_unknown_outcome_is_settled_by_asking_for_the_task(open_desk, quirky, state, corrected):
    quirky.publish().methods |= {"message/send": result(task("working")), "tasks/get": hang_up, "tasks/cancel": hang_up}
    desk = open_desk(remote(quirky.url, 'approval = "always"'), A2A_TIMEOUT_SECONDS="2")
    desk.delegate("Book a table.")
    unknown = desk.approve()
    assert unknown["status"] == "unknown"

    quirky.methods["tasks/get"] = result(task(state, "Booked bk-1."))

    last = later_receipts(desk)[-1]
    assert (last["id"], last["status"]) == (unknown["id"], corrected)
    assert len(quirky.sent) == 1


def test_an_outcome_is_settled_after_a_crash(open_desk, quirky):
    quirky.publish().methods |= {"message/send": result(task("working")), "tasks/get": result(task("working"))}
    desk = open_desk(remote(quirky.url, 'approval = "always"'))
    desk.delegate("Book a table.")
    [approval] = desk.reply["approvals"]
    desk.user.decide(approval, detach=True)
    wait_until(lambda: quirky.called.count("tasks/get") > 1, "the task to be polled")

    desk.process.kill()
    quirky.methods["tasks/get"] = result(task("completed", "Booked bk-1."))
    desk.process.restart().wait_ready()

    last = later_receipts(desk)[-1]
    assert (last["id"], last["status"], last["result"]) == (approval["id"], "answered", "Booked bk-1.")
    assert len(quirky.sent) == 1
