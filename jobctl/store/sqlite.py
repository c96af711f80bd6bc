"""The embedded ledger."""

import contextlib
import functools
import json
import os
import re
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jobctl.errors import StoreBusy, StoreError
from jobctl.store import bells, schema
from jobctl.store.database import Database, Listener, Row, Topic
from jobctl.store.places import Places

_TYPES = {"id": "INTEGER PRIMARY KEY", "blob": "BLOB", "narrow": "WITHOUT ROWID"}
_TYPES["rising_id"] = "INTEGER PRIMARY KEY AUTOINCREMENT"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def explain(error: sqlite3.Error, path: Path, loss: str) -> StoreError:
    """An error that says which file is at fault, and what to do about a damaged one."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return StoreBusy(f"{path} is locked by another process; it is not damaged")
    if code in _DAMAGED:
        return StoreError(
            f"{path} is damaged ({error}) and was left as it is. Stop the daemon, then restore "
            f"it from a backup or with sqlite3's .recover, or move {path.name}* away: {loss}"
        )
    with contextlib.suppress(OSError):
        if os.statvfs(path.parent).f_bavail < 16:
            return StoreError(f"cannot write {path}: the disk is full")
    return StoreError(f"cannot use {path}: {error}")


@functools.lru_cache(512)
def _with_lists(sql: str) -> str | None:
    if "ANY(?)" not in sql:
        return None
    return sql.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))")


@functools.lru_cache(64)
def _numbered(columns: str, change: str) -> str:
    names = columns.split(", ")
    return re.sub(r":(\w+)", lambda match: f"?{names.index(match[1]) + 1}", change)


@functools.lru_cache(64)
def _insert(table: str, columns: str) -> str:
    return f"INSERT INTO {table} ({columns}) VALUES (?{', ?' * columns.count(',')})"


class SQLite(Database):
    clustered = False
    poll = 5.0

    def __init__(self, places: Places, patience: float) -> None:
        super().__init__(patience)
        self._path = places.shared / "ledger.db"
        self._bells = str(places.bells)
        self._connection: sqlite3.Connection | None = None

    def _connect(self) -> sqlite3.Connection:
        try:
            self._path.touch(0o660, exist_ok=False)  # the directory decides who gets here
        except FileExistsError:
            pass
        except OSError as error:
            raise StoreError(f"cannot create {self._path}: {error.strerror}") from None
        connection = self._connection = sqlite3.connect(
            # Path.as_uri would import ssl and email: 15 ms and 8 MiB in every process.
            f"file://{quote(os.fsencode(self._path))}?mode=rw",
            uri=True,
            timeout=0,
            autocommit=True,
            check_same_thread=False,
            cached_statements=256,
        )
        try:
            # A guest can write in the directory, and must not have another file opened for it.
            opened = Path(self.rows("PRAGMA database_list")[0][2])
            if opened != self._path.parent.resolve() / self._path.name:
                raise StoreError(f"{self._path} is a link; move the whole state directory instead")
            self.execute("PRAGMA synchronous = FULL")
            if self.value("PRAGMA user_version") != schema.VERSION:
                self._migrate()
            self.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        except BaseException:
            self.close()
            raise
        return connection

    def _migrate(self) -> None:
        schema.refuse_newer(self.value("PRAGMA user_version"), str(self._path))
        self.rows("PRAGMA journal_mode = WAL")
        self.execute("BEGIN IMMEDIATE")
        for statement in schema.steps_from(self.value("PRAGMA user_version"), _TYPES):
            self.execute(statement)
        self.execute(f"PRAGMA user_version = {schema.VERSION}")
        self.execute("COMMIT")

    def _run(self, sql: str, parameters: Sequence[object]) -> sqlite3.Cursor:
        if (expanded := _with_lists(sql)) is not None:
            sql = expanded
            parameters = [json.dumps(each) if type(each) is list else each for each in parameters]
        give_up, pause = 0.0, 0.0001
        while True:
            try:
                return (self._connection or self._connect()).execute(sql, parameters)
            except sqlite3.Error as error:
                failure = self._explain(error)
            # SQLite's own waiting sleeps up to 100 ms at a time, and a busy runner would starve it.
            give_up = give_up or time.monotonic() + self.patience
            if not isinstance(failure, StoreBusy) or self._depth or time.monotonic() > give_up:
                raise failure
            time.sleep(pause)
            pause = min(pause * 1.3, 0.002)

    def _explain(self, error: sqlite3.Error) -> StoreError:
        return explain(error, self._path, "history and waiting runs are then lost, pauses are not")

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._lock:
            try:
                return self._run(sql, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._explain(error) from None

    def rows_within(self, budget: int, column: str, sql: str, *parameters: object) -> list[Row]:
        with self._lock, contextlib.closing(self._run(sql, parameters)) as cursor:
            place = [described[0] for described in cursor.description].index(column)
            rows: list[Row] = []
            try:
                while budget > 0 and (chunk := cursor.fetchmany(16)):
                    rows += chunk
                    budget -= sum([len(row[place]) for row in chunk])
            except sqlite3.Error as error:
                raise self._explain(error) from None
        return rows

    def execute(self, sql: str, *parameters: object) -> int:
        with self._lock:
            return self._run(sql, parameters).rowcount

    def _for_each(self, sql: str, rows: Sequence[Row]) -> int:
        assert self._connection and self._depth, "needs a transaction"
        try:
            return self._connection.executemany(sql, rows).rowcount
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def insert_runs(self, shared: dict[str, object], column: str, values: list[Any]) -> list[int]:
        columns = f"{', '.join(shared)}, {column}"
        if len(values) == 1:
            sql, last = _insert("runs", columns), values[0]
        else:
            marks = "?, " * len(shared)
            sql = f"INSERT INTO runs ({columns}) SELECT {marks}value FROM json_each(?)"
            last = json.dumps(values)
        newest = self._run(sql, (*shared.values(), last)).lastrowid or 0
        return list(range(newest - len(values) + 1, newest + 1))

    def insert_many(self, table: str, columns: str, rows: Sequence[Row]) -> None:
        self._for_each(_insert(table, columns), rows)

    def update_many(self, table: str, columns: str, change: str, rows: Sequence[Row]) -> int:
        return self._for_each(f"UPDATE {table} {_numbered(columns, change)}", rows)

    def now(self) -> float:
        return time.time()

    def size(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages * self.value("PRAGMA page_size"))

    def listen(self, topic: Topic) -> Listener:
        try:
            return bells.Bell(Path(self._bells), topic)
        except OSError as error:
            raise StoreError(f"cannot write in {self._bells}: {error.strerror}") from None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _begin(self, exclusive: bool) -> None:
        self._run("BEGIN IMMEDIATE", ())

    def _commit(self, rings: set[Topic]) -> None:
        self._run("COMMIT", ())
        if rings:
            bells.ring(self._bells, tuple(rings))

    def _rollback(self) -> None:
        if self._connection and self._connection.in_transaction:
            with contextlib.suppress(sqlite3.Error):
                self._connection.execute("ROLLBACK")
