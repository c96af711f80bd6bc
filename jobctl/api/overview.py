"""What is going on right now: the data behind `top`."""

import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any

from jobctl.api import daemon, jobs
from jobctl.api.queues import by_kind
from jobctl.api.waiting import Scene
from jobctl.api.workspace import Workspace
from jobctl.model.values import redact
from jobctl.store import history, inquiries
from jobctl.store.inquiries import Brief

_RECENT = 86400.0
_REST = 20  # times as long as the work took


class _Sparing[T]:
    """Repeats costly work less often, so that watching a large site does not load it."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work, self._again_at = work, 0.0

    def __call__(self) -> T:
        if (began := time.monotonic()) >= self._again_at:
            self._value = self._work()
            self._again_at = began + _REST * (time.monotonic() - began)
        return self._value


def _next_of_each(space: Workspace) -> list[tuple[float, str]]:
    """One slot a job, or a frequent one would be all there is to see."""
    coming = ((row["next_run"], row["id"]) for row in jobs.listing(space))
    return sorted({(datetime.fromisoformat(at).timestamp(), job) for at, job in coming if at})


class Overview:
    def __init__(self, space: Workspace) -> None:
        self._space, db = space, space.db
        self._counts = _Sparing(lambda: history.open_counts(db))
        self._agenda = _Sparing(lambda: _next_of_each(space))

    def look(self, limit: int) -> dict[str, Any]:
        """Each list has at most `limit` entries. `counts` covers everything."""
        space, db, scene = self._space, self._space.db, Scene(self._space)
        counts = by_kind(open_counts := self._counts())
        backlog: Counter[str] = Counter()
        for (_, job_id, kind), number in sorted(open_counts.items()):
            if kind != "running":
                backlog[job_id] += number
        waiting = []
        for job_id, number in backlog.most_common(limit):
            if heads := inquiries.ready_heads(db, job_id) or inquiries.first_not_ready(db, job_id):
                cause, text, *_ = scene.obstacle(head := min(heads))
                row = {"job": job_id, "runs": number, "next_run": head.id}
                waiting.append(row | {"cause": cause, "why": text})
        coming = [(slot, job_id) for slot, job_id in self._agenda() if slot > scene.now][:limit]
        failed = inquiries.last_failures(db, limit)
        return {
            "time": space.iso(scene.now),
            "daemon": daemon.health(space),
            "nodes_up": sorted(scene.nodes_up) if db.clustered else None,
            "counts": counts | {"running": len(scene.running), "waiting_jobs": len(backlog)},
            "running": [self._run(run, scene.now) for run in scene.running[:limit]],
            "waiting": waiting,
            "upcoming": [{"time": space.iso(slot), "job": job_id} for slot, job_id in coming],
            "failed": [
                self._run(run, scene.now)
                for run in failed
                if (run.ended_at or 0) > scene.now - _RECENT
            ],
        }

    def _run(self, run: Brief, now: float) -> dict[str, Any]:
        end = run.ended_at or now
        return {
            "id": run.id,
            "job": run.job,
            "attempt": run.attempt,
            "node": run.node,
            "started_at": self._space.iso(run.started_at),
            "ended_at": self._space.iso(run.ended_at),
            "duration": max(0.0, end - (run.started_at or end)),
            "progress": run.progress,
            "progress_message": run.progress_message,
            "error": run.error and redact(run.error),
        }
