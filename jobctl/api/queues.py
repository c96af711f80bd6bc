"""Named queues."""

import json
from collections import Counter
from typing import Any

from jobctl.api.workspace import Workspace
from jobctl.errors import NotFound, suggest
from jobctl.store import endings, history, listings, pauses

KINDS = ("running", "ready", "delayed", "held")


def by_kind(open_counts: Counter[tuple[str, str, str]]) -> dict[str, int]:
    counts = dict.fromkeys(KINDS, 0)
    for (_, _, kind), number in open_counts.items():
        counts[kind] += number
    return counts


def overview(space: Workspace) -> list[dict[str, Any]]:
    """Every queue that a job, the config file, a pause or an unfinished run names."""
    db, config = space.db, space.config
    counts: Counter[tuple[str, str]] = Counter()
    for (queue, _, kind), number in history.open_counts(db).items():
        counts[queue, kind] += number
    paused = {gate[1:] for gate in pauses.in_force(db, db.now()) if gate.startswith("/")}
    defined = (each.definition or "" for each in listings.everything(db))
    used = {json.loads(text).get("queue", "default") for text in defined if '"queue"' in text}
    return [
        {
            "name": name,
            "paused": name in paused,
            "concurrency": config.queue(name).concurrency,
            "rate_limit": config.queue(name).rate_limit,
            "queued": counts[name, "ready"] + counts[name, "delayed"],
            **{kind: counts[name, kind] for kind in KINDS},
        }
        for name in sorted({"default", *used, *paused, *config.queues, *(q for q, _ in counts)})
    ]


def gates(space: Workspace, names: list[str]) -> list[str]:
    """For `jobs.pause` and `jobs.resume`. Raises NotFound, since a typo would pause nothing."""
    known = [queue["name"] for queue in overview(space)] if names else []
    for name in names:
        if name not in known:
            raise NotFound(f"there is no queue {name!r}{suggest(name, known)}")
    return [*map(pauses.queue_gate, names)]


def purge(space: Workspace, name: str) -> int:
    """Cancel the queue's waiting runs. Returns their number."""
    gates(space, [name])
    return endings.cancel_waiting(space.db, "queue", name, "purged")
