"""Brings the schedule state and the ledger up to date with the files. Any process may do it."""

import contextlib
import os
import time
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from jobctl.catalog import changes, publishing
from jobctl.catalog.changes import Changes
from jobctl.errors import InvalidInput
from jobctl.store import pauses
from jobctl.store.database import Database
from jobctl.store.local import LocalState
from jobctl.store.places import Places
from jobctl.system.files import locked, stamp

if TYPE_CHECKING:
    from jobctl.catalog.loading import Loaded

_SETTLE = 0.2  # half a file can be valid TOML, so a file is read only once it has been still
_ROUNDS = 3  # a change can unblock other files


def refresh_settings(places: Places, local: LocalState, options: dict[str, Any] | None) -> None:
    """`options` are a starting daemon's, which beat the file until the next one starts."""
    from jobctl.catalog import config_file

    if options is None:
        _settle([places.config])
    with locked(places.private), local.transaction():
        old = local.get("settings", {})
        new: dict[str, Any] = {"stamp": changes.settings_stamp(places)}
        new["options"] = old.get("options", {}) if options is None else options
        new |= {"file": old.get("file", {}), "good": old.get("good")}
        try:
            new["file"] = config_file.load(places.config)
            new["good"] = places.config if new["file"] else None
        except InvalidInput as error:
            new["error"] = str(error)
        local.set("settings", new)
        if (config := new["file"] | new["options"]) != local.get("config", {}):
            local.set("config", config)
            local.set("generation", local.generation + 1)
            local.set("revision", os.urandom(8).hex())  # publishing it wakes daemon and runner


def _settle(paths: list[str]) -> None:
    newest = 0.0
    for path in paths:
        with contextlib.suppress(OSError):
            newest = max(newest, os.stat(path).st_ctime)
    if (young := newest + _SETTLE - time.time()) > 0:
        time.sleep(min(young, _SETTLE))


class Refresher:
    def __init__(self, places: Places, local: LocalState, db: Database, epoch: str | None = None):
        self._places, self._local, self._db, self._epoch = places, local, db, epoch

    def refresh(
        self, patience: float | None = None, skip: Collection[str] = (), whole: Collection[str] = ()
    ) -> None:
        """Modules that take longer than `patience` are left to the daemon.

        Files in `skip` are being loaded elsewhere. Those in `whole` were written atomically.
        """
        places, local = self._places, self._local
        if changes.settings_changed(places, local):
            refresh_settings(places, local, None)
        if not publishing.is_published(self._db, local) or not local.get("revision"):
            pauses.reconcile(self._db, local)  # one of the two stores may be new
        left = set(skip)
        for _ in range(_ROUNDS):
            found = changes.find(places, local, self._epoch)
            if not (names := found.files.keys() - left):
                break
            generation = local.generation
            left |= self._load(sorted(names), found, patience, whole)
            if generation == local.generation or not local.get("has_blocked"):
                break
        if not publishing.is_published(self._db, local):
            with locked(places.private):
                publishing.publish(self._db, local, places.jobs_dir, None)

    def _load(
        self, names: list[str], found: Changes, patience: float | None, whole: Collection[str]
    ) -> set[str]:
        """Returns the names of those that were left out."""
        from jobctl.catalog.defining import Surroundings
        from jobctl.catalog.loading import Loaded, load

        places, config, left = self._places, self._local.config, set(names)
        paths = {name: os.path.join(places.jobs_dir, name) for name in names}
        _settle([path for name, path in paths.items() if name not in whole])
        gone = [Loaded(path, {}) for name, path in paths.items() if found.files[name] is None]
        for loaded in gone:
            if job_id := self._local.saved.get(loaded.path):
                loaded.error = (
                    f"the file of the saved job {job_id!r} is gone: restore {loaded.path}, "
                    "or forget the job with `jobctl remove`"
                )
        present = [path for name, path in paths.items() if found.files[name] is not None]
        timeout = (
            config.import_timeout if patience is None else min(patience, config.import_timeout)
        )
        for files in load(present, Surroundings(places.jobs_dir, places.timezone, config), timeout):
            if timeout < config.import_timeout:
                files = [loaded for loaded in files if not loaded.too_slow]
            left -= self._commit(gone + files, found)
            gone = []
        return left

    def _commit(self, files: list[Loaded], found: Changes) -> set[str]:
        from jobctl.catalog.merging import Merge

        places, local = self._places, self._local
        with locked(places.private):
            by_name = {os.path.basename(loaded.path): loaded for loaded in files}
            # A file that has changed since is another refresh's to load.
            names = [n for n, each in by_name.items() if stamp(each.path) == (found.files[n] or 0)]
            if names:
                follows, now = local.get("revision"), self._db.now()
                with local.transaction():
                    Merge(local, [by_name[n] for n in names], found, self._epoch or "").write(now)
                    local.set("revision", os.urandom(8).hex())
                    if local.get("jobs_dir") != places.jobs_dir:
                        local.set("jobs_dir", places.jobs_dir)
                        follows = None
                publishing.publish(self._db, local, places.jobs_dir, names, follows)
        return set(names)
