"""The SDK's exporters, which read the standard OTEL_* variables themselves."""

import importlib
import os
from typing import Any

from opentelemetry.sdk.metrics.export import MetricExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace.export import SpanExporter

from jobctl.errors import InvalidInput

_PACKAGES = {"http/protobuf": "http", "grpc": "grpc"}
_POINTS_AT_ONCE = 10_000  # collectors refuse a gRPC message over 4 MiB


def resource(node: str) -> Resource:
    own = Resource.create({"service.name": "jobctl", "service.instance.id": node})
    return own.merge(OTELResourceDetector().detect())  # the variables have the last word


def _module(signal: str, name: str) -> Any:
    protocol = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL")
    protocol = protocol or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
    if not (package := _PACKAGES.get(protocol)):
        raise InvalidInput(f"the OTLP protocol is {' or '.join(_PACKAGES)}, not {protocol!r}")
    try:
        return importlib.import_module(f"opentelemetry.exporter.otlp.proto.{package}.{name}")
    except ModuleNotFoundError:
        raise InvalidInput(f"install opentelemetry-exporter-otlp-proto-{package}") from None


def for_spans() -> SpanExporter:
    exporter: SpanExporter = _module("TRACES", "trace_exporter").OTLPSpanExporter()
    return exporter


def for_metrics() -> MetricExporter:
    module = _module("METRICS", "metric_exporter")
    exporter: MetricExporter = module.OTLPMetricExporter(max_export_batch_size=_POINTS_AT_ONCE)
    return exporter
