"""How things stand: health, outcomes by the hour, and what needs attention."""

from typing import Any

from jobctl.api import daemon
from jobctl.api.browsing import brief
from jobctl.api.queues import by_kind
from jobctl.api.workspace import Workspace
from jobctl.model.run import ENDED
from jobctl.store import browsing, history, listings, totals

_MOST_SHOWN = 5


def _outcomes(space: Workspace, hours: int) -> list[dict[str, Any]]:
    first = int(space.db.now() // 3600 - hours + 1) * 3600
    table = {first + 3600 * number: dict.fromkeys(ENDED, 0) for number in range(hours)}
    for hour, state, count in totals.by_hour(space.db, first):
        if hour in table:
            table[hour][state] = count
    return [{"hour": space.iso(hour), **counts} for hour, counts in table.items()]


def overview(space: Workspace, hours: int) -> dict[str, Any]:
    db, found = space.db, daemon.problems(space)
    failing = browsing.failing_jobs(db)
    failures = history.many(db, [run for _, run in failing[:_MOST_SHOWN]])
    job_count, broken = listings.counts(db)
    return {
        "healthy": not found,
        "problems": found,
        "jobs": job_count,
        "broken": broken,
        "failing": len(failing),
        "failures": [brief(space, run) for run in reversed(failures)],
        "runs": by_kind(history.open_counts(db)),
        "outcomes": _outcomes(space, hours),
    }
