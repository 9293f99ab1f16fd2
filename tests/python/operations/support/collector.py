"""An OTLP/HTTP receiver that decodes with OpenTelemetry's own protobuf definitions."""

from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from harness import LoopbackServer, wait_until

# The SDK's own setting; by default it holds spans for five seconds.
PROMPT_EXPORT = {"OTEL_BSP_SCHEDULE_DELAY": "50"}


@dataclass(frozen=True)
class Span:
    name: str
    trace: str
    id: str
    parent: str
    service: str
    failed: bool
    attributes: dict


def _value(wrapped):
    kind = wrapped.WhichOneof("value")
    return [_value(item) for item in wrapped.array_value.values] if kind == "array_value" else getattr(wrapped, kind)


def _attributes(pairs):
    return {pair.key: _value(pair.value) for pair in pairs}


def _spans(body):
    for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        service = _attributes(resource.resource.attributes)["service.name"]
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
            failed = span.status.code == Status.STATUS_CODE_ERROR
            yield Span(span.name, *ids, service, failed, _attributes(span.attributes))


class Collector(LoopbackServer):
    def __init__(self):
        self.exports = []
        self.spans = []

    @property
    def env(self):
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, **PROMPT_EXPORT}

    @property
    def raw(self):
        """Everything that was exported, for searching."""
        return b"".join(export.body for export in self.exports).decode(errors="replace")

    def handle(self, request):
        self.exports.append(request)
        self.spans.extend(list(_spans(request.body)))
        request.send(b"", headers={"Content-Type": "application/x-protobuf"})

    def named(self, name):
        return wait_until(lambda: [span for span in self.spans if span.name == name], f"a span {name!r}")

    def trace_of(self, name):
        trace = self.named(name)[0].trace
        return [span for span in self.spans if span.trace == trace]

    def ancestors(self, span):
        """Names, from the parent up to the root."""
        parent = next((other for other in self.spans if other.id == span.parent), None)
        return [parent.name, *self.ancestors(parent)] if parent else []
