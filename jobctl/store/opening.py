"""Chooses the ledger's database."""

from jobctl.errors import InvalidInput, JobctlError
from jobctl.store.database import Database
from jobctl.store.places import Places
from jobctl.store.sqlite import SQLite


def open_ledger(places: Places, patience: float = 60.0) -> Database:
    """`patience` is how long a write waits for the lock. Nothing connects until it is used."""
    if places.database is None:
        return SQLite(places, patience)
    if not places.database.startswith(("postgresql://", "postgres://")):
        raise InvalidInput("the database must be a URL that starts with postgresql://")
    try:
        from jobctl.store.postgres import Postgres
    except ModuleNotFoundError:
        raise JobctlError("--database needs psycopg: install jobctl[postgres]") from None
    return Postgres(places.database, patience)
