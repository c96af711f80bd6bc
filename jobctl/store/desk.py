"""The ledger's side of `jobctl.calls`: used directly by a client, and by the runner for jobs."""

import json
from typing import Any

from jobctl import limits
from jobctl.calls import payload
from jobctl.errors import InvalidInput
from jobctl.model.arguments import check_fields
from jobctl.model.job import Job
from jobctl.model.tracing import is_traceparent
from jobctl.model.values import naming, parse_duration, parse_instant
from jobctl.store import endings, events, history, listings
from jobctl.store.database import Database
from jobctl.store.enqueue import Request, enqueue
from jobctl.store.news import News


def check_arguments(job: Job, texts: list[str]) -> list[str]:
    """Add the job's default arguments, and refuse any that the job cannot take."""
    checked: dict[str, str] = {}
    for index, text in enumerate(texts):
        if text in checked:
            continue
        try:
            values = json.loads(text)
            if type(values) is not dict:
                raise InvalidInput("the arguments must be a mapping of names to values")
            checked[text] = payload.encode(job.args | values, "arguments") if job.args else text
            if job.parameters is not None:
                check_fields(job.parameters, job.args | values)
            if not job.is_function and job.remote is None:
                _check_as_variables(checked[text])
        except InvalidInput as error:
            item = f", item {index}" if len(texts) > 1 else ""
            raise InvalidInput(f"job {job.id!r}{item}: {error}") from None
    return [checked[text] for text in texts] if job.args else texts


def _check_as_variables(text: str) -> None:
    if f'"{payload.STREAM}"' in text:
        raise InvalidInput("only a Python function can take an iterator")
    if len(text) > limits.VARIABLE:
        raise InvalidInput("a command's arguments are limited to 120 KiB, the size of a variable")


def check_priority(priority: object) -> None:
    if priority is not None and not (type(priority) is int and abs(priority) <= limits.PRIORITY):
        raise InvalidInput(f"priority = {priority!r}: expected a whole number within ±10^9")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value.isprintable()


def _moment(name: str, value: object, job: Job, now: float) -> float | None:
    """An instant, or for `delay` and `expires` a duration from now."""
    if value is None:
        return None
    with naming(name, value):
        if name == "at" or (name == "expires" and isinstance(value, str) and "-" in value[1:]):
            return parse_instant(value, job.timezone)
        return now + parse_duration(value)


def parse_request(job: Job, options: dict[str, Any], now: float) -> Request:
    if not options:
        return Request()
    if "at" in options and "delay" in options:
        raise InvalidInput("give a delay or a time, not both")
    when = "at" if "at" in options else "delay"
    key, trace = options.get("key"), options.get("trace")
    # In bytes, which is what PostgreSQL's indexes are limited in.
    if key is not None and not (_is_text(key) and 0 < len(key.encode()) <= limits.KEY):
        raise InvalidInput(f"key = {key!r:.80}: expected printable text of 1 to {limits.KEY} bytes")
    check_priority(options.get("priority"))
    return Request(
        at=_moment(when, options.get(when), job, now),
        expires_at=_moment("expires", options.get("expires"), job, now),
        priority=options.get("priority"),
        key=key,
        trace=trace if is_traceparent(trace) else None,
    )


class LedgerDesk:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._news = News(db)
        self.mark, self.wait = self._news.mark, self._news.wait

    def _find(self, job_id: str) -> Job:
        if job := listings.find(self._db, job_id):
            return job
        raise listings.unknown(self._db, job_id)

    def submit(
        self, job_id: str, arguments: list[str], options: dict[str, Any], parent: int | None = None
    ) -> list[int]:
        job = self._find(job_id)
        if not job.enabled:
            raise InvalidInput(f"job {job_id!r} has enabled = false")
        request = parse_request(job, options, self._db.now())
        if parent is not None:
            request = request._replace(parent=parent)
        return enqueue(self._db, job, check_arguments(job, arguments), request)

    def job_of(self, run: int) -> str:
        if type(run) is not int:
            raise InvalidInput(f"a run's id is a whole number, not {run!r:.80}")
        return history.get(self._db, run).job

    def outcomes(self, ids: list[int]) -> list[Any]:
        return history.outcomes(self._db, ids)

    def read(self, run: int, kind: str, cursor: int) -> list[Any]:
        page = events.after(self._db, run, [kind], cursor)
        return [(event.id, event.position, event.data.decode()) for event in page]

    def feed(self, run: int, kind: str, position: int, text: str) -> bool:
        with self._db.transaction():
            if history.get(self._db, run).ended:
                return False
            events.append(self._db, [(run, 0, self._db.now(), kind, position, text.encode())])
        return True

    def cancel(self, ids: list[int]) -> int:
        return endings.cancel(self._db, ids)

    def count(self, job: str | None, state: str | None, queue: str | None) -> int:
        for name, value in ("job", job), ("queue", queue):
            if value is not None and not _is_text(value):
                raise InvalidInput(f"{name} = {value!r:.80}: expected a name")
        return history.count(self._db, job, state, queue)

    def set_waiting(self, job: str, is_waiting: bool) -> None:
        """Only a caller that is itself a job has a place to give up."""

    def close(self) -> None:
        self._news.close()
