"""The protocol's JSON objects, to and from what the API layer takes and gives."""

import math
from datetime import UTC, datetime
from typing import Any

from jobctl import limits
from jobctl.api.brokering import Handout, Report
from jobctl.api.pushing import RETRIES, Push
from jobctl.api.reservations import RESERVE_FOR
from jobctl.calls import payload
from jobctl.errors import InvalidInput
from jobctl.model.run import Run
from jobctl.model.values import naming, parse_instant, parse_name, storable

_SHORTEST_RESERVATION, _LONGEST_RESERVATION = 60, 86400
_MOST_RETRIES = 1_000_000
_ERRTYPE, _MESSAGE, _TRACE_LINES = 100, 1000, 50
_KEPT_IN_THE_RUN = frozenset(("jid", "jobtype", "args", "queue", "retry", "reserve_for", "failure"))


def as_object(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidInput(f"{what} must be a JSON object")
    return value


def parse_object(data: bytes, verb: str) -> dict[str, Any]:
    return as_object(payload.decode(data, verb), f"the argument of {verb}")


def text(fields: dict[str, Any], name: str, shortest: int = 1) -> str:
    value = fields.get(name)
    if type(value) is str and shortest <= len(value) <= limits.KEY and value.isprintable():
        return value
    expected = f"expected {shortest} to {limits.KEY} printable characters"
    raise InvalidInput(f"{name} = {value!r:.80}: {expected}" if name in fields else f"no {name}")


def _whole(fields: dict[str, Any], name: str, most: int) -> int | None:
    if (value := fields.get(name)) is not None and (type(value) is not int or value > most):
        raise InvalidInput(f"{name} = {value!r:.80}: expected a whole number up to {most}")
    return value


def arguments(job: dict[str, Any]) -> list[Any]:
    if not isinstance(args := job.get("args"), list):
        raise InvalidInput("args must be an array")
    return args


def reservation(job: dict[str, Any]) -> int:
    """In seconds."""
    seconds = _whole(job, "reserve_for", _LONGEST_RESERVATION)
    return max(seconds or RESERVE_FOR, _SHORTEST_RESERVATION)


def to_push(value: object) -> Push:
    """Clients fill in the protocol's defaults, so only another value overrides a job's file."""
    job = as_object(value, "a job")
    jid, jobtype, args = text(job, "jid", 8), text(job, "jobtype"), arguments(job)
    queue = at = None
    if job.get("queue") not in (None, "", "default"):
        with naming("queue", job["queue"]):
            if " " in (queue := parse_name(job["queue"])) or queue == "*":
                raise InvalidInput("FETCH could not name it")
    if job.get("at") not in (None, ""):
        with naming("at", job["at"]):
            at = parse_instant(job["at"], "UTC")
    if job.get("custom") is not None:
        as_object(job["custom"], "custom")
    retry = _whole(job, "retry", _MOST_RETRIES)
    seconds = reservation(job)
    return Push(
        *(jid, jobtype, args, queue, at),
        retries=None if retry is None or retry == RETRIES else max(0, retry),
        reserve_for=None if seconds == RESERVE_FOR else seconds,
        extra={k: v for k, v in job.items() if k not in _KEPT_IN_THE_RUN and v not in (None, "")},
    )


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


def from_handout(handout: Handout) -> dict[str, Any]:
    taken = handout.reservation
    held, job, fields = taken
    retries = job.retries if held.retries is None else held.retries
    seconds = min(max(taken.seconds, _SHORTEST_RESERVATION), _LONGEST_RESERVATION)
    message = {"jobtype": job.remote, "created_at": timestamp(held.created_at)} | fields
    message |= {
        "jid": taken.jid,
        "args": handout.args,
        "queue": held.queue,
        "retry": retries,
        "reserve_for": math.ceil(seconds),
        "enqueued_at": timestamp(held.scheduled_at),
    }
    if held.attempt > 1:
        remaining = max(0, retries - held.attempt + 1)
        message["failure"] = {"retry_count": held.attempt - 2, "remaining": remaining}
    return message


def to_failure(worker: str, failure: dict[str, Any]) -> Report:
    errtype = storable(str(failure.get("errtype") or "unknown"), _ERRTYPE)
    message = storable(str(failure.get("message") or "unknown"), _MESSAGE)
    lines = failure.get("backtrace")
    lines = lines[:_TRACE_LINES] if isinstance(lines, list) else []
    trace = "\n".join(storable(str(line), _MESSAGE).rstrip() for line in lines)
    error = f"{errtype}: {message}"
    return Report(worker, text(failure, "jid"), error, trace or error)


def from_failed_run(run: Run | None) -> tuple[str, str, list[str]]:
    """(errtype, message, backtrace). Python's last lines are the ones worth keeping."""
    if run is None:
        return "lost", "the run is no longer in the worker's history", []
    if not run.ended:
        return "interrupted", "the worker shut down", []
    errtype, message = run.reason or run.state, run.error or f"run {run.id} was {run.state}"
    if run.reason == "exception":
        errtype, _, rest = message.partition(": ")
        message = rest or message
    lines = (run.traceback or "").splitlines()[-_TRACE_LINES:]
    return errtype[:_ERRTYPE], message[:_MESSAGE], lines
