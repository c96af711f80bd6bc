"""Spans and metrics, as a collector receives them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import wait_for
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from web_server import Web

from jobctl.store import outbox
from jobctl.telemetry.relay import MOST_WAITING

TRACE, CALLER = "ab" * 16, "cd" * 8
MODULE = """
    import os
    from jobctl import job

    @job
    def parent(ctx):
        return [os.environ["TRACEPARENT"], ctx.client.run("child")]

    @job(retries=1, backoff=0)
    def child(ctx):
        assert ctx.attempt == 2, "not yet"
        return os.environ["TRACEPARENT"]
"""


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body, collector = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if not collector.is_up.is_set():
            collector.is_up.wait(120)  # it hangs, and what it was sent is lost
            return
        if self.path == "/v1/traces":
            for each in ExportTraceServiceRequest.FromString(body).resource_spans:
                collector.resource = attributes(each.resource)
                collector.spans += each.scope_spans[0].spans
        else:
            for each in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                collector.metrics = {one.name: one for one in each.scope_metrics[0].metrics}
        self.send_response(200)
        self.end_headers()


def attributes(item):
    return {each.key: each.value.ListFields()[0][1] for each in item.attributes}


@pytest.fixture
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.spans, server.metrics, server.is_up = [], {}, threading.Event()
        server.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        server.env["no_proxy"] = "127.0.0.1"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.is_up.set()
        server.shutdown()


def test_each_attempt_is_a_span_in_the_callers_trace(either_site, collector):
    site = either_site
    collector.is_up.set()
    site.write("tasks.py", MODULE)
    site.job("quiet", command="true")
    # More series than the SDK keeps apart by default.
    site.write("many.toml", "".join(f'[jobs.j{n}]\ncommand = "true"\n' for n in range(2000)))
    site.env |= collector.env | {"OTEL_METRIC_EXPORT_INTERVAL": "1000", "OTEL_SERVICE_NAME": "shop"}
    with Web(site, daemon=True) as web:
        wait_for(lambda: web.get("api/jobs/parent").is_success)
        web.headers["traceparent"] = f"00-{TRACE}-{CALLER}-00"  # not sampled
        site.ended(web.trigger("quiet"))
        web.headers["traceparent"] = f"00-{TRACE}-{CALLER}-01"
        run = site.ended(web.trigger("parent"))
        seen_by_jobs = web.json(f"api/runs/{run.id}")["result"]

    wait_for(lambda: "parent" in [span.name for span in collector.spans])
    failed, child, parent = collector.spans
    assert {span.trace_id.hex() for span in collector.spans} == {TRACE}
    assert parent.parent_span_id.hex() == CALLER
    assert failed.parent_span_id == child.parent_span_id == parent.span_id
    assert seen_by_jobs == [f"00-{TRACE}-{span.span_id.hex()}-01" for span in (parent, child)]
    assert "not yet" in failed.status.message
    assert (attributes(child)["jobctl.attempt"], child.status.code) == (2, 0)
    assert parent.end_time_unix_nano / 1e9 == pytest.approx(run.ended_at, abs=0.001)
    assert collector.resource["service.name"] == "shop"

    def successes():
        points = runs.sum.data_points if (runs := collector.metrics.get("jobctl.runs")) else []
        return sum(
            each.as_double for each in points if attributes(each).get("state") == "succeeded"
        )

    wait_for(lambda: successes() == 3)
    assert {"jobctl.queue.depth", "jobctl.last_success.timestamp"} <= collector.metrics.keys()


def test_a_dead_collector_delays_nothing_and_gets_the_newest_spans_later(site, collector):
    def waiting():
        return site.space.db.value("SELECT count(*) FROM outbox")

    site.job("hello", command="true")
    site.env |= collector.env | {"OTEL_EXPORTER_OTLP_TIMEOUT": "1", "OTEL_METRICS_EXPORTER": "none"}
    site.start()
    client = site.client()
    client.run("hello", timeout=30)
    first = site.space.db.value("SELECT data FROM outbox")
    filler = json.loads(first) | {"parent_span": f"00-{TRACE}-{CALLER}-00"}  # never sent
    outbox.post(site.space.db, "trace", site.space.local.node_name, [filler] * MOST_WAITING)
    last = client.trigger("hello")
    last.result(timeout=30)
    wait_for(lambda: waiting() == MOST_WAITING)
    site.cli("status")

    collector.is_up.set()
    wait_for(lambda: waiting() == 0, 60)
    assert {attributes(span)["jobctl.run"] for span in collector.spans} == {last.id}
    assert not collector.spans[0].parent_span_id


def test_it_costs_nothing_when_off(site):
    site.job("hello", command='echo "[$TRACEPARENT]"')
    site.start()
    run = site.ended(site.client().trigger("hello").id)
    assert site.output(run.id) == b"[]\n"
    assert not site.pids("telemetry")
    assert site.space.db.value("SELECT count(*) FROM outbox") == 0
