"""Recent and coming runs of the few jobs that matter now."""

import heapq
import math
from itertools import chain, islice, takewhile
from typing import Any

from jobctl.api import schedules
from jobctl.api.browsing import marks
from jobctl.api.workspace import Workspace
from jobctl.model.schedule import schedule_of
from jobctl.store import browsing, history, listings, pauses

_LANES = 10
_MARKS = 100  # on each side of now, in a lane


class Timeline:
    """Remembers each schedule's next slot, which is slow to work out for 10,000 jobs."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._next: dict[str, float] = {}

    def _soonest(self, now: float, end: float) -> list[str]:
        db = self._space.db
        timings, paused = browsing.timings(db), pauses.in_force(db, end)
        slots = {timing: self._next.get(timing, 0.0) for _, timing in timings}
        stale = {timing: job_id for job_id, timing in timings if slots[timing] <= now}
        for listing in browsing.listings_of(db, list(stale.values())):
            if listing.definition and listing.timing in stale:
                schedule = schedule_of(listings.parse(listing.definition))
                slots[listing.timing] = (schedule and schedule.after(now)) or math.inf
        self._next = slots
        due = {(slots[timing], job) for job, timing in timings if job not in paused}
        return [job for slot, job in heapq.nsmallest(_LANES, due) if slot <= end]

    def _lane(self, job_id: str, start: float, now: float, end: float) -> dict[str, Any]:
        space = self._space
        job = listings.find(space.db, job_id)
        slots = schedules.coming_of(space, job, now) if job else iter(())
        coming = list(islice(takewhile(end.__ge__, slots), _MARKS + 1))
        found = browsing.marks(space.db, job_id, _MARKS + 1)
        recent = [mark for mark in found if (mark.ended_at or now) >= start]
        return {
            "job": job_id,
            "runs": marks(space, recent[-_MARKS:]),
            "coming": [*map(space.iso, coming[:_MARKS])],
            "more_runs": len(recent) > _MARKS,
            "more_coming": len(coming) > _MARKS,
        }

    def around_now(self, reach: float) -> dict[str, Any]:
        """From `reach` seconds ago to as far ahead. Running jobs get a lane first."""
        space, now = self._space, self._space.db.now()
        start, end = now - reach, now + reach
        running = sorted(history.running_jobs(space.db))[: _LANES // 2]
        recent = browsing.lately_active(space.db, start, 4 * _LANES)
        soon = self._soonest(now, end)
        chosen = list(dict.fromkeys(chain(running, soon[: _LANES // 3], recent, soon)))[:_LANES]
        return {
            "start": space.iso(start),
            "end": space.iso(end),
            "lanes": [self._lane(job_id, start, now, end) for job_id in sorted(chosen)],
        }
