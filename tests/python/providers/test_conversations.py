"""No overflow, filter or change of provider ends a conversation."""

import re
from itertools import count, pairwise

from harness import wait_until

from .fakes import ANSWER, body, call, calls, each, error, gemini_error, mistral_forbids, says, tool, when


def note(number, length):
    return f"note-{number} {'and then we walked on ' * length}"[: length - 1] + "."


def notes(asked):
    return set(re.findall(r"note-\d+", asked.text))


def window(tokens, refusal):
    return when(lambda asked: asked.tokens > tokens, refusal)


def vllm(asked):
    """The room for the answer counts too."""
    message = (
        f"'max_tokens' or 'max_completion_tokens' is too large: {asked.cap}. This model's maximum context length is "
        f"4096 tokens and your request has {asked.tokens} input tokens ({asked.cap} > 4096 - {asked.tokens})."
    )
    return asked.tokens + asked.cap > 4096 and body(400, {"object": "error", "message": message, "code": 400})


LLAMA = error("the request exceeds the available context size", type="exceed_context_size_error", code=400, n_ctx=4096)
TOO_LARGE = (
    "Request too large for gpt-4o on tokens per min (TPM): Limit 4096. The input or output tokens must be reduced"
)
SMALL_SERVERS = {
    "llama-server": window(4096, LLAMA),
    "vllm": vllm,
    "tgi": window(4096, body(422, {"error": "Input validation error: `inputs` must have less than 4096 tokens."})),
    "openai as a rate limit": window(4096, error(TOO_LARGE, 429, type="tokens", code="rate_limit_exceeded")),
    "cerebras": window(4096, lambda request: request.send(b"", 413)),
    "unknown words": window(4096, error("Yêu cầu không hợp lệ", code="invalid_request")),
}


@each("rule", SMALL_SERVERS)
def test_thirty_long_messages_on_a_small_server(serve, provider, rule):
    provider.rules.append(rule)
    alice = serve("max_tokens = 4000").user()
    for number in range(30):
        assert alice.say(note(number, 1500))["response"] == ANSWER
        assert note(number, 1500) in provider.chats[-1].user_text
    alice.say("hi")
    assert "note-29" in notes(provider.chats[-1])


def test_tools_and_the_system_prompt_count_in_the_budget(serve, provider, tools):
    tools.listed += [tool(f"tool_{number}") | {"description": note(0, 1000)} for number in range(8)]
    alice = serve(CONTEXT_TOKENS="5000").user()
    for number in range(20):
        alice.say(note(number, 1500))
    assert max(asked.tokens for asked in provider.chats) < 5500


@each("tokens", {"the budget": 17_600, "a small server": 4096})
def test_twelve_long_results_in_one_turn(serve, provider, tools, tokens):
    tools.filler = note(99, 7970)
    provider.rules.append(window(tokens, LLAMA))
    provider.queue.append(calls(*(call("lookup", f'{{"topic": "note-{n}"}}', index=n, id=f"c{n}") for n in range(12))))
    alice = serve().user()
    assert alice.say("Look them all up")["response"] == ANSWER
    assert [f"note-{n}" in result for n, result in enumerate(provider.chats[-1].results)] == [True] * 12
    assert len(tools.calls) == 12
    assert alice.say("hi")["response"] == ANSWER
    assert tokens < 16_000 or not provider.refused


FILTERS = {
    "azure": error("The response was filtered due to the prompt", type=None, param="prompt", code="content_filter"),
    "deepseek": error("Content Exists Risk"),
    "greennode": error("blocked", type="request_denied", code="request_denied"),
    "openrouter": error("This model requires moderation. Your input was flagged", 403, code=403),
}


@each("refusal", FILTERS)
def test_a_blocked_message_costs_only_its_own_turn(serve, provider, refusal):
    provider.rules.append(when(lambda asked: "frobnicate" in asked.text, refusal))
    alice = serve().user()
    alice.say("My dog is called Biscuit")
    assert alice.stream("How do I frobnicate?")[-1]["type"] == "error"
    for message in ("My cat is called Olive", "Who are my pets?"):
        assert alice.say(message)["response"] == ANSWER
        assert "Biscuit" in provider.chats[-1].text
    assert "Olive" in provider.chats[-1].text
    assert alice.turns()[1]["events"][-1].get("cause") == "model_failed"


@each("bad, turns", {"cut": (says("The guest", "length"), 25), "refused": (error("Bad request"), 55)})
def test_summaries_that_fail_lose_nothing_and_catch_up_in_pieces(serve, provider, bad, turns):
    provider.summarise = lambda _: bad
    alice = serve(CONTEXT_TOKENS="3000").user()
    for number in range(turns):
        alice.say(note(number, 800))
    wait_until(lambda: any(asked.purpose == "summary" for asked in provider.accepted), "a summary to be asked for")
    assert not any("The guest" in asked.text for asked in provider.chats)

    provider.summarise = lambda asked: says(" ".join(sorted(notes(asked))))
    later = count()
    wait_until(lambda: alice.say(f"hi {next(later)}") and len(notes(provider.chats[-1])) == turns, "every note", 10)
    assert max(asked.tokens for asked in provider.accepted if asked.purpose == "summary") < 4500


def groq(asked):
    found = re.search('"(reasoning_content|reasoning_details|extra_content)"', asked.text)
    problem = f"('messages.2' : property '{found and found[1]}' is unsupported)"
    return found and error(f"'messages.2' : for 'role:assistant' the following must be satisfied[{problem}]")


def ids(pattern, message):
    return when(lambda asked: not all(re.fullmatch(pattern, made["id"]) for made in asked.calls), error(message))


def mistral(asked):
    if '"reasoning_content"' in asked.text:
        return mistral_forbids(["messages", 2, "assistant", "reasoning_content"])
    if ("tool", "user") in pairwise(message["role"] for message in asked.messages):
        return body(400, {"object": "error", "message": "Unexpected role 'user' after role 'tool'", "code": "3230"})
    return ids("[a-zA-Z0-9]{9}", "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.")(asked)


def deepseek(asked):
    bare = any(message.get("tool_calls") and "reasoning_content" not in message for message in asked.messages)
    return bare and error("The `reasoning_content` in the thinking mode must be passed back to the API.")


def gemini(asked):
    """Only the turn under way is checked."""
    start = max(at for at, message in enumerate(asked.messages) if message["role"] == "user")
    steps = [message["tool_calls"] for message in asked.messages[start:] if message.get("tool_calls")]
    unsigned = any("thought_signature" not in str(step[0].get("extra_content")) for step in steps)
    return unsigned and gemini_error("Function call is missing a thought_signature in functionCall parts.")


THOUGHT = {"reasoning_content": "Let me see."}
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
LONG_ID = ids(".{1,40}", "Invalid 'messages[2].tool_calls[0].id': string too long. Expected maximum length 40")
ODD_ID = ids(r"[\w-]+", "messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
# The old provider's additions to a message and to a call, and the new provider's rule.
CHANGES = {
    "deepseek to groq": (THOUGHT, {}, groq),
    "gemini to groq": ({}, SIGNED, groq),
    "deepseek to mistral": (THOUGHT, {}, mistral),
    "vllm to openai": ({}, {"id": "chatcmpl-tool-" + "a" * 32}, LONG_ID),
    "kimi to anthropic": ({}, {"id": "functions.book:0"}, ODD_ID),
    "openai to deepseek": ({}, {}, deepseek),
    "openai to gemini": ({}, {}, gemini),
}


@each("on_message, on_call, rule", CHANGES)
def test_the_provider_changes_while_a_card_is_open(serve, provider, tools, on_message, on_call, rule):
    desk = serve()
    desk.user().say("My dog is called Biscuit")
    provider.queue.append(calls(call("book", '{"party": 4}', **on_call), **on_message))
    card = desk.user().say("Book for 4")["approvals"][0]

    provider.rules.append(rule)
    alice = desk.restart({"LLM_MODEL": "another"}).wait_ready().user()
    assert alice.decide(card)["receipts"][0]["status"] == "done"
    assert alice.say("What is my dog called?")["response"] == ANSWER
    assert "Biscuit" in provider.chats[-1].text
    assert tools.calls == [{"party": 4}]
