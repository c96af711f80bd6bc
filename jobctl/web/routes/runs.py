"""Runs: looking, and acting on them."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from jobctl.api import browsing, runs
from jobctl.api.logs import RunReader
from jobctl.api.workspace import Workspace
from jobctl.store import history
from jobctl.web import inputs, outputs
from jobctl.web.backend import Reader, Writer
from jobctl.web.inputs import RunId
from jobctl.web.replies import Json

router = APIRouter(prefix="/runs", tags=["runs"])


class _Bytes(StreamingResponse):
    media_type = "text/plain"


def _brief(space: Workspace, run: int) -> Json:
    return Json(browsing.brief(space, history.get(space.db, run)))


def created(space: Workspace, run: int) -> Json:
    """For a route two levels below /api. The address is relative, so it holds under any prefix."""
    reply = _brief(space, run)
    reply.status_code, reply.headers["Location"] = 201, f"../../runs/{run}"
    return reply


@router.get("", response_model=list[outputs.Run])
def list_runs(space: Reader, query: Annotated[inputs.RunFilter, Query()]) -> Json:
    """The newest first. While there are more, the header `Link` leads to the next page."""
    page, has_more = browsing.run_page(space, **query.model_dump())
    if not has_more:
        return Json(page)
    following = urlencode(query.model_dump(exclude_none=True) | {"before": page[-1]["id"]})
    return Json(page, headers={"Link": f'<runs?{following}>; rel="next"'})


@router.get("/{id}", response_model=outputs.RunDetails)
def get_run(space: Reader, id: RunId) -> Json:
    """With its arguments, result, earlier attempts and the first 200 of its descendants."""
    return Json(browsing.run_in_full(space, id))


@router.get("/{id}/log", response_class=_Bytes)
def get_log(space: Reader, id: RunId) -> _Bytes:
    """The output so far, of every attempt, byte for byte."""
    reader = RunReader(space.db, history.get(space.db, id).id)
    return _Bytes(event.data for event in reader.more())


@router.post("/{id}/change", response_model=outputs.Run)
def change_run(space: Writer, id: RunId, body: inputs.RunChange) -> Json:
    """Give a waiting run another time or priority."""
    runs.change(space, id, body.at, body.priority)
    return _brief(space, id)


@router.post("/{id}/cancel", response_model=outputs.Run)
def cancel_run(space: Writer, id: RunId) -> Json:
    """A running run is asked to stop, and ends later. One that has ended stays as it is."""
    runs.cancel(space, [id])
    return _brief(space, id)


@router.post("/{id}/approve", response_model=outputs.Run)
def approve_run(space: Writer, id: RunId) -> Json:
    runs.approve(space, [id])
    return _brief(space, id)


@router.post("/{id}/rerun", status_code=201, response_model=outputs.Run)
def rerun(space: Writer, id: RunId) -> Json:
    """Queue a new run with the same arguments."""
    [run] = runs.rerun(space, [history.get(space.db, id)])
    return created(space, run)
