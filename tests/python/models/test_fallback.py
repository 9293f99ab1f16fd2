"""`[[model.fallback]]`."""

from itertools import permutations

import pytest

from harness.views import statuses
from operations.support.commands import DESK, run
from providers.fakes import each

from .fakes import ANSWER, BOOK, FAKES, LOOKUP, SEAL, THOUGHT, Refusal, Reply
from .steps import only, shown, stream_past

ASKS = Reply(calls=[("ask_user", {"question": "Which city?"})])
FAILURES = {
    "down": None,
    "a bad gateway": Refusal(502),
    "busy": Refusal(429, headers={"retry-after": "30"}),
    "overloaded": Refusal(529),
    "a refused key": Refusal(401),
    "a broken stream": Reply(calls=[LOOKUP], breaks="hangup"),
}


@pytest.fixture
def spare(start):
    return start("openai-responses")


@only("anthropic")
@each("failure", FAILURES)
def test_it_takes_over_and_the_failing_one_is_left_alone(serve, llm, spare, tools, failure):
    desk = serve(llm, spare)
    llm.queue.append(failure) if failure else llm.stop()
    events = desk.user("alice").stream("hi")
    assert events[-1]["response"] == ANSWER and not any("model_busy_seconds" in event for event in events)

    if not failure:
        llm.start()
    assert desk.user("bob").say("hi")["response"] == ANSWER
    assert (len(llm.requests), len(spare.requests), tools.calls) == (1 if failure else 0, 2, [])
    assert llm.key not in str(spare.requests[0].headers)
    assert shown(events) == ANSWER


@pytest.mark.parametrize("how", ["error", "hangup"])
def test_nothing_is_tried_again_once_tokens_were_shown(serve, llm, spare, gate, how):
    llm.queue.append(Reply("We open at nine and", breaks=how, gate=gate))
    events = stream_past(gate, serve(llm, spare).user())
    assert events[-1]["type"] == "error" and "We open at nine and".startswith(shown(events))
    assert (len(llm.requests), spare.requests) == (1, [])


@pytest.mark.parametrize(("first", "second"), [*permutations(FAKES, 2), *zip(FAKES, FAKES, strict=True)])
def test_another_provider_ends_the_turn_without_the_firsts_reasoning(serve, start, tools, first, second):
    first, second = start(first), start(second)
    # As Kimi's ids are.
    id_form = "functions.lookup:{}" if first.provider == "openai" else "call_{}"
    first.queue.extend([Reply("One moment.", [LOOKUP, BOOK], thinks=True, id_form=id_form)])
    first.rule = lambda _: not first.queue and Refusal(503)
    alice = serve(first, second).user()
    [card] = alice.say("Look it up, and book for 4")["approvals"]
    reply = alice.decide(card)

    assert (statuses(reply), reply["reply"]) == (["done"], ANSWER)
    assert tools.calls == [LOOKUP[1], BOOK[1]]
    assert any("phở" in result for result in second.requests[-1].results.values())
    assert not [asked for asked in second.requests if SEAL in asked.text or THOUGHT in asked.text]


@only("openai")
def test_a_refused_request_is_not_passed_on(serve, llm, spare):
    llm.rule = lambda asked: "frobnicate" in asked.text and Refusal(400, "Filtered.", code="content_filter")
    desk = serve(llm, spare)
    assert desk.user("alice").stream("frobnicate")[-1]["type"] == "error"
    assert desk.user("bob").say("hi")["response"] == ANSWER
    assert not spare.requests


@only("anthropic")
def test_when_all_are_busy_the_shortest_wait_is_taken(serve, llm, spare):
    llm.queue.append(Refusal(429, headers={"retry-after": "40"}))
    spare.queue.append(Refusal(429, headers={"retry-after": "1"}))
    assert serve(llm, spare).user().say("hi")["response"] == ANSWER
    assert (len(llm.requests), len(spare.requests)) == (1, 2)


@only("anthropic")
def test_a_resting_model_is_asked_before_a_turn_is_given_up(serve, llm, spare):
    llm.queue.append(Refusal(529))
    alice = serve(llm, spare).user()
    alice.say("hi")
    spare.rule = lambda _: Refusal(401)
    assert alice.stream("hi")[-1].get("response") == ANSWER


@only("anthropic")
def test_ready_reports_a_failure_only_when_no_model_is_left(serve, llm, spare):
    llm.rule = lambda _: Refusal(401)
    alice = serve(llm, spare).user()
    alice.say("hi")
    assert alice.get("/ready")["checks"]["llm"]["ok"]

    spare.rule = llm.rule
    assert alice.stream("hi")[-1]["cause"] == "model_refused_key"
    assert alice.get("/ready")["checks"]["llm"]["error"] == "model_refused_key"


@pytest.mark.parametrize(("second", "code"), [(ASKS, 0), (Refusal(401), 1)], ids=["sound", "a refused key"])
@only("anthropic")
def test_check_tries_each_model(launch, llm, spare, second, code):
    llm.queue.append(ASKS)
    spare.queue.append(second)
    files = {"desk.toml": DESK + llm.toml() + spare.toml("[[model.fallback]]")}
    exit_code, said = run(launch, "check", "desk.toml", env=llm.env | spare.env, files=files)
    assert exit_code == code, said
    assert f"model model-{llm.port}" in said and f"fallback model-{spare.port}" in said
    assert ("api_key_env" in said) == bool(code) and spare.key not in said
