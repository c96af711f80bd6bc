"""For load balancers and Prometheus."""

from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from jobctl.api import metrics
from jobctl.api.daemon import problems
from jobctl.api.workspace import Workspace
from jobctl.errors import StoreError
from jobctl.web import outputs
from jobctl.web.backend import Backend, Reader
from jobctl.web.replies import Json

open_router = APIRouter(tags=["monitoring"])
router = APIRouter(tags=["monitoring"])


class _Collector:
    def __init__(self, space: Workspace) -> None:
        self._space = space

    def collect(self) -> Iterator[Metric]:
        for metric, samples in metrics.measure(self._space).items():
            kind = CounterMetricFamily if metric.is_counter else GaugeMetricFamily
            name = f"jobctl_{metric.name.replace('.', '_')}"
            family = kind(name, metric.description, labels=metric.labels, unit=metric.unit)
            for labels, value in samples.items():
                family.add_metric(labels, value)
            yield family


@open_router.get(
    "/healthz", response_model=outputs.Health, responses={503: {"model": outputs.Health}}
)
def health(request: Request) -> Json:
    """Needs no token, and so says no more than this."""
    backend: Backend = request.app.state.backend
    try:
        backend.check_store()
        healthy = not problems(backend.reader)
    except StoreError:
        healthy = False
    return Json({"healthy": healthy}, 200 if healthy else 503)


@router.get("/metrics", response_class=PlainTextResponse)
def prometheus_metrics(space: Reader) -> Response:
    return Response(generate_latest(_Collector(space)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
