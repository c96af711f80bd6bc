"""Chooses which waiting runs start. The cost follows the number of lanes, never the backlog."""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from jobctl import limits
from jobctl.model.config import Config
from jobctl.model.job import Job
from jobctl.model.run import Claim, Lane
from jobctl.store import endings, outbox, pauses, rates
from jobctl.store.database import Database

READY = "state = 'queued' AND due_at IS NULL"
_DELAYED = "state = 'queued' AND due_at IS NOT NULL"
_EXPIRING = "expires_at IS NOT NULL AND (state = 'queued' OR state = 'held')"
_ORDER = "ORDER BY priority DESC, depth DESC, id"
# `advance` may not have got to every expired run yet. A condition would walk past all of them.
_CLAIM = f"CASE WHEN expires_at <= ? THEN 0 ELSE id END AS live, {', '.join(Claim._fields[1:])}"
_CHUNK = 2000
_BYTES_A_LANE = 2 * limits.PAYLOAD

# Hops from lane to lane through the index.
_HEADS = f"""
WITH RECURSIVE lanes (name) AS (
    SELECT min(lane) FROM runs WHERE {READY}
    UNION ALL
    SELECT (SELECT min(lane) FROM runs WHERE {READY} AND lane > name) FROM lanes
    WHERE name IS NOT NULL
)
SELECT head.lane, head.priority, head.depth, head.id FROM lanes JOIN runs head
ON head.id = (SELECT id FROM runs WHERE {READY} AND lane = name {_ORDER} LIMIT 1)
"""


class Crowd(NamedTuple):
    """So many parents are waiting that the room which is left is kept for deeper runs."""

    least_depth: int
    parents: set[str]
    awaited: set[str]


@dataclass(slots=True)
class Claimant:
    runner: str
    node: str
    config: Config
    find: Callable[[Lane], Job | None]  # None for a lane that it does not serve
    places: int  # free for on-demand runs
    room: int  # free for runs of any kind
    batch_size: Callable[[Job], int] = lambda _: 1
    family: int | None = None  # take only this run and its descendants
    crowd: Crowd | None = None


class Grant(NamedTuple):
    """Runs that take one place: a single run, or a batch for a long-lived worker."""

    job: Job
    lane: Lane
    claims: list[Claim]


def lanes(db: Database) -> list[Lane]:
    return [Lane.parse(row[0]) for row in db.rows(_HEADS)]


def advance(db: Database, now: float) -> float:
    """Expire runs and make delayed ones ready. Returns when there is next such a thing to do."""
    first_due = f"SELECT min(due_at) FROM runs WHERE {_DELAYED}"
    sql = f"SELECT ({first_due}), (SELECT min(expires_at) FROM runs WHERE {_EXPIRING})"
    due, expiry = db.rows(sql)[0]
    chunk = "id IN (SELECT id FROM runs WHERE {0} AND {1} <= ? ORDER BY {1} LIMIT ?)"
    if expired := expiry is not None and expiry <= now:
        where = chunk.format(_EXPIRING, "expires_at")
        endings.end_waiting(db, "skipped", "expired", where, now, _CHUNK)
    if became_due := due is not None and due <= now:
        where = chunk.format(_DELAYED, "due_at")
        db.execute(f"UPDATE runs SET due_at = NULL WHERE {where}", now, _CHUNK)
        db.ring("work")
    moments = db.rows(sql)[0] if expired or became_due else (due, expiry)
    return min((moment for moment in moments if moment is not None), default=math.inf)


class _Limits:
    """What is left of each limit, read when first needed and lowered as runs are granted."""

    def __init__(self, db: Database, claimant: Claimant, now: float) -> None:
        self._db, self._config, self._now = db, claimant.config, now
        self._running: dict[tuple[str, ...], int] | None = None
        self._locks: set[str] | None = None
        self._allowed: dict[str, int] = {}
        self._grows_at: dict[str, float] = {}
        self.spent: dict[tuple[str, str], int] = {}
        self.look_again_at = math.inf

    def _counts(self) -> dict[tuple[str, ...], int]:
        if self._running is None:
            self._running = {}
            sql = (
                "SELECT lane, node, count(*) FROM runs WHERE state = 'running' GROUP BY lane, node"
            )
            for text, node, count in self._db.rows(sql):
                self._count(Lane.parse(text), node, count)
        return self._running

    def _count(self, lane: Lane, node: str, count: int) -> None:
        running, job = self._counts(), lane.job
        for key in ("job", job, ""), ("job", job, node), ("queue", lane.queue), ("lane", *lane):
            running[key] = running.get(key, 0) + count

    def _ceilings(self, job: Job, lane: Lane) -> dict[tuple[str, ...], int]:
        ceilings: dict[tuple[str, ...], int] = {}
        if job.at_once:
            ceilings["job", job.id, lane.node] = job.at_once
        if lane.kind == "catch_up":
            ceilings["lane", *lane] = 1
        if most := self._config.queues.get(lane.queue, {}).get("concurrency"):
            ceilings["queue", lane.queue] = most
        return ceilings

    def is_counted(self, job: Job, lane: Lane) -> bool:
        """Whether a batch, whose runs all count as running, would misuse a limit."""
        return bool(job.lock or self._ceilings(job, lane))

    def left(self, job: Job, lane: Lane, wanted: int) -> int:
        for key, most in self._ceilings(job, lane).items():
            wanted = min(wanted, most - self._counts().get(key, 0))
        if job.lock:
            if self._locks is None:
                self._locks = {name for (name,) in self._db.rows("SELECT name FROM locks")}
            wanted = min(wanted, 1 if self._locks.isdisjoint(job.lock) else 0)
        for name, rate in self._config.rates(job.id, job.rate_limit, lane.queue).items():
            if name not in self._allowed:
                allowance = rates.allowance(self._db, name, rate, self._now)
                self._allowed[name], self._grows_at[name] = allowance
            if self._allowed[name] <= wanted:
                wanted = self._allowed[name]
                self.look_again_at = min(self.look_again_at, self._grows_at[name])
        return wanted

    def take(self, grant: Grant, node: str) -> None:
        job, lane, claims = grant
        if self.is_counted(job, lane) or self._running is not None:
            self._count(lane, node, len(claims))
        if self._locks is not None:
            self._locks.update(job.lock)
        for name, rate in self._config.rates(job.id, job.rate_limit, lane.queue).items():
            self._allowed[name] -= len(claims)
            self.spent[name, rate] = self.spent.get((name, rate), 0) + len(claims)


def _fetch(db: Database, claimant: Claimant, lane: Lane, limit: int, now: float) -> list[Claim]:
    sql = f"SELECT {_CLAIM} FROM runs WHERE {READY} AND lane = ?"
    if claimant.family is not None:
        sql += f" AND coalesce(root, id) = {claimant.family:d}"
    if least_depth := claimant.crowd and _least_depth(claimant.crowd, lane):
        sql += f" AND depth >= {least_depth:d}"
    sql += f" {_ORDER} LIMIT ? + 0"  # SQLite plans a statement anew for each bare limit
    rows = db.rows_within(_BYTES_A_LANE, "args", sql, now, str(lane), limit)
    if 0 < len(rows) < limit and sum([len(row[2]) for row in rows]) >= _BYTES_A_LANE:
        db.ring("work")
    return [*map(Claim._make, filter(itemgetter(0), rows))]


def _least_depth(crowd: Crowd, lane: Lane) -> int:
    return crowd.least_depth if lane.job in crowd.parents and not lane.scheduled else 0


def claim(db: Database, claimant: Claimant, now: float) -> tuple[list[Grant], float]:
    """Mark runs as running. Also returns when a blocked lane may open by itself."""
    places, room, crowd = claimant.places, claimant.room, claimant.crowd
    heads = db.rows(_HEADS) if room > 0 else []
    if not heads:
        return [], math.inf
    paused, left = pauses.in_force(db, now), _Limits(db, claimant, now)
    heap = []
    for text, priority, depth, head in heads:
        lane = Lane.parse(text)
        if (places <= 0 and not lane.scheduled) or lane.node not in ("", claimant.node):
            continue
        if crowd and depth < _least_depth(crowd, lane) and lane.job not in crowd.awaited:
            continue
        gate = paused.get(pauses.queue_gate(lane.queue))
        if gate := gate or (paused.get(lane.job) if lane.kind != "call" else None):
            left.look_again_at = min(left.look_again_at, gate.until)
        elif job := claimant.find(lane):
            heap.append((not lane.scheduled, -priority, -depth, head, lane, job))
    heapq.heapify(heap)

    grants: list[Grant] = []
    fetched: dict[Lane, list[Claim]] = {}
    while heap and room > 0:
        on_demand, _, _, _, lane, job = heapq.heappop(heap)
        free = min(places, room) if on_demand else room
        size = claimant.batch_size(job) if on_demand and not left.is_counted(job, lane) else 1
        if free <= 0 or (allowed := left.left(job, lane, free * size)) <= 0:
            continue
        if lane not in fetched:
            fetched[lane] = _fetch(db, claimant, lane, allowed, now)
        waiting, size = fetched[lane], min(size, allowed)
        if not waiting:
            continue
        grants.append(Grant(job, lane, waiting[:size]))
        left.take(grants[-1], claimant.node)
        del waiting[:size]
        places, room = places - on_demand, room - 1
        if waiting:
            first = waiting[0]
            heapq.heappush(heap, (on_demand, -first.priority, -first.depth, first.id, lane, job))
    if grants:
        _record(db, claimant, grants, now)
        for (name, rate), count in left.spent.items():
            rates.spend(db, name, rate, count, now)
    return grants, left.look_again_at


def _record(db: Database, claimant: Claimant, grants: list[Grant], now: float) -> None:
    db.execute(
        "UPDATE runs SET state = 'running', runner = ?, node = ?,"
        " started_at = CASE WHEN scheduled_at > ? THEN scheduled_at ELSE ? END WHERE id = ANY(?)",
        *(claimant.runner, claimant.node, now, now),
        [claim.id for grant in grants for claim in grant.claims],
    )
    if locks := [(name, claims[0].id) for job, _, claims in grants for name in set(job.lock)]:
        db.insert_many("locks", "name, run", locks)
    if pings := [
        {"event": "start", "job": job.id, "run": claim.id, "attempt": claim.attempt}
        for job, _, claims in grants
        if job.ping_url
        for claim in claims
    ]:
        outbox.post(db, "alert", claimant.node, pings)
    db.ring("news")
