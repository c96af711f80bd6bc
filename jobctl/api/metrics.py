"""The figures that Prometheus and OpenTelemetry both get. None is read from the history."""

from collections import defaultdict
from typing import NamedTuple

from jobctl.api import daemon, jobs, queues
from jobctl.api.workspace import Workspace
from jobctl.store import listings, totals

type Samples = dict[tuple[str, ...], float]
"""Values by the values of a metric's labels."""


class Metric(NamedTuple):
    name: str
    description: str
    labels: tuple[str, ...] = ()
    unit: str = ""
    is_counter: bool = False


_JOB = ("job_id",)  # Prometheus keeps `job` for the scrape job

RUNS = Metric("runs", "Runs that have ended.", (*_JOB, "state"), is_counter=True)
DURATION = Metric("run.duration", "Durations of ended runs, added up.", _JOB, "seconds", True)
LATENESS = Metric("run.lateness", "How late ended runs began, added up.", _JOB, "seconds", True)
LAST_SUCCESS = Metric("last_success.timestamp", "When a run last succeeded.", _JOB, "seconds")
DEPTH = Metric("queue.depth", "Unfinished runs.", ("queue", "state"))
QUEUE_PAUSED = Metric("queue.paused", "Whether a queue is paused.", ("queue",))
JOBS = Metric("jobs", "Jobs that are defined.")
JOBS_PAUSED = Metric("jobs.paused", "Jobs that are paused.")
BROKEN = Metric("broken_files", "Job files that do not load.")
HEALTHY = Metric("healthy", "Whether the daemon is up and healthy.")

METRICS = (
    *(RUNS, DURATION, LATENESS, LAST_SUCCESS, DEPTH, QUEUE_PAUSED),
    *(JOBS, JOBS_PAUSED, BROKEN, HEALTHY),
)


def _of_jobs(space: Workspace) -> dict[Metric, Samples]:
    listed = set(listings.job_ids(space.db))
    # A counter that first appears as 1 shows no increase, which would hide a first failure.
    runs: Samples = {(job, "failed"): 0 for job in listed}
    seconds: Samples = defaultdict(float)
    late: Samples = defaultdict(float)
    last_success: Samples = {}
    for total in totals.read(space.db):
        runs[total.job, total.state] = total.runs
        seconds[total.job,] += total.seconds
        late[total.job,] += total.late
        if total.state == "succeeded" and total.job in listed:  # a removed job is not overdue
            last_success[total.job,] = total.last_at
    return {RUNS: runs, DURATION: seconds, LATENESS: late, LAST_SUCCESS: last_success}


def measure(space: Workspace) -> dict[Metric, Samples]:
    every_queue, (job_count, broken) = queues.overview(space), listings.counts(space.db)
    gates = jobs.paused(space)
    return _of_jobs(space) | {
        DEPTH: {(each["name"], kind): each[kind] for each in every_queue for kind in queues.KINDS},
        QUEUE_PAUSED: {(each["name"],): int(each["paused"]) for each in every_queue},
        JOBS: {(): job_count},
        JOBS_PAUSED: {(): sum(not gate.startswith("/") for gate in gates)},
        BROKEN: {(): broken},
        HEALTHY: {(): int(not daemon.problems(space))},
    }
