"""Queues work that another program names by a type and a list of arguments."""

from typing import Any, NamedTuple
from urllib.parse import quote

from jobctl.calls import payload
from jobctl.errors import InvalidInput
from jobctl.model.job import Job
from jobctl.model.values import counted, parse_name
from jobctl.store import listings
from jobctl.store.database import Database
from jobctl.store.desk import check_arguments
from jobctl.store.enqueue import Request, enqueue

RETRIES = 25  # for a type that no file defines


class Push(NamedTuple):
    """What is None is left to the job's file."""

    jid: str
    jobtype: str
    args: list[Any]
    queue: str | None = None
    at: float | None = None
    retries: int | None = None
    reserve_for: int | None = None
    extra: dict[str, Any] | None = None  # handed to the worker as it came


def id_of(jobtype: str) -> str:
    """The job under which a type's runs are kept. Not every type is a valid id."""
    try:
        return parse_name(jobtype)
    except InvalidInput:
        return f"%{quote(jobtype, safe='', errors='replace')}"[:128]


def defined(db: Database, jobtype: str) -> Job | None:
    """None if no file defines the type. Raises if its job cannot take a run."""
    job_id = id_of(jobtype)
    if job := listings.find(db, job_id):
        if not job.enabled:
            raise InvalidInput(f"job {job_id!r} has enabled = false")
    elif listings.of_job(db, job_id):
        raise listings.unknown(db, job_id)
    return job


def bind(job: Job, args: list[Any]) -> list[str]:
    """Name the values after a function's parameters, or the keys of `args`, or their positions."""
    names = list(job.args if job.parameters is None else job.parameters["fields"])
    if len(args) > len(names) and job.is_function:
        takes = counted(len(names), "argument") + f" ({', '.join(names)})" * bool(names)
        hint = "; name them in its `args`" * (job.parameters is None)
        raise InvalidInput(f"job {job.id!r} takes {takes}, and got {len(args)}{hint}")
    names += map(str, range(len(names) + 1, len(args) + 1))
    text = payload.encode(dict(zip(names, args, strict=False)), "args")
    if f'"{payload.STREAM}":' in text:  # the job would wait for an iterator that nobody feeds
        raise InvalidInput(f"args: the key {payload.STREAM!r} is reserved")
    return check_arguments(job, [text])


def queue(db: Database, push: Push, job: Job | None, expires_at: float | None = None) -> int:
    """`job` is what `defined` gave. While a run with that jid is unfinished, it is the run."""
    job = job or Job(id=id_of(push.jobtype), remote=push.jobtype)
    retries = RETRIES if push.retries is None and not job.source else push.retries
    options = None
    if job.remote:
        own = {"jid": push.jid, "jobtype": job.remote, "reserve_for": push.reserve_for}
        options = payload.encode((push.extra or {}) | own, "the job's other fields")
    at = push.at if push.at and push.at > db.now() else None
    request = Request(
        at, expires_at, key=push.jid, queue=push.queue, options=options, retries=retries
    )
    return enqueue(db, job, bind(job, push.args), request)[0]
