"""What each node says of its jobs, without secrets, for those who cannot read its files."""

import functools
import json
from typing import NamedTuple

from jobctl.errors import NotFound, suggest
from jobctl.model.job import Job
from jobctl.store.database import Database


class Listing(NamedTuple):
    job: str
    node: str
    source: str
    timing: str
    definition: str | None  # None for a file that never loaded
    error: str | None


COLUMNS = ", ".join(Listing._fields)


def everything(db: Database) -> list[Listing]:
    return [*map(Listing._make, db.rows(f"SELECT {COLUMNS} FROM listings ORDER BY job, node"))]


def of_job(db: Database, job_id: str) -> list[Listing]:
    sql = f"SELECT {COLUMNS} FROM listings WHERE job = ? ORDER BY definition IS NULL, node"
    return [*map(Listing._make, db.rows(sql, job_id))]


def with_errors(db: Database, node: str) -> list[Listing]:
    sql = f"SELECT {COLUMNS} FROM listings WHERE node = ? AND error IS NOT NULL"
    return [*map(Listing._make, db.rows(sql, node))]


def job_ids(db: Database) -> list[str]:
    return [job for (job,) in db.rows("SELECT DISTINCT job FROM listings ORDER BY job")]


def counts(db: Database) -> tuple[int, int]:
    """How many jobs there are, and how many files with an error."""
    jobs = db.value("SELECT count(DISTINCT job) FROM listings WHERE definition IS NOT NULL")
    return jobs, db.value("SELECT count(DISTINCT source) FROM listings WHERE error IS NOT NULL")


def unknown(db: Database, job_id: str) -> NotFound:
    """The error for a job that cannot be found, with the likely reason."""
    if job_id.isprintable():
        for listing in of_job(db, job_id):
            return NotFound(f"job {job_id!r} does not load: {listing.error}")
    return NotFound(f"there is no job {job_id!r}{suggest(job_id, job_ids(db))}")


@functools.lru_cache(1024)
def parse(definition: str) -> Job:
    return Job(**json.loads(definition))


def find(db: Database, job_id: str) -> Job | None:
    """A job as any node lists it. Its secrets are masked, so it can be queued but not run."""
    sql = "SELECT definition FROM listings WHERE job = ? AND definition IS NOT NULL LIMIT 1"
    definition = db.value(sql, job_id) if job_id.isprintable() else None
    return parse(definition) if definition else None
