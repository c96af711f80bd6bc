"""Runs whose outcome another server has yet to be told. Each is a note."""

import json
from typing import NamedTuple

from jobctl.store import notes
from jobctl.store.database import Database


class Debt(NamedTuple):
    run: int
    jid: str
    debtor: str  # the process that will tell


def record(db: Database, account: str, debt: Debt) -> None:
    notes.put(db, f"debt/{account}/{debt.run}", debt)


def clear(db: Database, account: str, runs: list[int]) -> None:
    with db.transaction():
        names = [f"debt/{account}/{run}" for run in runs]
        db.execute("DELETE FROM notes WHERE name = ANY(?)", names)


def of_account(db: Database, account: str) -> list[Debt]:
    sql = "SELECT value FROM notes WHERE name > ? AND name < ?"
    rows = db.rows(sql, f"debt/{account}/", f"debt/{account}0")  # "0" follows "/"
    return [Debt(*json.loads(value)) for (value,) in rows]
