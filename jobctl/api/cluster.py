"""The nodes that share a ledger, and the move from one machine to several."""

import contextlib
import json
import os
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput, JobctlError, NotFound, suggest
from jobctl.store import history, listings, notes, programs, publishing, runners
from jobctl.store.listings import Listing
from jobctl.store.opening import open_ledger
from jobctl.store.places import Places
from jobctl.store.status import StatusFile

_SILENT_AFTER = 10.0


def _comparable(listing: Listing) -> dict[str, Any]:
    """The definition, less where its node happens to keep its jobs."""
    directory = json.dumps(os.path.dirname(listing.source))[1:-1]
    keys: dict[str, Any] = json.loads((listing.definition or "").replace(directory, ""))
    return keys | {"source": None}


def disagreements(listed: list[Listing]) -> list[dict[str, Any]]:
    """The jobs that nodes define differently, and in which keys. Secrets are not compared."""
    by_job = defaultdict(list)
    for listing in listed:
        if listing.definition:
            by_job[listing.job].append(listing)
    found = []
    for job_id, versions in by_job.items():
        if len({version.definition for version in versions}) > 1:
            first, *others = map(_comparable, versions)
            if keys := {
                k for other in others for k in first | other if first.get(k) != other.get(k)
            }:
                names = [version.node for version in versions]
                found.append({"job": job_id, "nodes": names, "keys": sorted(keys - {"written"})})
    return found


def in_words(disagreement: dict[str, Any]) -> str:
    names, keys = ", ".join(disagreement["nodes"]), ", ".join(disagreement["keys"])
    return f"the nodes {names} disagree on {keys} of the job {disagreement['job']!r}"


def nodes(space: Workspace) -> list[dict[str, Any]]:
    db, listed = space.db, listings.everything(space.db)
    differing = disagreements(listed)
    jobs: dict[str, list[str]] = defaultdict(list)
    for listing in listed:
        jobs[listing.node] += [listing.job] if listing.definition else []
    seen = {each.node: each.seen_at for each in runners.registered(db) if each.kind == "daemon"}
    running, now = Counter(history.running_by_node(db)), db.now()
    if not db.clustered:
        seen = dict.fromkeys(jobs or seen, now) if space.daemon() else {}
    return [
        {
            "name": name,
            "up": now - seen.get(name, 0) < _SILENT_AFTER,
            "last_heartbeat": space.iso(seen.get(name) or runners.left_at(db, name)),
            "jobs": jobs[name],
            "running": running[name],
            "disagreements": [each for each in differing if name in each["nodes"]],
        }
        for name in sorted({*jobs, *seen})
    ]


def forget(space: Workspace, name: str) -> None:
    """Take the jobs of a node that will not return off the lists."""
    known = {node["name"]: node for node in nodes(space)}
    if name not in known:
        raise NotFound(f"there is no node {name!r}{suggest(name, list(known))}")
    if known[name]["up"]:
        raise JobctlError(f"the node {name!r} is up")
    with space.db.transaction():
        publishing.publish(space.db, name, None, [])
        notes.put(space.db, f"catalog/{name}", None)


def copy_store(places: Places) -> int:
    """From the state directory into `places.database`, which commands here use from then on."""
    if places.database is None:
        raise InvalidInput("give the database to copy into, as --database postgresql://…")
    target = open_ledger(places)
    from jobctl.store.copying import copy
    from jobctl.store.postgres import Postgres

    assert isinstance(target, Postgres)
    if not (places.shared / "ledger.db").exists() or not places.prepare():
        raise InvalidInput(f"this account has no embedded store in {places.state_dir}")
    lock = StatusFile(places)  # raises if a daemon is running, and keeps one from starting
    try:
        if programs.running("runner", places):
            raise JobctlError("jobs of an earlier daemon are still running; let them end first")
        source = open_ledger(replace(places, database=None))
        with contextlib.closing(source), contextlib.closing(target):
            copied = copy(source, target)
        places.remember()
        return copied
    finally:
        os.close(lock.descriptor)
