"""The state of the whole."""

from typing import Annotated

from fastapi import APIRouter, Query

from jobctl.api import cluster
from jobctl.api.dashboard import overview
from jobctl.web import outputs
from jobctl.web.backend import Reader, Shared
from jobctl.web.replies import Json

router = APIRouter(tags=["status"])


@router.get("/overview", response_model=outputs.Overview)
def get_overview(space: Reader, hours: Annotated[int, Query(ge=1, le=24 * 90)] = 24) -> Json:
    """Health, unfinished runs, failing jobs, and outcomes by the hour."""
    return Json(overview(space, hours))


@router.get("/timeline", response_model=outputs.Timeline)
def get_timeline(backend: Shared, minutes: Annotated[int, Query(ge=1, le=10080)] = 60) -> Json:
    """Up to ten jobs that ran or will run within so many minutes of now."""
    return Json(backend.timeline.around_now(minutes * 60.0))


@router.get("/nodes", response_model=list[outputs.Node])
def list_nodes(space: Reader) -> Json:
    return Json(cluster.nodes(space))
