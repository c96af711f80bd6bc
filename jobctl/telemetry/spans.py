"""Turns ended attempts into spans, with the ids that the runner gave their jobs."""

from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from jobctl.model.values import redact, storable


class _GivenIds(IdGenerator):
    traceparent = ""

    def generate_trace_id(self) -> int:
        return int(self.traceparent.split("-")[1], 16)

    def generate_span_id(self) -> int:
        return int(self.traceparent.split("-")[2], 16)


def _attributes(ending: dict[str, Any]) -> dict[str, Any]:
    late = max(0.0, ending["started_at"] - ending["scheduled_at"])
    attributes = {
        "jobctl.job": ending["job"],
        "jobctl.run": ending["run"],
        "jobctl.attempt": ending["attempt"],
        "jobctl.state": "retrying" if ending["state"] == "queued" else ending["state"],
        "jobctl.lateness": late if ending["attempt"] == 1 else None,
        "error.type": ending["reason"] if ending["state"] != "cancelled" else None,
        "process.exit.code": ending["exit_code"],
    }
    return {name: value for name, value in attributes.items() if value is not None}


class Sender:
    """Exports each batch itself, since the outbox must learn whether it arrived."""

    def __init__(self, resource: Resource, exporter: SpanExporter) -> None:
        self._exporter, self._ids, self._batch = exporter, _GivenIds(), InMemorySpanExporter()
        provider = TracerProvider(resource=resource, id_generator=self._ids)
        provider.add_span_processor(SimpleSpanProcessor(self._batch))
        self._tracer = provider.get_tracer("jobctl")

    def _record(self, ending: dict[str, Any]) -> None:
        self._ids.traceparent = ending["span"]
        caller = {"traceparent": ending["parent_span"] or ""}
        attributes = _attributes(ending)
        span = self._tracer.start_span(
            ending["job"],
            TraceContextTextMapPropagator().extract(caller),
            SpanKind.CONSUMER,
            attributes,
            start_time=round(ending["started_at"] * 1e9),
        )
        if "error.type" in attributes:
            error = redact(storable(ending["error"] or ending["reason"], 1000))
            span.set_status(StatusCode.ERROR, error)
        span.end(round(ending["ended_at"] * 1e9))

    def send(self, endings: list[dict[str, Any]]) -> bool:
        self._batch.clear()
        for ending in endings:
            self._record(ending)
        sampled = self._batch.get_finished_spans()
        return not sampled or self._exporter.export(sampled) is SpanExportResult.SUCCESS
