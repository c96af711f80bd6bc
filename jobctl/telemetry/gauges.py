"""Offers `api.metrics` to the SDK, which exports them on a thread of its own."""

from collections.abc import Iterator
from functools import partial

from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.metrics.view import View
from opentelemetry.sdk.resources import Resource

from jobctl.api import metrics
from jobctl.api.metrics import METRICS, Metric, Samples
from jobctl.api.workspace import Workspace
from jobctl.errors import StoreError

_MOST_SERIES = 1_000_000


def start(space: Workspace, resource: Resource, exporter: MetricExporter) -> MeterProvider:
    unread: dict[Metric, Samples] = {}

    def observe(metric: Metric, _: CallbackOptions) -> Iterator[Observation]:
        if metric is METRICS[0]:  # the SDK asks for each in turn, and one look serves them all
            try:
                unread.update(metrics.measure(space))
            except StoreError:
                unread[metrics.HEALTHY] = {(): 0}
        for labels, value in unread.pop(metric, {}).items():
            yield Observation(float(value), dict(zip(metric.labels, labels, strict=True)))

    reader = PeriodicExportingMetricReader(exporter)
    # By default the SDK lumps together all series past a metric's first 2,000.
    every_job = View(instrument_name="*", aggregation_cardinality_limit=_MOST_SERIES)
    provider = MeterProvider([reader], resource, shutdown_on_exit=False, views=[every_job])
    meter = provider.get_meter("jobctl")
    for each in METRICS:
        name, unit = f"jobctl.{each.name}", "s" if each.unit == "seconds" else ""
        if each.is_counter:
            meter.create_observable_counter(name, [partial(observe, each)], unit, each.description)
        else:
            meter.create_observable_gauge(name, [partial(observe, each)], unit, each.description)
    return provider
