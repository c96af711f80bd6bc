"""Keeps the listings fresh for a long-lived process, with or without a daemon."""

import threading
import time

from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput
from jobctl.system.files import stamp
from jobctl.system.log import logger


class Freshener:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._seen, self._until = stamp(space.places.jobs_dir), 0.0
        self._problem = ""
        self._looking = threading.Lock()

    def refresh(self) -> None:
        """A new file is seen at once. No thread waits for another's look."""
        seen, began = stamp(self._space.places.jobs_dir), time.monotonic()
        if (seen == self._seen and began < self._until) or not self._looking.acquire(False):
            return
        try:
            if self._space.has_catalog and (seen != self._seen or not self._space.daemon()):
                self._space.sync()
        except InvalidInput as error:  # the last good settings hold
            if str(error) != self._problem:
                logger.warning("%s", error)
            self._problem = str(error)
        finally:
            now = time.monotonic()
            self._seen, self._until = seen, now + min(max(1, 20 * (now - began)), 10)
            self._looking.release()
