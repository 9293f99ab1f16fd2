"""One provider for each API. Replies are built from the official SDKs' types, and requests are checked against them.

A request that breaks a type or a documented rule gets HTTP 400 and is noted in `problems`, which fails the test.
"""

import copy
import json
import re
import threading
from collections import deque
from dataclasses import dataclass, field
from itertools import count

from anthropic import types as claude
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types import ErrorObject, responses
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from harness import LoopbackServer
from harness.model import unpaired

from .params import mismatches

ANSWER = "Here you are."
FRESH, CACHED, OUTPUT = 200, 1000, 50
LOOKUP, BOOK = ("lookup", {"topic": "phở"}), ("book", {"party": 4})
THOUGHT = "Let me think."
# Every signature and encrypted block begins so.
SEAL = "sealed-"
NAME = re.compile(r"[a-zA-Z0-9_-]+")
_numbers = count(1)


@dataclass
class Reply:
    text: str = ""
    calls: tuple = ()
    thinks: bool = False
    # By the limit of tokens: the last call's arguments stop halfway.
    is_cut: bool = False
    # After the text and the calls: "error" for an error event, "hangup" for nothing more.
    breaks: str | None = None
    # Awaited after the text and the calls.
    gate: threading.Event | None = None
    id_form: str = "call_{}"

    def written_calls(self):
        for place, (name, arguments) in enumerate(self.calls, 1):
            text, is_cut = json.dumps(arguments, ensure_ascii=False), self.is_cut and place == len(self.calls)
            yield self.id_form.format(next(_numbers)), name, text[:-1] if is_cut else text, is_cut


@dataclass
class Refusal:
    status: int
    message: str = "No."
    headers: dict = field(default_factory=dict)
    code: str | None = None


@dataclass
class Asked:
    path: str
    headers: object
    body: dict
    # Each as (id, name, arguments), as {id: text} and as (media type, base64).
    calls: list = field(default_factory=list)
    results: dict = field(default_factory=dict)
    images: list = field(default_factory=list)

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


def pieces(text):
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def seal():
    return f"{SEAL}{next(_numbers):06}"


def objects(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects(inner)


def of_type(value, *kinds):
    return [found for found in objects(value) if found.get("type") in kinds]


def from_data_url(url):
    return re.fullmatch(r"data:(.+);base64,(.+)", url).groups()


def wire(model, /, **fields):
    return model.model_validate(fields).to_dict(mode="json")


# Where a stream may wait or break.
PAUSE = object()


class Fake(LoopbackServer):
    """Refuses by `rule`. Otherwise it answers from `queue`, and then with `ANSWER`."""

    provider: str
    route: str
    overflow: Refusal

    def __init__(self):
        self.key = f"sk-test-{next(_numbers):06}-never-shown"
        self.queue, self.rule = deque(), lambda _: None
        self.requests, self.problems = [], []
        # What it signed or encrypted, by the seal.
        self.sealed = {}

    @property
    def variable(self):
        return f"KEY_{self.port}"

    @property
    def env(self):
        return {self.variable: self.key}

    def toml(self, table="[model]", path="/v1"):
        return (
            f'{table}\nprovider = "{self.provider}"\nname = "model-{self.port}"\n'
            f'base_url = "{self.url}{path}"\napi_key_env = "{self.variable}"\n'
        )

    def handle(self, request):
        self.requests.append(asked := Asked(request.path, request.headers, request.json()))
        if not request.path.partition("?")[0].endswith(self.route):
            return self._refuse(request, Refusal(404, "Not found"))
        if refusal := self.rule(asked):
            return self._refuse(request, refusal)
        if problems := self.mismatches(asked.body) or list(self.read(asked)):
            self.problems += problems
            return self._refuse(request, Refusal(400, problems[0]))
        reply = self.queue.popleft() if self.queue else Reply(ANSWER)
        if isinstance(reply, Refusal):
            return self._refuse(request, reply)
        request.start_stream()
        for event in self.events(reply, asked):
            if event is not PAUSE:
                self._send(request, event)
                continue
            if reply.gate:
                reply.gate.wait(20)
            if reply.breaks == "error":
                self._send(request, self.error_event())
            if reply.breaks:
                break
        return request.end_stream()

    def _send(self, request, event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        request.send_chunk(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def _refuse(self, request, refusal):
        request.send_json(self.error(refusal), refusal.status, refusal.headers)

    def error(self, refusal):
        kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
        return {"error": wire(ErrorObject, message=refusal.message, type=kind, code=refusal.code, param=None)}


class Chat(Fake):
    """When it thinks, it signs as Gemini does: the first call of a step, in `extra_content`."""

    provider, route = "openai", "/chat/completions"
    overflow = Refusal(400, "This model's maximum context length is 2000 tokens.", code="context_length_exceeded")

    def mismatches(self, body):
        body = copy.deepcopy(body)
        for call in of_type(body["messages"], "function"):
            call.pop("extra_content", None)
        return mismatches(body, CompletionCreateParamsStreaming)

    def read(self, asked):
        messages = asked.body["messages"]
        yield from filter(None, [unpaired(messages)])
        turn_start = max(place for place, message in enumerate(messages) if message["role"] == "user")
        for place, message in enumerate(messages):
            if message["role"] == "tool":
                asked.results[message["tool_call_id"]] = message["content"]
            for position, call in enumerate(message.get("tool_calls", [])):
                asked.calls.append((call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])))
                signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
                if signature and signature not in self.sealed:
                    yield "Corrupted thought signature."
                if self.sealed and not signature and position == 0 and place > turn_start:
                    yield "Function call is missing a thought_signature in functionCall parts."
        asked.images = [from_data_url(part["image_url"]["url"]) for part in of_type(messages, "image_url")]

    def events(self, reply, asked):
        def chunk(**fields):
            head = {"id": "chatcmpl-1", "created": 1, "model": asked.body["model"], "object": "chat.completion.chunk"}
            return wire(ChatCompletionChunk, **head, **fields)

        def delta(finish=None, **fields):
            return chunk(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])

        yield delta(role="assistant", content="", refusal=None)
        yield from (delta(content=piece) for piece in pieces(reply.text))
        for index, (id, name, arguments, _) in enumerate(reply.written_calls()):
            call = {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}}
            if reply.thinks and index == 0:
                call["extra_content"] = self.sealed[signature] = {
                    "google": {"thought_signature": (signature := seal())}
                }
            yield delta(tool_calls=[call])
            yield from (delta(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in pieces(arguments))
        yield PAUSE
        yield delta("length" if reply.is_cut else "tool_calls" if reply.calls else "stop")
        if asked.body.get("stream_options", {}).get("include_usage"):
            usage = {"prompt_tokens": FRESH + CACHED, "prompt_tokens_details": {"cached_tokens": CACHED}}
            yield chunk(
                choices=[], usage=usage | {"completion_tokens": OUTPUT, "total_tokens": FRESH + CACHED + OUTPUT}
            )
        yield "[DONE]"

    def error_event(self):
        return self.error(Refusal(500, "The server had an error while processing your request."))


class Responses(Fake):
    provider, route = "openai-responses", "/responses"
    overflow = Refusal(400, "Your input exceeds the context window of this model.", code="context_length_exceeded")

    def mismatches(self, body):
        return mismatches(body, ResponseCreateParamsStreaming)

    def read(self, asked):
        items = asked.body["input"]
        if asked.body.get("store") is not False or "previous_response_id" in asked.body:
            yield "The conversation would be stored at the provider."
        ids = [item["id"] for item in items if "id" in item]
        if len(ids) != len(set(ids)):
            yield "Duplicate item found. Remove duplicate items from your input and try again."
        for item, following in zip(items, [*items[1:], {}], strict=True):
            match item.get("type"):
                case "reasoning":
                    if self.sealed.get(item.get("encrypted_content")) != item:
                        yield f"The encrypted content for item {item['id']} could not be verified."
                    if following.get("role") != "assistant" and following.get("type") not in (
                        "function_call",
                        "reasoning",
                    ):
                        yield "A reasoning item was provided without its required following item."
                case "function_call":
                    asked.calls.append((item["call_id"], item["name"], json.loads(item["arguments"])))
                    if len(item["call_id"]) > 64:
                        yield "Invalid 'call_id': string too long."
                case "function_call_output":
                    asked.results[item["call_id"]] = str(item["output"])
        if [id for id, *_ in asked.calls] != list(asked.results):
            yield "No tool output found for function call."
        asked.images = [from_data_url(part["image_url"]) for part in of_type(items, "input_image")]

    def events(self, reply, asked):
        numbers, output = count(), []

        def event(model, kind, **fields):
            return wire(model, type=f"response.{kind}", sequence_number=next(numbers), **fields)

        def response(status, **fields):
            head = {"id": "resp_1", "object": "response", "created_at": 1, "model": asked.body["model"], "tools": []}
            return (
                head | {"status": status, "output": output, "parallel_tool_calls": True, "tool_choice": "auto"} | fields
            )

        def added(item):
            return event(
                responses.ResponseOutputItemAddedEvent, "output_item.added", output_index=len(output), item=item
            )

        def done(item):
            output.append(item)
            return event(
                responses.ResponseOutputItemDoneEvent, "output_item.done", output_index=len(output) - 1, item=item
            )

        yield event(responses.ResponseCreatedEvent, "created", response=response("in_progress"))
        if reply.thinks:
            item = {"type": "reasoning", "id": f"rs_{next(_numbers)}", "summary": []}
            yield added(item | {"encrypted_content": "incomplete"})
            item |= {"summary": [{"type": "summary_text", "text": THOUGHT}], "encrypted_content": seal()}
            self.sealed[item["encrypted_content"]] = item
            yield done(item)
        if reply.text:
            item = {"type": "message", "id": f"msg_{next(_numbers)}", "role": "assistant"}
            at = {"item_id": item["id"], "output_index": len(output), "content_index": 0}
            part = {"type": "output_text", "text": "", "annotations": []}
            yield added(item | {"status": "in_progress", "content": []})
            yield event(responses.ResponseContentPartAddedEvent, "content_part.added", part=part, **at)
            for piece in pieces(reply.text):
                yield event(responses.ResponseTextDeltaEvent, "output_text.delta", delta=piece, logprobs=[], **at)
            yield event(responses.ResponseTextDoneEvent, "output_text.done", text=reply.text, logprobs=[], **at)
            status = "incomplete" if reply.is_cut else "completed"
            yield done(item | {"status": status, "content": [part | {"text": reply.text}]})
        for id, name, arguments, is_cut in reply.written_calls():
            item = {"type": "function_call", "id": f"fc_{next(_numbers)}", "call_id": id, "name": name}
            at = {"item_id": item["id"], "output_index": len(output)}
            yield added(item | {"arguments": "", "status": "in_progress"})
            for piece in pieces(arguments):
                kind = responses.ResponseFunctionCallArgumentsDeltaEvent
                yield event(kind, "function_call_arguments.delta", delta=piece, **at)
            yield done(item | {"arguments": arguments, "status": "incomplete" if is_cut else "completed"})
        yield PAUSE
        usage = {
            "input_tokens": FRESH + CACHED,
            "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": 0},
            "output_tokens": OUTPUT,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": FRESH + CACHED + OUTPUT,
        }
        if reply.is_cut:
            cut = response("incomplete", usage=usage, incomplete_details={"reason": "max_output_tokens"})
            yield event(responses.ResponseIncompleteEvent, "incomplete", response=cut)
        else:
            yield event(responses.ResponseCompletedEvent, "completed", response=response("completed", usage=usage))

    def error_event(self):
        return wire(responses.ResponseErrorEvent, type="error", code="server_error", message="Oops", sequence_number=99)


class Messages(Fake):
    provider, route = "anthropic", "/v1/messages"
    overflow = Refusal(400, "prompt is too long: 2500 tokens > 2000 maximum")
    cache_writes = 0

    def __init__(self):
        super().__init__()
        self._written_after = {}

    def mismatches(self, body):
        return mismatches(body, MessageCreateParamsStreaming)

    def read(self, asked):
        messages, waiting = asked.body["messages"], []
        if "anthropic-version" not in asked.headers:
            yield "anthropic-version: header is required"
        if sum("cache_control" in block for block in objects(asked.body)) > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."
        if any(not block["text"].strip() for block in of_type(asked.body, "text")):
            yield "text content blocks must contain non-whitespace text"
        if not messages[0]["role"] == messages[-1]["role"] == "user" or not all(m["content"] for m in messages):
            yield "messages must have content, and begin and end with the user's"
        for message in messages:
            blocks = message["content"]
            answered = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            if set(answered) != set(waiting) or len(of_type(blocks, "tool_result")) != len(waiting):
                yield "`tool_use` ids were found without `tool_result` blocks immediately after"
            waiting = [block["id"] for block in of_type(blocks, "tool_use")]
            asked.calls += [(block["id"], block["name"], block["input"]) for block in of_type(blocks, "tool_use")]
            asked.results |= {block["tool_use_id"]: str(block["content"]) for block in of_type(blocks, "tool_result")}
            thoughts = of_type(blocks, "thinking", "redacted_thinking")
            if thoughts and thoughts != self.sealed.get(thoughts[0].get("signature")):
                yield "`thinking` or `redacted_thinking` blocks cannot be modified"
            if thoughts != blocks[: len(thoughts)] or thoughts == blocks:
                yield "`thinking` blocks must begin a message, and cannot end it"
        ids = [id for id, *_ in asked.calls]
        if len(ids) != len(set(ids)) or not all(map(NAME.fullmatch, ids)):
            yield f"`tool_use` ids must be unique and match pattern '^{NAME.pattern}$'"
        asked.images = [
            (image["source"]["media_type"], image["source"]["data"]) for image in of_type(messages, "image")
        ]

    def conversation_check(self, asked):
        """A rule, from `BetaThinkingBlockBindingParam`: the messages before a thinking block may not change."""
        messages = asked.body["messages"]
        for place, message in enumerate(messages):
            for block in of_type(message, "thinking"):
                if self._written_after[block["signature"]] != unmarked(messages[:place]):
                    return Refusal(400, f"messages.{place}.content.0: Invalid `signature` in `thinking` block")
        return None

    def events(self, reply, asked):
        indexes = count()

        def block(start, deltas):
            index = next(indexes)
            yield wire(claude.RawContentBlockStartEvent, type="content_block_start", index=index, content_block=start)
            for delta in deltas:
                yield wire(claude.RawContentBlockDeltaEvent, type="content_block_delta", index=index, delta=delta)
            yield wire(claude.RawContentBlockStopEvent, type="content_block_stop", index=index)

        usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": asked.body["model"], "content": []}
        message["usage"] = usage | {"cache_creation_input_tokens": self.cache_writes}
        yield wire(claude.RawMessageStartEvent, type="message_start", message=message)
        yield {"type": "ping"}
        if reply.thinks:
            signature, redacted = seal(), {"type": "redacted_thinking", "data": seal()}
            self.sealed[signature] = [{"type": "thinking", "thinking": THOUGHT, "signature": signature}, redacted]
            self._written_after[signature] = unmarked(asked.body["messages"])
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(THOUGHT)]
            deltas.append({"type": "signature_delta", "signature": signature})
            yield from block({"type": "thinking", "thinking": "", "signature": ""}, deltas)
            yield from block(redacted, [])
        if reply.text:
            yield from block(
                {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(reply.text)]
            )
        for id, name, arguments, _ in reply.written_calls():
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *pieces(arguments)]]
            yield from block({"type": "tool_use", "id": id, "name": name, "input": {}}, deltas)
        yield PAUSE
        stop = {"stop_reason": "max_tokens" if reply.is_cut else "tool_use" if reply.calls else "end_turn"}
        yield wire(claude.RawMessageDeltaEvent, type="message_delta", delta=stop, usage={"output_tokens": OUTPUT})
        yield wire(claude.RawMessageStopEvent, type="message_stop")

    def error(self, refusal):
        kinds = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
        kind = kinds.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
        return wire(claude.ErrorResponse, type="error", error={"type": kind, "message": refusal.message})

    def error_event(self):
        return self.error(Refusal(529, "Overloaded"))


def unmarked(value):
    value = copy.deepcopy(value)
    for block in objects(value):
        block.pop("cache_control", None)
    return value


FAKES = {fake.provider: fake for fake in (Chat, Responses, Messages)}
