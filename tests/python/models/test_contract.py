"""What holds on every API."""

import base64
import io
import json
import time
from pathlib import Path

import pytest
from PIL import Image

from files.samples import image
from files.steps import send
from harness.views import statuses
from providers.fakes import each

from .fakes import ANSWER, BOOK, CACHED, FRESH, LOOKUP, OUTPUT, THOUGHT, Refusal, Reply, objects, unmarked
from .steps import only, shown, stream_past

PRICE = "price = { input = 3, cached = 0.3, output = 15 }"


def test_text_is_shown_while_the_model_writes(serve, llm, gate):
    llm.queue.append(Reply("Phở is served until nine.", thinks=True, gate=gate))
    alice, began = serve(llm).user(), time.monotonic()
    events = stream_past(gate, alice)
    assert time.monotonic() - began < 10
    assert shown(events) == events[-1]["response"] == "Phở is served until nine."
    assert THOUGHT not in json.dumps(events)

    assert alice.say("And then?")["response"] == ANSWER
    assert "Phở is served until nine." in llm.requests[-1].text


def test_parallel_calls_each_get_their_result(serve, llm, tools):
    calls = [LOOKUP, ("lookup", {"topic": "parking"}), ("lookup", {})]
    llm.queue.append(Reply(" \n", calls))
    assert serve(llm).user().say("Look them up")["response"] == ANSWER
    asked = llm.requests[-1]
    assert [(name, arguments) for _, name, arguments in asked.calls] == calls
    assert ["phở" in result for result in asked.results.values()] == [True, False, False]
    assert len(tools.calls) == 3


@pytest.mark.parametrize("approve", [True, False])
def test_a_write_waits_for_its_card(serve, llm, tools, approve):
    llm.queue.append(Reply("I will ask.", [BOOK]))
    alice = serve(llm).user()
    [card] = alice.say("A table for 4")["approvals"]
    assert not tools.calls
    assert statuses(alice.decide(card, approve)) == ["done" if approve else "declined"]
    assert alice.say("Thanks")["response"] == ANSWER
    assert tools.calls == [BOOK[1]] * approve


def test_reasoning_goes_back_around_an_approved_call_that_was_not_the_first(serve, llm, tools):
    llm.queue.append(Reply("One moment.", [LOOKUP, BOOK], thinks=True))
    desk = serve(llm)
    [card] = desk.user().say("Look it up, and book for 4")["approvals"]
    [seal], before = llm.sealed, len(llm.requests)

    alice = desk.restart().wait_ready().user()
    reply = alice.decide(card)
    assert (statuses(reply), reply["reply"]) == (["done"], ANSWER)
    assert alice.say("Thanks")["response"] == ANSWER

    assert [seal in asked.text for asked in llm.requests[before:]] == [True, True]
    assert tools.calls == [LOOKUP[1], BOOK[1]]


@only("anthropic")
def test_a_model_that_binds_thinking_to_its_place_answers_after_a_yes(serve, llm):
    llm.rule = llm.conversation_check
    llm.queue.append(Reply(calls=[LOOKUP, BOOK], thinks=True))
    alice = serve(llm).user()
    [card] = alice.say("Look it up, and book for 4")["approvals"]
    reply = alice.decide(card)
    assert (statuses(reply), reply["reply"]) == (["done"], ANSWER)
    assert alice.say("Thanks")["response"] == ANSWER


@only("anthropic")
def test_a_refused_thinking_block_of_this_turn_does_not_end_it(serve, llm, tools):
    refusal = Refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
    llm.rule = lambda asked: THOUGHT in asked.text and refusal
    llm.queue.append(Reply(calls=[LOOKUP], thinks=True))
    assert serve(llm).user().stream("Look it up")[-1].get("response") == ANSWER
    assert len(tools.calls) == 1


@only("anthropic")
def test_each_request_marks_for_the_cache_what_the_next_begins_with(serve, llm):
    alice = serve(llm).user()
    for number in range(5):
        llm.queue.extend([Reply(calls=[("lookup", {"topic": str(number)})]), Reply(ANSWER)])
        alice.say(f"Look up {number}")
    for earlier, later in zip(llm.requests, llm.requests[1:], strict=False):
        messages = earlier.body["messages"]
        assert "cache_control" in earlier.body["system"][-1] and "cache_control" in messages[-1]["content"][-1]
        assert unmarked(later.body["messages"][: len(messages)]) == unmarked(messages)
        assert [later.body[part] for part in ("system", "tools")] == [
            earlier.body[part] for part in ("system", "tools")
        ]


def test_an_image_arrives(serve, llm):
    assert send(serve(llm).user(), "menu.png", image(), message="")["response"] == ANSWER
    [(media_type, data)] = llm.requests[0].images
    picture = Image.open(io.BytesIO(base64.b64decode(data)))
    assert (picture.size, media_type) == ((40, 20), f"image/{picture.format.lower()}")


def test_a_cut_answer_says_so_and_a_cut_call_is_not_run(serve, llm, tools):
    llm.queue.extend([Reply(calls=[LOOKUP], is_cut=True), Reply("The deposit is 1,5", is_cut=True)])
    assert serve(llm).user().say("How much?")["response"].endswith("**This answer was cut short.**")
    assert not tools.calls


def test_usage_counts_cached_tokens_at_their_price(serve, llm):
    llm.queue.append(Reply(calls=[LOOKUP]))
    assert serve(llm, extra=PRICE).user().say("Look it up")["usage"] == {
        "input_tokens": 2 * (FRESH + CACHED),
        "cached_tokens": 2 * CACHED,
        "output_tokens": 2 * OUTPUT,
        "model_calls": 2,
        "cost": pytest.approx(2 * (FRESH * 3 + CACHED * 0.3 + OUTPUT * 15) / 1e6),
    }


@only("anthropic")
def test_tokens_put_into_the_cache_cost_a_quarter_more(serve, llm):
    llm.cache_writes = 400
    usage = serve(llm, extra=PRICE).user().say("hi")["usage"]
    assert usage["input_tokens"] == FRESH + CACHED + 400
    assert usage["cost"] == pytest.approx(((FRESH + 400 * 1.25) * 3 + CACHED * 0.3 + OUTPUT * 15) / 1e6)


def test_retry_after_is_waited_for(serve, llm):
    llm.queue.append(Refusal(429, "Rate limit reached", {"retry-after": "1"}))
    alice, began = serve(llm).user(), time.monotonic()
    assert alice.say("hi")["response"] == ANSWER
    assert time.monotonic() - began >= 1 and len(llm.requests) == 2


PASSING = {
    "overloaded": Refusal(529, "Overloaded"),
    "an error in the stream": Reply(calls=[LOOKUP], breaks="error"),
    "a broken stream": Reply(calls=[LOOKUP], breaks="hangup"),
}


@each("failure", PASSING)
def test_a_passing_failure_gets_another_try_and_its_calls_are_not_run(serve, llm, tools, failure):
    llm.queue.append(failure)
    assert serve(llm).user().say("hi")["response"] == ANSWER
    assert (len(llm.requests), tools.calls) == (2, [])


def test_a_refused_key_fails_at_once_and_is_shown_nowhere(serve, llm):
    llm.queue.extend([Reply(ANSWER), Refusal(401, f"Incorrect API key provided: {llm.key}")])
    desk = serve(llm, LOG_LEVEL="debug")
    alice = desk.user()
    seen = [alice.say("hi"), events := alice.stream("hi"), alice.turns(), alice.get("/ready"), alice.get("/api/info")]
    assert (events[-1]["cause"], len(llm.requests)) == ("model_refused_key", 2)
    assert "api_key_env" in desk.log and "LLM_API_KEY" not in desk.log
    assert llm.key not in json.dumps(seen)
    desk.kill()
    assert not [path for path in desk.folder.rglob("*") if path.is_file() and llm.key.encode() in path.read_bytes()]


def test_an_overflow_is_answered_with_less(serve, llm):
    alice = serve(llm).user()
    for number in range(4):
        alice.say(f"note-{number} " + "and then we walked on " * 70)
    limit = len(llm.requests[-1].text) - 1000
    llm.rule = lambda asked: len(asked.text) > limit and llm.overflow
    assert alice.say("And now?")["response"] == ANSWER
    assert any("And now?" in asked.text and len(asked.text) <= limit for asked in llm.requests)


def test_the_limit_and_the_effort_are_sent_in_the_apis_words(serve, llm):
    serve(llm, keys="max_tokens = 700", extra='reasoning_effort = "high"').user().say("hi")
    wanted = {
        "openai": {"max_tokens": 700, "reasoning_effort": "high"},
        "openai-responses": {"max_output_tokens": 700, "reasoning": {"effort": "high"}},
        "anthropic": {"max_tokens": 700, "thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}},
    }[llm.provider]
    [asked] = llm.requests
    assert {name: asked.body.get(name) for name in wanted} == wanted


def test_a_guided_agent_sends_its_schema_in_the_apis_words(serve, llm, agent):
    serve(llm, keys="guided = true", **agent.env()).user().say("Lookup the topic parking, and book a party of 4")
    assert any(found.get("type") == "json_schema" for found in objects(llm.requests[0].body))


REFUSED = {
    "openai": {
        "temperature": "Unsupported value: 'temperature' does not support 0.2 with this model.",
        "reasoning_effort": "Unrecognized request argument supplied: reasoning_effort",
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    },
    "openai-responses": {
        "temperature": "Unsupported parameter: 'temperature' is not supported with this model.",
        "reasoning": "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
        "include": "Encrypted content is not supported with this model.",
    },
    "anthropic": {
        "temperature": "`temperature` is deprecated for this model.",
        "thinking": "adaptive thinking is not supported on this model",
    },
}


def test_refused_parameters_are_left_out_from_then_on(serve, llm):
    refused = REFUSED[llm.provider]
    llm.rule = lambda asked: next((Refusal(400, words) for name, words in refused.items() if name in asked.body), None)
    alice = serve(llm, keys="temperature = 0.2\nmax_tokens = 700", extra='reasoning_effort = "low"').user()
    assert [alice.say("hi")["response"] for _ in range(2)] == [ANSWER] * 2
    assert len(llm.requests) == len(refused) + 2


def test_the_key_goes_in_the_apis_header_at_every_form_of_address(launch, llm):
    route = llm.route.removeprefix("/v1")
    forms = {"/v1": f"/v1{route}", "/v1/": f"/v1{route}", f"/v1{route}": f"/v1{route}"}
    forms["/gateway/v1?team=a"] = f"/gateway/v1{route}?team=a"
    if llm.provider == "anthropic":
        forms[""] = "/v1/messages"
    for path in forms:
        assert launch.agent(llm.toml(path=path), env=llm.env).user().say("hi")["response"] == ANSWER
    assert [asked.path for asked in llm.requests] == list(forms.values())
    wanted = (llm.key, None) if llm.provider == "anthropic" else (None, f"Bearer {llm.key}")
    assert {(asked.headers["x-api-key"], asked.headers["authorization"]) for asked in llm.requests} == {wanted}


@only("openai-responses", "anthropic")
def test_a_call_as_llama_server_streams_it(serve, llm, tools):
    """Recorded from granite-4.0-350m. Only the folder of its file is left out."""
    recorded, usual = (Path(__file__).parent / "streams" / f"{llm.provider}.sse").read_bytes(), llm.handle

    def first(request):
        llm.handle = usual
        request.send(recorded, headers={"Content-Type": "text/event-stream"})

    llm.handle = first
    assert serve(llm).user().say("Look up parking")["response"] == ANSWER
    assert tools.calls == [{"topic": "parking"}]
