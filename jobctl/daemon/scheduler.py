"""Turns each schedule's slots into rows of the ledger, a moment before they are due."""

import heapq
import math
from dataclasses import dataclass

from jobctl.model import planning
from jobctl.model.job import Job, timing_of
from jobctl.model.planning import NEVER_PAUSED, Pause, Slot, Stretch
from jobctl.model.schedule import runs_at_boot, schedule_of
from jobctl.model.values import counted
from jobctl.store import pauses, slots
from jobctl.store.database import Database
from jobctl.store.definitions import Definitions
from jobctl.store.local import LocalState
from jobctl.store.slots import Standing, Track
from jobctl.system.log import logger

_LEAD = 0.75 * planning.WRITE_AHEAD  # not a whole second, when other slots are starting
_JOBS_A_TRANSACTION = 250
_UNKNOWN = -1


@dataclass(slots=True)
class _Cursor:
    """How far one job's slots are accounted for."""

    version: int  # of the keys that decide its slots
    since: float
    generation: int
    reached: float
    look_at: float = math.inf


class Scheduler:
    def __init__(self, local: LocalState, db: Database, boot: str) -> None:
        self._local, self._db, self._boot = local, db, boot
        self._definitions = Definitions(local)
        self._cursors: dict[str, _Cursor] = {}
        self._heap: list[tuple[float, str]] = []
        self._moved: set[str] = set()
        self._generation = _UNKNOWN
        self._last_now = -math.inf

    def tick(self, now: float) -> float:
        """Write what is due. Returns when to call again. After an error, just call again."""
        if self._local.generation != self._generation:
            self._load(now)
        if now < self._last_now - 1:
            logger.warning("the clock went back by %.0f s", self._last_now - now)
            for job_id in self._cursors:
                self._look(job_id, now)
        self._last_now = now
        overdue = slots.overdue(self._db, self._node, now)
        due = dict.fromkeys(sorted(overdue)[:_JOBS_A_TRANSACTION])
        while self._heap and self._heap[0][0] <= now and len(due) < 2 * _JOBS_A_TRANSACTION:
            look_at, job_id = heapq.heappop(self._heap)
            if job_id in self._cursors and self._cursors[job_id].look_at == look_at:
                due[job_id] = None
        try:
            if due:
                self._write(list(due), overdue, now)
        except BaseException:
            for job_id in due.keys() & self._cursors:
                self._look(job_id, now)
            raise
        return self._heap[0][0] if self._heap else math.inf

    def save_cursors(self, now: float) -> None:
        """The ledger says the same, sooner. These keep a lost ledger from repeating slots."""
        saved: dict[str, object] = dict.fromkeys(self._moved)
        ahead = set()
        for job_id in self._moved & self._cursors.keys():
            cursor = self._cursors[job_id]
            if now < cursor.reached <= now + planning.WRITE_AHEAD:  # written, but yet to run
                ahead.add(job_id)
            saved[job_id] = (
                cursor.since,
                cursor.generation,
                now if job_id in ahead else cursor.reached,
            )
        self._local.cursors.update(saved)
        self._moved = ahead

    def _look(self, job_id: str, at: float) -> None:
        self._cursors[job_id].look_at = at
        if at < math.inf:
            heapq.heappush(self._heap, (at, job_id))

    def _load(self, now: float) -> None:
        generation, old = self._local.generation, self._cursors
        self._definitions.refresh()
        self._node = self._local.node_name
        saved = dict(self._local.cursors.items())
        cursors = {}
        for job_id, definition in self._local.jobs.items():
            if not (timing := timing_of(definition.get)):
                continue
            since = definition["since"]
            version = hash((timing, since, *map(definition.get, ("max_runs", "every_node"))))
            if job_id in old and old[job_id].version == version:
                cursors[job_id] = old[job_id]
                continue
            cursor = cursors[job_id] = _Cursor(version, since, _UNKNOWN, since, now)
            if job_id in saved and saved[job_id][0] == since:
                _, cursor.generation, cursor.reached = saved[job_id]
            if cursor.reached <= now and (schedule := schedule_of(Job(**definition))):
                cursor.look_at = (schedule.after(cursor.reached) or math.inf) - _LEAD
        self._moved |= saved.keys() - cursors.keys()
        self._cursors, self._generation = cursors, generation
        self._heap = sorted((c.look_at, id) for id, c in cursors.items() if c.look_at < math.inf)

    def _write(self, ids: list[str], overdue: set[str], now: float) -> None:
        db = self._db
        jobs = [job for id in ids if id in self._cursors and (job := self._definitions.get(id))]
        moves: dict[str, tuple[int, float, float]] = {}
        self._planned: list[tuple[Track, Slot]] = []
        self._skipped: list[tuple[str, Stretch]] = []
        with db.transaction():
            listed = slots.listed_timings(db, self._node, ids)
            standings, gates = slots.standings(db, ids), pauses.read(db, ids)
            for job in jobs:
                cursor, standing = self._cursors[job.id], standings.get(job.id, slots.NEW)
                if (job.id, job.timing) not in listed:  # it is being changed or removed
                    moves[job.id] = cursor.generation, cursor.reached, now + 0.1
                elif standing.exhausts(job):
                    moves[job.id] = standing.generation, now, math.inf
                else:
                    pause = gates.get(job.id, NEVER_PAUSED)
                    moves[job.id] = self._plan(job, standing, pause, job.id in overdue, now)
            if overdue:
                slots.abandon(db, ids, self._node, now)
            if self._planned:
                slots.write(db, self._planned)
        for job_id, (generation, reached, look_at) in moves.items():
            self._cursors[job_id].generation, self._cursors[job_id].reached = generation, reached
            self._moved.add(job_id)
            self._look(job_id, look_at)
        for job_id, stretch in self._skipped:
            if stretch.reason == "missed":
                fields = {"job": job_id, "state": "skipped", "reason": "missed"}
                logger.warning(
                    "%s: missed %s",
                    job_id,
                    counted(stretch.slots, "slot"),
                    extra={"fields": fields},
                )

    def _track(self, job: Job, generation: int) -> Track:
        node = self._node if job.every_node else ""
        return Track(job, f"{node}/{generation}" if generation else node, node)

    def _plan(
        self, job: Job, standing: Standing, pause: Pause, is_overdue: bool, now: float
    ) -> tuple[int, float, float]:
        """Returns the cursor's generation, what it has reached, and when to look again."""
        db, cursor = self._db, self._cursors[job.id]
        if (schedule := schedule_of(job)) is None:
            track = Track(job, f"boot/{self._boot}", self._node)
            is_due = runs_at_boot(job) and job.since_boot != self._boot
            if is_due and slots.reached(db, track) is None:
                self._planned.append((track, Slot(0.0, now, False)))
            return standing.generation, now, math.inf

        track, after = self._track(job, standing.generation), cursor.reached
        if cursor.generation != standing.generation:
            after = min(after, now)
        if is_overdue and (first := slots.take_back(db, track)) is not None:
            after = min(after, math.nextafter(first, 0))
        after = max(after, slots.reached(db, track) or after)
        if planning.must_start_over(schedule, after, now):
            standing = slots.start_over(db, job.id, standing)
            track, after = self._track(job, standing.generation), now

        skipped, planned = planning.plan(schedule, after, now, pause)
        for stretch in skipped:
            slots.skip(db, job, track.scope, stretch)
            self._skipped.append((job.id, stretch))
        self._planned += [(track, slot) for slot in planned]
        after = max([after, *(each.last for each in skipped), *(each.at for each in planned)])
        return standing.generation, after, (schedule.after(after) or math.inf) - _LEAD
