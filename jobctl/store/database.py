"""What the ledger needs from a database. Its logic and SQL are the same on each."""

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, Protocol

type Row = tuple[Any, ...]
type Topic = Literal["work", "news", "daemon", "outbox"]
"""Whom to wake: runners, followers of runs, the daemon, or senders of alerts and traces."""


class Listener(Protocol):
    """Readable after a ring. A ring is only a hint, so listeners also look from time to time."""

    def fileno(self) -> int: ...
    def drain(self) -> None: ...
    def close(self) -> None: ...


class Database(ABC):
    """One connection, opened on first use, safe to share between threads and across a fork.

    Statements take `?` parameters, and `= ANY(?)` takes a list.
    """

    clustered: bool
    poll: float  # how long a listener may trust the silence

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self._lock = threading.RLock()
        self._depth = 0
        self.commits_sent = 0  # one that fails may have succeeded all the same
        self._rings: set[Topic] = set()
        _OPEN.add(self)

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Row]: ...

    @abstractmethod
    def rows_within(self, budget: int, column: str, sql: str, *parameters: object) -> list[Row]:
        """The first rows, about as many as it takes for one column to add up to so many bytes."""

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> int:
        """Returns the number of rows changed."""

    @abstractmethod
    def insert_runs(self, shared: dict[str, object], column: str, values: list[Any]) -> list[int]:
        """Insert runs that differ in one column. Returns their ids, in order."""

    @abstractmethod
    def insert_many(self, table: str, columns: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def update_many(self, table: str, columns: str, change: str, rows: Sequence[Row]) -> int:
        """Run `UPDATE table <change>` for each row; `:name` in it is one of the columns."""

    @abstractmethod
    def now(self) -> float:
        """The time that every user of this ledger agrees on."""

    @abstractmethod
    def size(self) -> int:
        """Bytes in use."""

    @abstractmethod
    def listen(self, topic: Topic) -> Listener: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _begin(self, exclusive: bool) -> None: ...

    @abstractmethod
    def _commit(self, rings: set[Topic]) -> None: ...

    @abstractmethod
    def _rollback(self) -> None: ...

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def ring(self, *topics: Topic) -> None:
        """Wake the listeners when the current transaction commits."""
        self._rings.update(topics)

    def transaction(self, *, exclusive: bool = True) -> _Transaction:
        """Exclusive transactions run one at a time. A nested one joins the outer one."""
        return _Transaction(self, exclusive)


class _Transaction:
    __slots__ = ("_db", "_exclusive")

    def __init__(self, db: Database, exclusive: bool) -> None:
        self._db, self._exclusive = db, exclusive

    def __enter__(self) -> None:
        db = self._db
        db._lock.acquire()
        try:
            if not db._depth:
                db._rings = set()
                db._begin(self._exclusive)
        except BaseException:
            db._rollback()
            db._lock.release()
            raise
        db._depth += 1

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        db = self._db
        try:
            if db._depth == 1 and failure is None:
                db.commits_sent += 1
                db._commit(db._rings)
        finally:
            db._depth -= 1
            if not db._depth:
                db._rollback()
            db._lock.release()


_OPEN: weakref.WeakSet[Database] = weakref.WeakSet()
_HELD: list[Database] = []
_FORKING = threading.Lock()


def _close_before_fork() -> None:
    """A connection that crosses a fork corrupts locks in SQLite and the stream in PostgreSQL."""
    _FORKING.acquire()
    for db in list(_OPEN):
        db._lock.acquire()  # until the fork is over, or another thread would take it along
        _HELD.append(db)
        if not db._depth:
            db.close()


def _after_fork() -> None:
    while _HELD:
        _HELD.pop()._lock.release()
    _FORKING.release()


os.register_at_fork(
    before=_close_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
)
