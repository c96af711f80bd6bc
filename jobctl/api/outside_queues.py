"""Queues as outside programs see them: any name is a queue, and `*` is all of them."""

from collections import Counter
from collections.abc import Sequence

from jobctl.api import jobs, queues
from jobctl.api.workspace import Workspace
from jobctl.model.values import naming, parse_name
from jobctl.store import claims, endings, handouts, pauses, totals


def _expand(space: Workspace, names: Sequence[str]) -> list[str]:
    if "*" in names:
        return [queue["name"] for queue in queues.overview(space)]
    for name in names:
        with naming("queue", name):
            parse_name(name)
    return list(dict.fromkeys(names))


def pause(space: Workspace, names: Sequence[str]) -> None:
    jobs.pause(space, [*map(pauses.queue_gate, _expand(space, names))])


def resume(space: Workspace, names: Sequence[str]) -> None:
    jobs.resume(space, [*map(pauses.queue_gate, _expand(space, names))])


def remove(space: Workspace, names: Sequence[str]) -> None:
    for name in _expand(space, names):
        endings.cancel_waiting(space.db, "queue", name, "purged")


def flush(space: Workspace) -> None:
    """Cancel all that waits, and the retries of what outside workers hold. History stays."""
    endings.cancel(space.db, [held.run for held in handouts.every(space.db)])
    remove(space, ["*"])


def latencies(space: Workspace, names: Sequence[str]) -> dict[str, float]:
    """For how many seconds the runs that are next in each queue have waited, at most."""
    db, waits = space.db, dict.fromkeys(_expand(space, names), 0.0)
    for lane in claims.lanes(db):
        if lane.queue in waits and (since := handouts.head_scheduled_at(db, lane)):
            waits[lane.queue] = max(waits[lane.queue], db.now() - since)
    return waits


def ended(space: Workspace) -> Counter[str]:
    """How many runs have ended in each state."""
    counts: Counter[str] = Counter()
    for total in totals.read(space.db):
        counts[total.state] += total.runs
    return counts
