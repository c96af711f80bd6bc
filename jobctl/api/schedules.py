"""When jobs and expressions fire next, and how to say so."""

import heapq
import itertools
import json
from collections.abc import Iterator
from datetime import datetime

from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput
from jobctl.model import values
from jobctl.model.job import Job
from jobctl.model.planning import FOREVER, NEVER_PAUSED, Pause
from jobctl.model.schedule import runs_at_boot, schedule_of
from jobctl.store import listings, pauses, slots
from jobctl.store.slots import NEW, Standing


def of_expression(text: str, timezone: str) -> Job:
    """A stand-in job that has only this schedule. Raises InvalidInput."""
    if not isinstance(text, str):
        raise InvalidInput(f"expected a cron expression, got {text!r:.80}")
    with values.naming("timezone", timezone):
        job = Job(id="", cron=text, written=text, timezone=values.parse_zone(timezone))
    with values.naming("cron", text):
        schedule_of(job)
    return job


def coming(
    job: Job, after: float, pause: Pause = NEVER_PAUSED, standing: Standing = NEW
) -> Iterator[float]:
    """The slots that will run, as far as can be told now."""
    if not job.enabled or pause.until >= FOREVER or (schedule := schedule_of(job)) is None:
        return
    used = standing.runs if job.max_runs and standing.timing == job.timing else 0
    slot: float | None = max(after, pause.until - 0.001)
    for _ in itertools.count() if job.max_runs is None else range(job.max_runs - used):
        if slot is None or (slot := schedule.after(slot)) is None:
            return
        yield slot


def times(job: Job, slots: Iterator[float], count: int) -> list[datetime]:
    return [values.to_datetime(slot, job.timezone) for slot in itertools.islice(slots, count)]


def coming_of(space: Workspace, job: Job, after: float) -> Iterator[float]:
    """With the job's pause and its `max_runs` taken into account."""
    pause = pauses.in_force(space.db, after).get(job.id, NEVER_PAUSED)
    return coming(job, after, pause, slots.standings(space.db, [job.id]).get(job.id, NEW))


def agenda(space: Workspace, after: float) -> Iterator[tuple[float, str]]:
    """(slot, job id) of all jobs, in order."""
    scheduled = {row.job: row.definition for row in listings.everything(space.db) if row.timing}
    paused, standings = pauses.in_force(space.db, after), slots.standings(space.db, [*scheduled])
    series = []
    for job_id, definition in scheduled.items():
        job = Job(**json.loads(definition or ""))
        own = coming(job, after, paused.get(job_id, NEVER_PAUSED), standings.get(job_id, NEW))
        series.append(zip(own, itertools.repeat(job_id)))
    return heapq.merge(*series)


def in_english(job: Job) -> str:
    if runs_at_boot(job):
        return "once after each boot"
    if job.cron is not None:
        from jobctl.model.cron_words import describe

        return describe(job.cron)
    if job.every is not None:
        return f"every {job.written}" + "s" * (job.written or "").replace(".", "").isdecimal()
    if job.at is not None:
        return f"once, on {values.to_datetime(job.at, job.timezone):%Y-%m-%d at %H:%M:%S}"
    return "on demand"
