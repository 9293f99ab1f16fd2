"""What is sent: the settings, and the parameters and tools that providers refuse."""

import json
import re
from itertools import pairwise

from harness import wait_until
from operations.support.commands import DESK, run

from .fakes import ANSWER, body, call, calls, each, error, gemini_error, mistral_forbids, tool, when


def sent(field, refusal):
    return when(lambda asked: field in asked.body, refusal)


def cap_above_4096(message):
    return lambda asked: error(message.format(asked.cap)) if asked.cap > 4096 else None


RENAME = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
ONLY_1 = (
    "Unsupported value: 'temperature' does not support 0.3 with this model. Only the default (1) value is supported."
)
NO_EFFORT = (
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)
OPENAI = {
    "max_tokens": sent("max_tokens", error(RENAME, param="max_tokens", code="unsupported_parameter")),
    "temperature": sent("temperature", error(ONLY_1, param="temperature", code="unsupported_value")),
    # Leaving the field out does not help.
    "reasoning_effort": when(
        lambda asked: asked.tools and asked.body.get("reasoning_effort") != "none", error(NO_EFFORT)
    ),
}
WRAPPED = error("Provider returned error", code=400, metadata={"raw": json.dumps({"error": {"message": ONLY_1}})})
# Each key ends with the parameter that the log must name.
REFUSALS = {f"openai-{field}": rule for field, rule in OPENAI.items()} | {
    "anthropic-temperature": sent("temperature", error("`temperature` is deprecated for this model.")),
    "openrouter-temperature": sent("temperature", WRAPPED),
    "azure-stream_options": sent("stream_options", error("Unrecognized request argument supplied: stream_options")),
    "mistral-stream_options": sent("stream_options", mistral_forbids(["stream_options"])),
    "groq-reasoning_effort": sent("reasoning_effort", error("`reasoning_effort` is not supported with this model")),
    "ollama-reasoning_effort": sent("reasoning_effort", error('"llama3.2" does not support thinking')),
    "gpt4-max_tokens": cap_above_4096(
        "max_tokens is too large: {}. This model supports at most 4096 completion tokens"
    ),
    "claude-max_tokens": cap_above_4096("max_tokens: {} > 4096, which is the maximum allowed number of output tokens"),
    "deepseek-max_tokens": cap_above_4096("Invalid max_tokens value, the valid range of max_tokens is [1, 4096]"),
    "groq-max_tokens": cap_above_4096("`max_tokens` must be less than or equal to `4096`"),
}


@each("field, rule", {name: (name.split("-")[1], rule) for name, rule in REFUSALS.items()})
def test_a_refused_parameter_is_adapted_remembered_and_logged(serve, provider, field, rule):
    provider.rules.append(rule)
    desk = serve("temperature = 0.3\nmax_tokens = 6000", LLM_REASONING_EFFORT="low")
    assert desk.user("alice").say("hi")["response"] == ANSWER
    assert desk.user("bob").say("hi")["response"] == ANSWER
    assert len(provider.refused) == 1
    assert all(asked.tools and (asked.cap or field == "max_tokens") for asked in provider.chats)
    advice = [line for line in desk.log.splitlines() if field in line.lower() and re.search("LLM_|agent file", line)]
    assert len(advice) == 1


def test_a_built_in_agent_runs_on_an_openai_reasoning_model(launch, provider):
    provider.rules += OPENAI.values()
    assert launch("serve", "travel-buddy", env=provider.env).user().say("hi")["response"] == ANSWER
    assert not 0 < provider.chats[-1].cap < 4000


def test_facts_are_extracted_where_a_reply_schema_is_refused(serve, provider):
    provider.rules.append(sent("response_format", error("This response_format type is unavailable now")))  # DeepSeek
    serve("[memory]").user().say("I am vegetarian and I live in Hue.")
    wait_until(lambda: any(asked.purpose == "facts" for asked in provider.accepted), "an extraction")


EFFORTS = {
    "default model": ({"LLM_MODEL": "z-ai/glm-5.3-flash"}, "low"),
    "chosen": ({"LLM_MODEL": "z-ai/glm-5.3-flash", "LLM_REASONING_EFFORT": "high"}, "high"),
    "other model": ({}, None),
}


@each("env, effort", EFFORTS)
def test_reasoning_effort(serve, provider, env, effort):
    serve(**env).user().say("hi")
    assert provider.chats[0].body.get("reasoning_effort") == effort


def test_the_extra_body_is_merged_and_null_removes(serve, provider):
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "max_tokens": 77}
    serve("temperature = 0.3\nmax_tokens = 500", LLM_EXTRA_BODY=json.dumps(extra | {"temperature": None})).user().say(
        "hi"
    )
    assert extra.items() <= provider.chats[0].body.items()
    assert "temperature" not in provider.chats[0].body


BAD = {"not JSON": ("LLM_EXTRA_BODY", "{top_k: 5"), "a list": ("LLM_EXTRA_BODY", "[1]")}


@each("name, value", BAD | {"not a number": ("LLM_REQUESTS_PER_MINUTE", "ten")})
def test_a_bad_setting_stops_the_start(launch, provider, name, value):
    done = launch.prepare("serve", env=provider.env | {name: value}).run(timeout=5)
    assert done.returncode != 0
    assert name in done.stderr


AZURE = "/openai/deployments/d{}?api-version=2024-10-21"
ADDRESSES = {
    "whole path": ("/v1/chat/completions", "sk-1", "/v1/chat/completions"),
    "quoted key": ("/v1/", '"sk-1"', "/v1/chat/completions"),
    "azure": (AZURE.format(""), "sk-1", AZURE.format("/chat/completions")),
    "azure whole path": (AZURE.format("/chat/completions"), "'sk-1'", AZURE.format("/chat/completions")),
}


@each("base, key, path", ADDRESSES)
def test_an_address_and_a_key_as_people_paste_them(serve, provider, base, key, path):
    serve(LLM_BASE_URL=provider.url + base, LLM_API_KEY=key).user().say("hi")
    asked = provider.chats[0]
    assert asked.path == path
    assert asked.azure_key == "sk-1" if "api-version" in base else asked.authorization == "Bearer sk-1"


def test_misspelt_names_in_dotenv_are_warned_of(launch, provider):
    meant = {"llm_model": "LLM_MODEL", "A2A_AGENT_X_APPROVALS": "A2A_AGENT_X_APPROVAL", "LLM_APIKEY": "LLM_API_KEY"}
    desk = launch.prepare("serve", env=provider.env)
    (desk.folder / ".env").write_text("".join(f"{name}=hunter2\n" for name in [*meant, "COMPOSE_PROFILES"]))
    lines = desk.start().log.splitlines()
    for wrong, right in meant.items():
        assert any(wrong in line and re.search(rf"{right}\b", line) for line in lines), wrong
    assert not re.search("hunter2|COMPOSE_PROFILES", desk.log)


def lacks_items(schema):
    if isinstance(schema, dict):
        return ("array" in str(schema.get("type")) and "items" not in schema) or lacks_items(list(schema.values()))
    return isinstance(schema, list) and any(map(lacks_items, schema))


def openai_tools(asked):
    if len(asked.tools) > 128:
        return error("Invalid 'tools': array too long. Expected an array with maximum length 128", param="tools")
    for name, function in asked.tools.items():
        schema = function["parameters"]
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"}:
            return error(f"Invalid schema for function '{name}': schema must have type 'object' and not have 'oneOf'")
        if lacks_items(schema):
            return error(f"Invalid schema for function '{name}': array schema missing items.")
    return None


def gemini_tools(asked):
    return lacks_items(asked.tools) and gemini_error("function_declarations[0].parameters.items: missing field.")


EITHER = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("city", "code")]
SCHEMAS = {
    "array": (openai_tools, tool("odd", {"city": {"type": "array"}})),
    "nullable array": (openai_tools, tool("odd", {"city": {"anyOf": [{"type": "array"}, {"type": "null"}]}})),
    "nested array": (gemini_tools, tool("odd", {"city": {"type": "array", "items": {"type": "array"}}})),
    "anyOf": (openai_tools, tool("odd", anyOf=EITHER)),
    "allOf": (openai_tools, tool("odd", allOf=EITHER)),
}


@each("rule, odd", SCHEMAS)
def test_a_refused_schema_is_repaired(serve, provider, tools, rule, odd):
    provider.rules.append(rule)
    tools.listed.append(odd)
    assert serve().user().say("hi")["response"] == ANSWER
    assert "city" in provider.chats[-1].tools["odd"]["parameters"]["properties"]


def test_150_tools(serve, provider, tools):
    provider.rules.append(openai_tools)
    tools.listed += [tool(f"tool_{number}") for number in range(148)]
    assert serve().user().say("hi")["response"] == ANSWER
    assert provider.chats[-1].tools


def test_check_sends_the_real_tools_and_reports_their_refusal(launch, provider, tools):
    provider.rules.append(
        when(lambda asked: "book" in asked.tools, body(422, {"error": "grammar is not valid"}))
    )  # TGI
    provider.rules.append(lambda asked: asked.tools and not asked.results and calls(call([*asked.tools][0], "{}")))
    code, said = run(launch, "check", "desk.toml", env=provider.env, files={"desk.toml": DESK + tools.toml})
    assert code == 1, said
    assert "grammar is not valid" in said


def test_each_request_begins_with_the_one_before(serve, provider):
    alice = serve("[memory]").user()
    alice.say("Hello")
    alice.http.post("/api/memory", json={"memory": "Allergic to peanuts"}).raise_for_status()
    provider.queue.append(calls(call("lookup", '{"topic": "menu"}')))
    alice.say("Any peanuts on the menu?")
    assert provider.chats[-1].user_text == "Any peanuts on the menu?"
    assert "Allergic to peanuts" in provider.chats[-1].notes
    for number, answer in enumerate([lambda card: alice.decide(card, False), lambda _: alice.say("no"), alice.decide]):
        provider.queue.append(calls(call("book", f'{{"party": {number + 2}}}', id=f"call_b{number}")))
        answer(alice.say("Book a table")["approvals"][0])
    alice.say("What time is it?")

    assert re.search(r"\d\d:\d\d", provider.chats[-1].notes)
    assert not re.search(r"\d\d:\d\d", provider.chats[-1].system)
    for before, after in pairwise(provider.chats):
        assert json.dumps(after.body["tools"]) == json.dumps(before.body["tools"])
        assert list(map(json.dumps, after.messages[: len(before.messages)])) == list(map(json.dumps, before.messages))
