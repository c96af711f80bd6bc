"""next."""

import time
from contextlib import closing
from itertools import islice
from typing import Annotated

from jobctl.api import jobs, schedules, times
from jobctl.api.workspace import Workspace
from jobctl.cli import output, wording
from jobctl.cli.options import Json, job_argument, option
from jobctl.errors import InvalidInput, NotFound
from jobctl.model import values
from jobctl.model.job import Job
from jobctl.store.places import Places


def _job_or_expression(places: Places, text: str, timezone: str) -> Job:
    """An expression needs no state, so it is tried first."""
    try:
        return schedules.of_expression(text, timezone)
    except InvalidInput as not_an_expression:
        with closing(Workspace(places)) as space:
            (files := space.for_files()).sync()
            try:
                job = files.job(text)
            except NotFound:
                if " " in text.strip() or text.startswith(("@", "*")):
                    raise not_an_expression from None
                raise
            if job.id in jobs.paused(files):
                output.warn(f"{job.id} is paused, and skips its times while that lasts")
            return job


def next_times(
    places: Places,
    what: Annotated[
        str | None, job_argument("A job, or a cron expression. Default: all jobs.", "ID_OR_EXPR")
    ] = None,
    count: Annotated[
        int, option("-n", "--count", metavar="N", text="How many times.", ge=1, le=100_000)
    ] = 5,
    after: Annotated[str | None, option(metavar="TIME", text="Start here instead of now.")] = None,
    timezone: Annotated[
        str | None, option(metavar="ZONE", text="The expression's zone, or the one to show.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Say in English when a job or a cron expression fires, and list its next times."""
    with values.naming("--timezone", timezone):
        zone = values.parse_zone(timezone or places.timezone)
    job = None if what is None else _job_or_expression(places, what, zone)
    zone = job.timezone if job and not timezone else zone
    with values.naming("--after", after):
        start = (
            time.time()
            if after is None
            else times.parse(after, zone, time.time(), ahead=True).start
        )
    if job is None:
        _agenda(places, start, count, zone, as_json)
        return
    slots = islice(schedules.coming(job, start), count)
    moments = [values.to_datetime(slot, zone).isoformat() for slot in slots]
    if as_json:
        output.print_json(moments)
        return
    english = schedules.in_english(job) if job.enabled else "never, since enabled = false"
    output.say((english[0].upper() + english[1:], "bold"), f" ({job.timezone})" if moments else "")
    for moment in moments:
        output.say(f"  {wording.long_moment(moment)}")


def _agenda(places: Places, start: float, count: int, zone: str, as_json: bool) -> None:
    with closing(Workspace(places)) as space:
        (files := space.for_files()).sync()
        slots = islice(schedules.agenda(files, start), count)
        rows = [(values.to_datetime(slot, zone).isoformat(), job_id) for slot, job_id in slots]
    if as_json:
        output.print_json([{"time": moment, "job": job_id} for moment, job_id in rows])
    elif rows:
        cells = [(wording.moment(at), wording.distance(at), (job, "bold")) for at, job in rows]
        output.table((f"TIME ({zone})", "", "JOB"), cells)
    else:
        output.say("No job is scheduled.")
