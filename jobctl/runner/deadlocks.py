"""Keeps parents that wait from holding all that their children need."""

from collections.abc import Iterable

from jobctl.errors import Deadlock
from jobctl.model.config import Config
from jobctl.model.job import Job
from jobctl.runner.attempt import Attempt
from jobctl.runner.host import Host
from jobctl.store import history, listings
from jobctl.store.claims import Crowd
from jobctl.store.database import Database

type _Holders = dict[int, tuple[str, str]]  # job and queue, by run


def crowd(host: Host) -> Crowd | None:
    """Waiting parents count towards `max_running`. Each level leaves half the rest to the next."""
    most = host.definitions.config.max_running
    if 2 * len(host.parents) < most:
        return None
    least_depth = (most // max(1, most - len(host.parents))).bit_length() - 1
    awaited = {job for process in host.parents for job in process.awaited}
    return Crowd(least_depth, {process.job.id for process in host.parents}, awaited)


def refuse(host: Host, db: Database, attempt: Attempt, wanted: str) -> None:
    """Raises Deadlock if only runs that wait for ever themselves could let this job start."""
    run = attempt.claim.id
    if attempt.rejoined and (run, wanted) not in history.open_calls(db, [run]):
        for caller, job, _ in history.callers(db, run):
            if job == wanted and caller in attempt.rejoined:
                raise Deadlock(f"the key is that of run {caller}, which would wait for itself")
    if need := _need_of_room(host, db, run) or _need_of_limit(host, db, run, wanted):
        raise Deadlock(
            f"waiting for {wanted!r} would never end: it needs {need},"
            " held by this run, its callers or other waiting parents"
        )


def _need_of_room(host: Host, db: Database, run: int) -> str | None:
    most = host.definitions.config.max_running
    if db.clustered or len(host.parents) + 1 < most:
        return None
    runs = {run, *(attempt.claim.id for each in host.parents if (attempt := each.current()))}
    stuck = {parent for parent, _ in history.open_calls(db, list(runs))}
    return f"a place within max_running = {most}" if len(stuck) >= most else None


def _need_of_limit(host: Host, db: Database, run: int, wanted: str) -> str | None:
    config = host.definitions.config

    def limited(job_ids: Iterable[str]) -> list[Job]:
        jobs = (host.definitions.get(id) or listings.find(db, id) for id in job_ids if id)
        return [job for job in jobs if job and _is_limited(config, job)]

    if not (mine := limited([wanted])):
        return None
    callers = {id: (job, queue) for id, job, queue in history.callers(db, run)}
    others = {
        attempt.claim.id: (each.job, awaited)
        for each in host.parents
        if _is_limited(config, each.job)
        and (awaited := limited(set(each.awaited)))
        and (attempt := each.current())
    }
    locks, calls = history.lock_holders(db), None
    while True:  # leave out whoever can get on, until only those are left who cannot
        holders = {id: (job.id, job.queue) for id, (job, _) in others.items()} | callers
        if not (need := _need(config, mine[0], holders, locks)):
            return None
        if calls is None:  # a parent whose child has just ended has yet to say so
            calls = history.open_calls(db, list(others))
        stuck = {
            id: (job, awaited)
            for id, (job, awaited) in others.items()
            if any((id, c.id) in calls and _need(config, c, holders, locks) for c in awaited)
        }
        if len(stuck) == len(others):
            return need
        others = stuck


def _is_limited(config: Config, job: Job) -> bool:
    return bool(job.lock or job.at_once or config.queue(job.queue).concurrency)


def _need(config: Config, child: Job, holders: _Holders, locks: dict[str, int]) -> str | None:
    for name in child.lock:
        if locks.get(name) in holders:
            return f"the lock {name!r}"
    if child.at_once and sum(job == child.id for job, _ in holders.values()) >= child.at_once:
        return f"a place within concurrency = {child.at_once}"
    places = config.queue(child.queue).concurrency
    if places and sum(queue == child.queue for _, queue in holders.values()) >= places:
        return f"a place in the queue {child.queue!r}"
    return None
