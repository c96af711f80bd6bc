"""A node's schedule state, in diskcache: definitions, saved ids, cursors and pauses."""

import contextlib
import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import diskcache

from jobctl.errors import StoreBusy, StoreError
from jobctl.model.config import Config
from jobctl.store.places import Places
from jobctl.store.schema import refuse_newer
from jobctl.store.sqlite import explain

FORMAT = 1
_BUCKETS = 64
_LOSS = "jobs are then read anew, saved ids are forgotten and pauses come back from the ledger"


class _InlineJSON(diskcache.Disk):  # type: ignore[misc]
    """Never unpickles, and never uses side files, which are not synced."""

    def get(self, key: object, raw: bool) -> object:
        return key

    def store(self, value: object, read: bool, key: object = None) -> tuple[int, int, None, str]:
        return 0, diskcache.core.MODE_RAW, None, json.dumps(value, separators=(",", ":"))

    def fetch(self, mode: int, filename: str | None, value: str, read: bool) -> object:
        if mode != diskcache.core.MODE_RAW:
            raise StoreError(f"{self._directory} holds a value that jobctl did not write")
        return json.loads(value)


class _Cache(diskcache.Cache):  # type: ignore[misc]
    """Opening writes every setting again, in 30 commits. Skip that once they are there."""

    _is_set_up = False

    @property
    def _sql_retry(self) -> Callable[..., Any]:
        execute = super()._sql_retry

        def unless_needless(statement: str, *parameters: object) -> Any:
            if statement == "SELECT key, value FROM Settings":
                self._is_set_up = bool(execute("SELECT 1 FROM sqlite_master").fetchall()) and (
                    ("misses",) in execute("SELECT key FROM Settings").fetchall()
                )
            needless = self._is_set_up and statement.startswith(("INSERT", "UPDATE"))
            return None if needless else execute(statement, *parameters)

        return unless_needless


class LocalState:
    def __init__(self, places: Places, patience: float = 60.0) -> None:
        self._path = places.private / "schedule" / "cache.db"
        with self._explained():
            self._cache = _Cache(
                self._path.parent,
                timeout=patience,
                disk=_InlineJSON,
                eviction_policy="none",
                cull_limit=0,
                sqlite_synchronous=2,
                sqlite_mmap_size=0,
                sqlite_cache_size=64,
            )
        if self.get("identity") is None:
            with self.transaction():
                name = f"{os.uname().nodename.partition('.')[0]}-{os.urandom(2).hex()}"
                self.set("identity", self.get("identity") or {"format": FORMAT, "node": name})
        identity = self.get("identity")
        refuse_newer(identity["format"], str(self._path), FORMAT)
        self._given_name: str = identity["node"]
        self.files = Shelf(self, "files")
        self.jobs = Shelf(self, "jobs")
        self.saved = Shelf(self, "saved")
        self.cursors = Shelf(self, "cursors")
        self.pauses = Shelf(self, "pauses")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except diskcache.Timeout:
            raise StoreBusy(f"{self._path} is locked by another process") from None
        except sqlite3.Error as error:
            raise explain(error, self._path, _LOSS) from None

    def get(self, key: str, default: Any = None) -> Any:
        with self._explained():
            return self._cache.get(key, default)

    def set(self, key: str, value: object) -> None:
        with self._explained():
            self._cache.set(key, value)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explained(), self._cache.transact():
            yield

    def close(self) -> None:
        self._cache.close()

    @property
    def node_name(self) -> str:
        return self.config.node or self._given_name

    @property
    def generation(self) -> int:
        """Rises with every change to the definitions or the settings."""
        return int(self.get("generation", 0))

    @property
    def config(self) -> Config:
        """The last good settings."""
        return Config(**self.get("config", {}))


class Shelf:
    """A mapping kept in a few buckets, so that 10,000 entries load as fast as one changes."""

    def __init__(self, state: LocalState, name: str) -> None:
        self._state, self._name = state, name

    def bucket_of(self, key: str) -> str:
        return f"{self._name}/{zlib.crc32(key.encode(errors='replace')) % _BUCKETS}"

    def bucket(self, name: str) -> dict[str, Any]:
        entries: dict[str, Any] = self._state.get(name, {})
        return entries

    def get(self, key: str) -> Any:
        return self.bucket(self.bucket_of(key)).get(key)

    def items(self) -> Iterator[tuple[str, Any]]:
        for number in range(_BUCKETS):
            yield from self.bucket(f"{self._name}/{number}").items()

    def select(self, keys: Iterable[str]) -> dict[str, Any]:
        wanted = set(keys)
        buckets = map(self.bucket, {*map(self.bucket_of, wanted)})
        return {key: value for each in buckets for key, value in each.items() if key in wanted}

    def update(self, changes: Mapping[str, object]) -> None:
        """None deletes an entry."""
        by_bucket: dict[str, dict[str, object]] = {}
        for key, value in changes.items():
            by_bucket.setdefault(self.bucket_of(key), {})[key] = value
        if by_bucket:
            with self._state.transaction():
                for name, entries in by_bucket.items():
                    merged = self.bucket(name) | entries
                    self._state.set(name, {k: v for k, v in merged.items() if v is not None})
