"""What an OTLP receiver is sent."""

import base64
import json

import pytest

from harness import call, consult, fail, wait_until
from operations.support.collector import PROMPT_EXPORT
from operations.support.commands import HEADLINE, OFFLINE, a2a_send
from operations.support.servers import Refusing, Silent, nowhere

TURN = "invoke_agent desk"
CONTENT = ["asks-for-marzipan", "delegated-words", "tool-argument", "lantern", "final-answer"]


@pytest.fixture
def busy_turn(launch, model, agent, notes):
    """Runs one turn with a delegation and a tool call, then stops the server, which flushes its spans."""

    def run(env):
        desk = launch.agent(notes.toml(), env=model.env | agent.env() | env).wait_ready()
        model.queue(consult("helper", "delegated-words") + call("read_note", text="tool-argument"), "final-answer")
        reply = desk.user().say("asks-for-marzipan")
        assert desk.stop() == 0
        return reply

    return run


def test_one_trace_spans_three_agents_and_their_tools(launch, collector):
    system = launch("up", env=OFFLINE | collector.env).wait_ready()
    system.user().say(HEADLINE)
    system.stop()

    trace = collector.trace_of("invoke_agent trip-concierge")
    ids = {span.id for span in trace}
    assert [span.name for span in trace if span.parent not in ids] == ["invoke_agent trip-concierge"]
    # A specialist appears twice: as the caller's delegation and as its own turn.
    assert collector.ancestors(collector.named("execute_tool plan_trip")[0])[-3:] == [
        "invoke_agent travel-buddy",
        "invoke_agent travel-buddy",
        "invoke_agent trip-concierge",
    ]
    model_callers = {collector.ancestors(span)[0] for span in trace if span.name == "chat offline"}
    assert model_callers == {f"invoke_agent {name}" for name in ("trip-concierge", "travel-buddy", "restaurant")}
    assert "execute_tool sector_week" in {span.name for span in trace}


def test_spans_follow_the_genai_conventions(busy_turn, collector):
    reply = busy_turn(collector.env | {"OTEL_SERVICE_NAME": "front-office"})

    trace = collector.trace_of(TURN)
    assert sorted(span.name for span in trace) == [
        "chat scripted",
        "chat scripted",
        "execute_tool read_note",
        TURN,
        "invoke_agent helper",
    ]
    subjects = {"chat": "gen_ai.request.model", "execute_tool": "gen_ai.tool.name", "invoke_agent": "gen_ai.agent.name"}
    for span in trace:
        operation, subject = span.name.split()
        assert span.attributes["gen_ai.operation.name"] == operation
        assert span.attributes[subjects[operation]] == subject
        assert collector.ancestors(span) == ([] if span.name == TURN else [TURN])
        assert (span.service, span.failed) == ("front-office", False)
    turn = collector.named(TURN)[0].attributes
    assert (turn["user.id"], turn["gen_ai.conversation.id"]) == ("alice", "s1")
    assert reply["request_id"] in turn.values()


def test_model_spans_carry_the_usage_that_the_model_reported(busy_turn, collector):
    busy_turn(collector.env)

    first, second = (span.attributes for span in collector.named("chat scripted"))
    assert first["gen_ai.provider.name"] == "openai"
    assert (first["gen_ai.usage.output_tokens"], second["gen_ai.usage.output_tokens"]) == (2, 1)
    assert 0 < first["gen_ai.usage.input_tokens"] < second["gen_ai.usage.input_tokens"]


def test_traceparent_goes_to_agents_and_tool_servers(busy_turn, collector, agent, notes):
    busy_turn(collector.env)

    for name, headers in [
        ("invoke_agent helper", agent.received[0].headers),
        ("execute_tool read_note", notes.calls[0].headers),
    ]:
        span = collector.named(name)[0]
        assert headers["traceparent"] == f"00-{span.trace}-{span.id}-01"


def test_each_turn_has_its_own_trace_unless_the_caller_brings_one(launch, collector):
    desk = launch.agent(env=OFFLINE | collector.env)
    alice = desk.user()
    alice.say("one")
    alice.stream("two")
    alice.http.headers["traceparent"] = f"00-{'a' * 32}-{'b' * 16}-01"
    a2a_send(alice, "three")
    desk.stop()

    first, second, third = collector.named(TURN)
    assert first.trace != second.trace
    assert (third.trace, third.parent) == ("a" * 32, "b" * 16)


@pytest.mark.parametrize(("setting", "expected"), [({}, CONTENT), ({"TRACE_CONTENT": "0"}, [])], ids=["on", "off"])
def test_content_can_be_left_out(busy_turn, collector, setting, expected):
    busy_turn(collector.env | setting)

    assert len(collector.trace_of(TURN)) == 5
    assert [text for text in CONTENT if text in collector.raw] == expected


def test_failures_are_marked_and_quote_no_content_when_it_is_off(launch, model, notes, collector):
    notes.result = {"content": [{"type": "text", "text": "No note about marzipan."}], "isError": True}
    desk = launch.agent(notes.toml(), env=model.env | collector.env | {"TRACE_CONTENT": "0"}).wait_ready()
    model.queue(call("read_note"), fail())
    assert desk.user().stream("hello")[-1]["type"] == "error"
    desk.stop()

    failed = sorted(span.name for span in collector.spans if span.failed)
    assert failed == ["chat scripted", "execute_tool read_note", TURN]
    assert "marzipan" not in collector.raw


@pytest.mark.parametrize("address", ["LANGFUSE_HOST", "LANGFUSE_BASE_URL"])
def test_the_langfuse_variables_turn_tracing_on(busy_turn, collector, address):
    busy_turn({address: f"{collector.url}/", "LANGFUSE_PUBLIC_KEY": "pk-lf-1", "LANGFUSE_SECRET_KEY": "sk-lf-2"})

    for span in collector.trace_of(TURN):
        assert (span.attributes["user.id"], span.attributes["session.id"]) == ("alice", "s1")
    assert collector.named("chat scripted")[0].attributes["langfuse.observation.type"] == "generation"
    export = collector.exports[0]
    assert export.path == "/api/public/otel/v1/traces"
    assert export.headers["Authorization"] == "Basic " + base64.b64encode(b"pk-lf-1:sk-lf-2").decode()


def test_the_standard_switch_sends_nothing(busy_turn, collector):
    busy_turn(collector.env | {"OTEL_SDK_DISABLED": "true"})
    assert collector.exports == []


def test_two_of_the_three_langfuse_variables_send_nothing(busy_turn, collector):
    busy_turn({"LANGFUSE_HOST": collector.url, "LANGFUSE_PUBLIC_KEY": "pk-lf-1"})
    assert collector.exports == []


@pytest.mark.parametrize(
    ("variable", "path", "expected"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "/otlp/", "/otlp/v1/traces"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "/spans", "/spans"),
    ],
)
def test_the_standard_variables_are_read_from_the_env_file_too(launch, collector, variable, path, expected):
    desk = launch.prepare("serve", "travel-buddy", env=OFFLINE)
    (desk.folder / ".env").write_text(f"{variable}={collector.url}{path}\nOTEL_EXPORTER_OTLP_HEADERS=a=1,b=x%20y\n")
    desk.start().user().say("hello")
    desk.stop()

    export = collector.exports[0]
    assert (export.path, export.headers["a"], export.headers["b"]) == (expected, "1", "x y")


def test_turns_do_not_wait_for_a_collector_that_hangs(launch, serving):
    silent = serving(Silent())
    patient = {"OTEL_EXPORTER_OTLP_ENDPOINT": silent.url, "OTEL_EXPORTER_OTLP_TIMEOUT": "600000"}
    alice = launch.agent(env=OFFLINE | PROMPT_EXPORT | patient).user()
    alice.say("hello")
    wait_until(lambda: silent.requests, "an export")

    assert [alice.say("hello")["status"] for _ in range(10)] == ["success"] * 10


def test_a_collector_that_is_down_spoils_neither_turns_nor_shutdown(busy_turn):
    assert busy_turn({"OTEL_EXPORTER_OTLP_ENDPOINT": nowhere(), **PROMPT_EXPORT})["response"] == "final-answer"


def test_a_refused_export_is_logged(launch, serving):
    desk = launch.agent(env=OFFLINE | PROMPT_EXPORT | {"OTEL_EXPORTER_OTLP_ENDPOINT": serving(Refusing(401)).url})
    desk.user().say("hello")

    def complaints():
        return [line for line in desk.log.splitlines() if "export" in line.lower() and line.endswith("}")]

    assert json.loads(wait_until(complaints, "a line about the export")[0])["level"] in ("WARN", "ERROR")
