"""Copies an embedded ledger into PostgreSQL."""

from jobctl.errors import JobctlError
from jobctl.store.database import Database
from jobctl.store.postgres import Postgres


def copy(source: Database, target: Postgres) -> int:
    """All of it or nothing, with the same run ids. Returns the number of runs."""
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    with source.transaction(), target.transaction():
        target.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # while SQLite reads
        if any(
            target.value(f"SELECT 1 FROM {name} LIMIT 1") for name in ("runs", "pauses", "runners")
        ):
            raise JobctlError("the database is in use already; nothing was copied")
        if running := source.value("SELECT count(*) FROM runs WHERE state = 'running'"):
            raise JobctlError(f"{running} runs are still running; let them end first")
        for (table,) in source.rows(sql):
            if table != "runners":
                target.execute(f"DELETE FROM {table}")
                _copy_table(source, target, table)
        target.continue_ids()
        return int(source.value("SELECT count(*) FROM runs WHERE state <> 'planned'"))


def _copy_table(source: Database, target: Database, table: str) -> None:
    names = [row[1] for row in source.rows(f"PRAGMA table_info({table})")]
    columns, cursor = ", ".join(names), 0
    if table not in ("runs", "events"):
        target.insert_many(table, columns, source.rows(f"SELECT {columns} FROM {table}"))
        return
    large = "data" if table == "events" else "args"
    sql = f"SELECT {columns} FROM {table} WHERE id > ? ORDER BY id LIMIT 5000"
    while rows := source.rows_within(16 << 20, large, sql, cursor):
        target.insert_many(table, columns, rows)
        cursor = rows[-1][0]
