"""Says that something in the jobs directory may have changed."""

import contextlib
import os
import threading
from collections.abc import Callable

import watchfiles

from jobctl.system.log import logger
from jobctl.system.loop import Loop

_STEP_MS = 400  # the thread wakes this often, and a change waits for one quiet step


class Watcher:
    def __init__(self, loop: Loop, directory: str, on_change: Callable[[], object]) -> None:
        self._directory, self._on_change = directory, on_change
        self._read_end, self._write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._stop = threading.Event()
        self._watched: object = None
        self.works = False
        loop.watch(self._read_end, self._deliver)

    def renew(self) -> None:
        """Watch anew if the directory was replaced or the watcher failed."""
        try:
            status = os.stat(self._directory)
        except OSError:
            self.works = False
            return
        if self.works and self._watched == (status.st_dev, status.st_ino):
            return
        self._stop.set()
        self._stop, self._watched = threading.Event(), (status.st_dev, status.st_ino)
        self.works = True
        try:
            threading.Thread(target=self._watch, args=[self._stop], daemon=True).start()
        except RuntimeError:  # out of threads: it is tried again
            self.works = False

    def _watch(self, stop: threading.Event) -> None:
        try:
            # The first yield is a timeout. It covers what changed while the watch was set up.
            for number, changes in enumerate(
                watchfiles.watch(
                    self._directory,
                    watch_filter=None,
                    debounce=_STEP_MS,
                    step=_STEP_MS,
                    stop_event=stop,
                    rust_timeout=_STEP_MS,
                    yield_on_timeout=True,
                    recursive=False,
                )
            ):
                if any(path == self._directory for _, path in changes):
                    self._watched = None  # a new directory may get the old one's inode number
                if changes or not number:
                    self._ring()
        except Exception as error:
            logger.debug("cannot watch %s: %s", self._directory, error)
            self.works = False
            self._ring()

    def _ring(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._write_end, b"!")

    def _deliver(self) -> None:
        os.read(self._read_end, 65536)
        self._on_change()
