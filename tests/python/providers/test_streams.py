"""The shapes in which servers send text and calls. One process serves them all."""

import uuid

import pytest

from .fakes import ANSWER, Provider, Tools, body, call, calls, delta, each, error, says, stream


@pytest.fixture(scope="module")
def shared(launch_for_module):
    with Provider() as provider, Tools() as tools:
        yield provider, tools, launch_for_module.agent(tools.toml, env=provider.env).wait_ready()


@pytest.fixture
def turn(shared):
    """Streams a new user's turn, which the provider begins with `response`. Gives its last frame and all it showed."""
    provider, tools, desk = shared

    def run(response):
        provider.queue.clear()
        tools.calls.clear()
        provider.queue.append(response)
        frames = desk.user(uuid.uuid4().hex).stream("hi")
        return frames[-1], "".join(frame["text"] for frame in frames if frame["type"] == "token")

    return run


def part(text):
    return {"type": "text", "text": text}


def whole(**message):
    """From a gateway that ignores `stream`."""
    return body(200, {"choices": [{"index": 0, "message": {"role": "assistant"} | message, "finish_reason": "stop"}]})


THINKING = {"type": "thinking", "thinking": [part("Hm.")]}
MENTION = "Some models open with `<think>` and close with `</think>`, then write `<tool_call>`."
TEXTS = {
    "mistral": (
        stream(delta(content=[THINKING]), delta(content=[part("Xin ")]), delta("stop", content="chào")),
        "Xin chào",
    ),
    "azure": (
        stream({"choices": [], "prompt_filter_results": []}, delta("stop", content="Hi"), {"choices": [{}]}),
        "Hi",
    ),
    "openai refusal": (stream(delta(refusal="I can't "), delta(refusal="help."), delta("stop")), "I can't help."),
    "tgi": (says("Hi", "eos_token"), "Hi"),
    "qwen": (says("<think>Hm.</think>\n\nHi"), "Hi"),
    "tags as a subject": (says(MENTION), MENTION),
    "not streamed": (whole(content="Hi"), "Hi"),
}


@each("response, text", TEXTS)
def test_text_is_read(turn, response, text):
    last, shown = turn(response)
    assert (last.get("response"), shown.strip()) == (text, text)
    assert not last.get("truncated")


@each("finish", {"openai": "length", "mistral": "model_length"})
def test_a_cut_answer_is_marked(turn, shared, finish):
    provider, _, desk = shared
    cut = says("The deposit is 1,5", finish)
    streamed, _ = turn(cut)
    provider.queue.append(cut)
    for reply in (streamed, desk.user(uuid.uuid4().hex).say("hi")):
        assert reply.get("truncated") is True
        assert reply["response"].startswith("The deposit is 1,5")


PASSING = {
    "openrouter 502": stream({"error": {"code": 502, "message": "Provider disconnected"}} | delta("error", content="")),
    "openrouter named": stream({"error": {"code": "server_error", "message": "Provider disconnected"}}),
    "openrouter 408": error("Your request timed out", 408, code=408),
    "deepseek": stream(delta("insufficient_system_resource")),
}


@each("response", PASSING)
def test_a_failure_before_any_token_is_retried(turn, response):
    assert turn(response)[0].get("response") == ANSWER


FOUR = '{"party": 4}'
CALLS = {
    "arguments as an object": calls(call("book", {"party": 4})),
    "a number as text": calls(call("book", '{"party": "4"}')),
    "gemini with no index or id": calls({"id": "", "function": {"name": "book", "arguments": FOUR}}, finish="stop"),
    "the name repeated": stream(*(delta(tool_calls=[call("book", piece)]) for piece in (FOUR[:5], FOUR[5:]))),
    "function_call": stream(delta("function_call", function_call={"name": "book", "arguments": FOUR})),
    "not streamed": whole(content=None, tool_calls=[call("book", FOUR)]),
}


@each("response", CALLS)
def test_a_call_is_read(turn, response):
    cards = turn(response)[0].get("approvals", [])
    assert [card["action"] for card in cards] == [{"tool": "book", "arguments": {"party": 4}}]


def test_openrouters_signature_goes_back_with_the_call(turn, shared):
    details = [
        {"type": "reasoning.encrypted", "data": "c2ln", "id": "call_1", "format": "google-gemini-v1", "index": 0}
    ]
    turn(calls(call("lookup", "{}"), reasoning_details=details))
    assert shared[0].chats[-1].messages[-2].get("reasoning_details") == details


# `lookup` needs no argument, so nothing else would stop it from running with none.
LOST = {
    "cut halfway": calls(call("lookup", '{"topic": "ze'), finish="length"),
    "cut after the name": calls(call("lookup", ""), finish="length"),
    "broken off after the name": calls(call("lookup", ""), finish="error"),
    "a list": calls(call("lookup", ["zebra"])),
}


@each("response", LOST)
def test_a_call_whose_arguments_were_lost_never_runs(turn, shared, response):
    turn(response)
    assert shared[1].calls == []


ZEBRA = '{"topic": "zebra"}'
WRITTEN = {
    "qwen": f'<tool_call>{{"name": "lookup", "arguments": {ZEBRA}}}</tool_call>',
    "mistral": f"[TOOL_CALLS]lookup[ARGS]{ZEBRA}",
    "llama": f'<|python_tag|>{{"name": "lookup", "parameters": {ZEBRA}}}',
    "llama function": f"<function=lookup>{ZEBRA}</function>",
    "llama bare": f'{{"name": "lookup", "parameters": {ZEBRA}}}',
    "deepseek 3": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>lookup<｜tool▁sep｜>{ZEBRA}<｜tool▁call▁end｜>",
    "deepseek 4": 'One moment.\n\n<｜DSML｜tool_calls><｜DSML｜invoke name="lookup">zebra</｜DSML｜invoke>',
    "gemma": "<|tool_call>call:lookup{topic:zebra}<tool_call|>",
    "kimi": f"<|tool_calls_section_begin|><|tool_call_begin|>functions.lookup:0<|tool_call_argument_begin|>{ZEBRA}",
    "gpt-oss": f"<|channel|>commentary to=functions.lookup <|constrain|>json<|message|>{ZEBRA}",
}


@each("text", WRITTEN)
def test_a_call_written_as_text_is_never_shown(turn, text):
    last, shown = turn(says(text))
    assert [mark for mark in ("<", "[", "{", "zebra") if mark in shown + last.get("response", "")] == []
