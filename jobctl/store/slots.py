"""Writes slots ahead of time, and decides at their time whether they run."""

from collections.abc import Callable
from typing import NamedTuple

from jobctl.calls import payload
from jobctl.model import planning
from jobctl.model.job import Job
from jobctl.model.planning import CLAIM_AHEAD, GRACE, NEVER_PAUSED, Slot, Stretch
from jobctl.model.run import Lane
from jobctl.store import endings, pauses, totals
from jobctl.store.database import Database


class Track(NamedTuple):
    """One sequence of slots: a job's, on one node or all, since the clock last went back."""

    job: Job
    scope: str
    node: str


class Standing(NamedTuple):
    generation: int
    timing: str
    runs: int  # counted only for jobs with `max_runs`

    def exhausts(self, job: Job) -> bool:
        return job.max_runs is not None and self.timing == job.timing and self.runs >= job.max_runs


NEW = Standing(0, "", 0)


def standings(db: Database, jobs: list[str]) -> dict[str, Standing]:
    sql = "SELECT job, generation, timing, runs FROM schedules WHERE job = ANY(?)"
    return {job: Standing(*rest) for job, *rest in db.rows(sql, jobs)}


def _keep(db: Database, job: str, standing: Standing) -> None:
    db.execute("DELETE FROM schedules WHERE job = ?", job)
    db.execute("INSERT INTO schedules VALUES (?, ?, ?, ?)", job, *standing)


def start_over(db: Database, job: str, standing: Standing) -> Standing:
    """Begin a new generation, in which times that the clock has shown before are slots again."""
    db.execute("DELETE FROM runs WHERE state = 'planned' AND job = ?", job)
    _keep(db, job, standing := standing._replace(generation=standing.generation + 1))
    return standing


def listed_timings(db: Database, node: str, jobs: list[str]) -> set[tuple[str, ...]]:
    return set(
        db.rows("SELECT job, timing FROM listings WHERE job = ANY(?) AND node = ?", jobs, node)
    )


def reached(db: Database, track: Track) -> float | None:
    """The latest slot that is accounted for, by any node."""
    sql = "SELECT max(slot) FROM runs WHERE job = ? AND scope = ? AND slot IS NOT NULL"
    latest: float | None = db.value(sql, track.job.id, track.scope)
    return latest


def overdue(db: Database, node: str, now: float) -> set[str]:
    """Jobs with a slot that was written and then missed, unless it is another node's to settle."""
    scheduled = "SELECT 1 FROM listings WHERE job = runs.job AND timing <> ''"
    rows = db.rows(
        "SELECT job FROM runs WHERE state = 'planned' AND due_at < ? AND coalesce(node, ?) = ?"
        f" AND (EXISTS ({scheduled} AND listings.node = ?) OR NOT EXISTS ({scheduled}))",
        *(now - GRACE, node, node, node),
    )
    return {job for (job,) in rows}


def take_back(db: Database, track: Track) -> float | None:
    """Remove missed planned slots, so that `catch_up` decides on them. Returns the first."""
    mine = "job = ? AND scope = ? AND slot IS NOT NULL"
    key = track.job.id, track.scope
    sql = f"SELECT slot FROM runs WHERE {mine} AND state <> 'planned' ORDER BY slot DESC LIMIT 1"
    settled = db.value(sql, *key)
    sql = f"DELETE FROM runs WHERE {mine} AND slot > ? RETURNING slot"
    taken: list[tuple[float]] = db.rows(sql, *key, max(settled or 0.0, track.job.since))
    return min(taken)[0] if taken else None


def abandon(db: Database, jobs: list[str], node: str, now: float) -> None:
    """Skip the missed planned slots that cannot be planned again."""
    stale = "state = 'planned' AND due_at < ? AND job = ANY(?) AND coalesce(node, ?) = ?"
    endings.end_waiting(db, "skipped", "missed", stale, now - GRACE, jobs, node, node)


def write(db: Database, slots: list[tuple[Track, Slot]]) -> None:
    now, rows = db.now(), []
    for (job, scope, node), slot in slots:
        origin = "catch_up" if slot.catch_up else "schedule"
        lane = str(Lane(job.id, origin, node, job.queue))
        arguments = payload.encode(job.args, "the arguments")
        place = job.id, job.queue, lane, "planned", origin, job.priority, arguments, node or None
        rows.append((*place, slot.at, scope, now, slot.at or now, slot.due))
    columns = "job, queue, lane, state, origin, priority, args, node"
    db.insert_many("runs", f"{columns}, slot, scope, created_at, scheduled_at, due_at", rows)
    db.ring("work")


def skip(db: Database, job: Job, scope: str, stretch: Stretch) -> None:
    """Record skipped slots, by lengthening the record before them if it has the same reason."""
    now = db.now()
    run = db.value(
        "UPDATE runs SET slot = ?, count = count + ?, ended_at = ? WHERE id = ("
        " SELECT id FROM runs WHERE job = ? AND scope = ? AND slot < ? ORDER BY slot DESC LIMIT 1"
        ") AND state = 'skipped' AND reason = ? RETURNING id",
        *(stretch.last, stretch.slots, now, job.id, scope, stretch.first, stretch.reason),
    ) or db.value(
        "INSERT INTO runs (job, queue, lane, state, reason, origin, attempt, count, slot, scope,"
        " created_at, scheduled_at, ended_at)"
        " VALUES (?, ?, '', 'skipped', ?, 'schedule', 0, ?, ?, ?, ?, ?, ?) RETURNING id",
        *(job.id, job.queue, stretch.reason, stretch.slots, stretch.last, scope),
        *(now, stretch.first or now, now),
    )
    totals.add(db, totals.Total(job.id, "skipped", stretch.slots, 0.0, 0.0, run, now))
    db.ring("news")


def upcoming(db: Database, now: float) -> list[tuple[str, str | None, float]]:
    """(job, the node it is tied to, due time) of the planned slots, the earliest first."""
    sql = "SELECT job, node, due_at FROM runs WHERE state = 'planned' AND due_at >= ?"
    return db.rows(f"{sql} ORDER BY due_at LIMIT 2000", now - GRACE)


def admit(
    db: Database, find: Callable[[str], Job | None], node: str, now: float
) -> list[tuple[str, str]]:
    """Turn due slots into waiting runs. Returns (job, reason) for those that were skipped.

    A slot that would run is admitted a moment early. One that would not gets until its time.
    """
    planned = db.rows(
        "SELECT id, job, origin, slot, scope, node, due_at FROM runs WHERE state = 'planned'"
        " AND due_at BETWEEN ? AND ? AND coalesce(node, ?) = ? ORDER BY due_at, slot",
        *(now - GRACE, now + CLAIM_AHEAD, node, node),
    )
    if not planned:
        return []
    ids = list({row[1] for row in planned})
    gates, standing = pauses.read(db, ids), standings(db, ids)
    open_runs: dict[tuple[str, str, str | None], list[int]] = {}
    for kind, where in ("running", "state = 'running'"), ("waiting", endings.WAITING_SLOTS):
        sql = f"SELECT job, node, id FROM runs WHERE {where} AND job = ANY(?)"
        for job_id, on_node, run in db.rows(sql, ids):
            for key in {(kind, job_id, on_node), (kind, job_id, None)}:
                open_runs.setdefault(key, []).append(run)

    admitted: dict[str, list[int]] = {"held": [], "queued": []}
    skipped = []
    for run, job_id, origin, slot, scope, tied_to, due_at in planned:
        if (job := find(job_id)) is None:
            continue
        running = open_runs.get(("running", job_id, tied_to), [])
        waiting = open_runs.setdefault(("waiting", job_id, tied_to), [])
        pause = gates.get(job_id, NEVER_PAUSED)
        decision: str = planning.admit(job.overlap, bool(running), bool(waiting))
        if standing.get(job_id, NEW).exhausts(job):
            decision = "drop"
        elif pause.until > max(now, due_at) or pause.holds(slot):
            decision = "paused"
        elif origin == "catch_up":
            decision = "run"
        if decision != "run" and due_at > now:
            continue
        if decision == "replace":
            _settle(db, admitted)
            endings.cancel(db, running + waiting, "replaced")
        elif decision != "run":
            db.execute("DELETE FROM runs WHERE id = ?", run)
            if decision != "drop":
                skipped.append((job_id, reason := "overlap" if decision == "skip" else decision))
                skip(db, job, scope, Stretch(slot, slot, 1, reason))
            continue
        waiting.append(run)
        admitted["held" if job.approval else "queued"].append(run)
        if job.max_runs is not None:
            old = standing.get(job_id, NEW)
            runs = old.runs if old.timing == job.timing else 0
            standing[job_id] = Standing(old.generation, job.timing, runs + 1)
            _keep(db, job_id, standing[job_id])
    _settle(db, admitted)
    return skipped


def _settle(db: Database, admitted: dict[str, list[int]]) -> None:
    for state, runs in admitted.items():
        if runs:
            db.execute("UPDATE runs SET state = ?, due_at = NULL WHERE id = ANY(?)", state, runs)
            db.ring("news")
            runs.clear()
