"""Lists this node's jobs in the ledger. A revision in both stores shows whether that is done."""

import json
import os

from jobctl.catalog.changes import Record
from jobctl.model.job import public, timing_of
from jobctl.model.values import redact, storable
from jobctl.store import notes
from jobctl.store.database import Database
from jobctl.store.listings import Listing
from jobctl.store.local import LocalState
from jobctl.store.publishing import publish as replace_listings


def _listed_revision(db: Database, local: LocalState) -> object:
    return notes.get(db, f"catalog/{local.node_name}")


def is_published(db: Database, local: LocalState) -> bool:
    return bool(_listed_revision(db, local) == local.get("revision"))


def publish(
    db: Database, local: LocalState, jobs_dir: str, names: list[str] | None, follows: object = None
) -> None:
    """Only the named files, if the ledger has the revision that their change follows."""
    node = local.node_name
    if names is not None and (follows is None or _listed_revision(db, local) != follows):
        names = None
    records: dict[str, Record] = local.files.select(names) if names else dict(local.files.items())
    jobs = local.jobs.select(job_id for record in records.values() for job_id in record["ids"])
    rows = []
    for name, record in records.items():
        source = storable(os.path.join(jobs_dir, name))
        error = storable(redact(record["error"])) if "error" in record else None
        for job_id in record["ids"]:
            definition = json.dumps(public(jobs[job_id]), separators=(",", ":"))
            rows.append(
                Listing(job_id, node, source, timing_of(jobs[job_id].get), definition, error)
            )
        if error and not record["ids"]:
            rows.append(Listing(storable(name.rpartition(".")[0]), node, source, "", None, error))
    sources = [storable(os.path.join(jobs_dir, name)) for name in names] if names else None
    with db.transaction():
        replace_listings(db, node, sources, rows)
        if (earlier := local.get("listed_as", node)) != node:
            replace_listings(db, earlier, None, [])
            notes.put(db, f"catalog/{earlier}", None)
        notes.put(db, f"catalog/{node}", local.get("revision"))
    if local.get("listed_as") != node:
        local.set("listed_as", node)
