"""Connections to PostgreSQL that never wait for ever, and errors that hold no password."""

import contextlib
import os
import time
from typing import Any, Self

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from jobctl.errors import InvalidInput, StoreBusy, StoreError

_CONNECT_TIMEOUT = 3
_RETRY_LISTENING = 1.0


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """A server that is frozen or cut off does not hang up, so the client keeps its own time."""

    longest_wait: float = _CONNECT_TIMEOUT

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, self.longest_wait if timeout is None else timeout)
        except errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("the server does not answer") from None

    @classmethod
    def to(cls, server: Server) -> Self:
        return cls.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **server.settings)


class Server:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error, UnicodeError:  # its message would quote the URL
            given = {}
        # A bare @ or / in a password makes parts of it look like a host or a database.
        authority, _, rest = url.partition("://")[2].partition("?")[0].partition("/")
        if not given or authority.count("@") > 1 or "@" in rest:
            raise InvalidInput(
                "the database's URL cannot be read; expected postgresql://user:password@host/name,"
                " with any @, /, ? or % in the password written as %40, %2F, %3F or %25"
            )
        ours = {"connect_timeout": _CONNECT_TIMEOUT, "application_name": "jobctl"}
        ours |= {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
        self.settings: dict[str, Any] = ours | given | {"client_encoding": "utf8"}

    def explain(self, error: psycopg.Error) -> StoreError:
        if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
            return StoreBusy("the database is locked by another process")
        reason = (error.diag.message_primary or str(error)).strip().partition("\n")[0]
        return StoreError(f"cannot use the database: {reason}")


class Notifications:
    """A `Listener` on a connection of its own. Its descriptor is -1 while that is lost."""

    def __init__(self, server: Server, channel: str) -> None:
        self._server, self._channel = server, channel
        self._connection: Connection | None = None
        self._owner, self._retry_at = os.getpid(), 0.0
        self.drain()

    def fileno(self) -> int:
        is_ours = self._owner == os.getpid()
        return self._connection.pgconn.socket if self._connection and is_ours else -1

    def drain(self) -> None:
        if self._owner != os.getpid():
            self._owner, self._connection = os.getpid(), None
        try:
            if self._connection:
                self._connection.pgconn.consume_input()
                while self._connection.pgconn.notifies():
                    pass
            elif time.monotonic() >= self._retry_at:
                self._connection = Connection.to(self._server)
                self._connection.execute(f"LISTEN {self._channel}".encode())
        except psycopg.Error:
            self.close()
            self._retry_at = time.monotonic() + _RETRY_LISTENING

    def close(self) -> None:
        if self._connection and self._owner == os.getpid():
            with contextlib.suppress(psycopg.Error):
                self._connection.close()
        self._connection = None
