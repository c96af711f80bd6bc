"""Queues."""

from fastapi import APIRouter

from jobctl.api import jobs, queues
from jobctl.web import inputs, outputs
from jobctl.web.backend import Reader, Writer
from jobctl.web.replies import Json

router = APIRouter(prefix="/queues", tags=["queues"])


@router.get("", response_model=list[outputs.Queue])
def list_queues(space: Reader) -> Json:
    return Json(queues.overview(space))


@router.post("/{name}/pause", status_code=204)
def pause_queue(space: Writer, name: str, body: inputs.Pause | None = None) -> None:
    """Its waiting runs stay, and none starts."""
    jobs.pause(space, queues.gates(space, [name]), body.duration if body else None)


@router.post("/{name}/resume", status_code=204)
def resume_queue(space: Writer, name: str) -> None:
    jobs.resume(space, queues.gates(space, [name]))
