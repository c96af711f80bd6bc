"""Notices changes to the files, and has them loaded by another process."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial

from jobctl.catalog import changes, publishing
from jobctl.daemon.watching import Watcher
from jobctl.errors import JobctlError
from jobctl.store import programs
from jobctl.store.database import Database
from jobctl.store.local import LocalState
from jobctl.store.places import Places
from jobctl.system.children import Children, Exit
from jobctl.system.files import stamp
from jobctl.system.log import logger
from jobctl.system.loop import Loop, Timer

_GLANCE = 30.0  # at link targets, helpers and scripts, which the watcher does not see
_SCAN = 600.0  # at every file, in case the watcher has lost events
_MOST_LOADERS = 4
_MOST_SKIPPED = 200


class Reloader:
    def __init__(
        self,
        loop: Loop,
        children: Children,
        places: Places,
        stores: tuple[LocalState, Database],
        on_change: Callable[[], object],
    ) -> None:
        self._loop, self._children, self._places = loop, children, places
        (self._local, self._db), self._on_change = stores, on_change
        self._watcher = Watcher(loop, places.jobs_dir, self._on_watcher)
        self._epoch = os.urandom(4).hex()
        self._loaders: dict[object, dict[str, int | None]] = {}
        self._elsewhere: dict[str, int] = {}
        self._glance_at = self._scan_at = 0.0
        self._retry: Timer | None = None
        self._failures = 0
        self.problem: str | None = None

    @property
    def is_loading(self) -> bool:
        return bool(self._loaders)

    def reload(self) -> None:
        """Also imports every module again: what it needs may have been installed since."""
        self._epoch = os.urandom(4).hex()
        self.look()

    def glance(self) -> None:
        """Call this every few seconds. It costs next to nothing, however many files there are."""
        now, paths = time.monotonic(), [self._places.jobs_dir, self._places.config]
        if now >= self._glance_at:
            self._glance_at, paths = now + _GLANCE, list(self._elsewhere)
        has_changed = any(stamp(path) != self._elsewhere.get(path) for path in paths)
        if has_changed or not self._watcher.works or now >= self._scan_at:
            self.look()

    def look(self) -> None:
        places, local = self._places, self._local
        self._watcher.renew()
        self._scan_at = time.monotonic() + _SCAN
        try:
            found = changes.find(places, local, self._epoch)
            self._elsewhere = found.elsewhere
            in_hand = {item for files in self._loaders.values() for item in files.items()}
            new = dict(found.files.items() - in_hand)
            if changes.settings_changed(places, local):
                new |= dict({("", stamp(places.config))} - in_hand)
            if new or not (self._loaders or publishing.is_published(self._db, local)):
                self._start_loader(new, [name for name in found.files if name not in new])
            elif not self._loaders:
                self._failures, self.problem = 0, None
        except (JobctlError, OSError) as error:
            self._fail(str(error))
        self._on_change()

    def _on_watcher(self) -> None:
        if self._watcher.works:
            self.look()
        else:  # not at once: it may fail again straight away
            self._loop.cancel(self._retry)
            self._retry = self._loop.later(0.5, self.look)

    def _start_loader(self, files: dict[str, int | None], skip: list[str]) -> None:
        """A module that hangs holds up its own loader only."""
        if len(self._loaders) < _MOST_LOADERS:
            key, places = object(), self._places
            self._children.start(
                programs.command("catalog", places, self._epoch, json.dumps(skip[:_MOST_SKIPPED])),
                partial(self._on_loaded, key),
                stdin=subprocess.DEVNULL,
                env=programs.environment(places),
                cwd="/",
            )
            self._loaders[key] = files

    def _on_loaded(self, key: object, end: Exit) -> None:
        del self._loaders[key]
        if end.code:
            self._fail(f"loading the jobs failed with status {end.code}")
            self._on_change()
        else:
            self.look()

    def _fail(self, problem: str) -> None:
        if problem != self.problem:
            logger.error("%s", problem)
        self._failures, self.problem = self._failures + 1, problem
        self._loop.cancel(self._retry)
        self._retry = self._loop.later(min(0.25 * self._failures, 10.0), self.look)
