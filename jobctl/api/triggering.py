"""Queues runs of jobs as their files are now."""

import os
import threading
import time

from jobctl.api.workspace import Workspace
from jobctl.model.job import Job
from jobctl.store import listings
from jobctl.store.desk import LedgerDesk
from jobctl.system.files import stamp

_TRUSTED_FOR = 1.0  # a change to the job's own file is seen at once, any other after this


class WorkspaceDesk(LedgerDesk):
    def __init__(self, space: Workspace) -> None:
        super().__init__(space.db)
        self._space = space
        self._known: dict[str, tuple[Job, int, float]] = {}
        self._syncing: dict[int, threading.Lock] = {}  # by pid: a fork may copy a held one
        self._has_waited = False

    def _find(self, job_id: str) -> Job:
        """Looks at the whole directory only if the job is new to it, or its file has changed."""
        space, now = self._space, time.monotonic()
        job, seen, until = self._known.get(job_id, (None, 0, 0.0))
        is_same = job is not None and stamp(job.source) == seen
        if job and is_same and now < until:
            return job
        with self._syncing.setdefault(os.getpid(), threading.Lock()):
            if not (is_same and listings.find(space.db, job_id) and space.daemon()):
                space.sync()
            job = space.job(job_id)
        self._known[job_id] = job, stamp(job.source), now + _TRUSTED_FOR * space.has_catalog
        return job

    def set_waiting(self, job: str, is_waiting: bool) -> None:
        had_waited, self._has_waited = self._has_waited, True
        if not (had_waited or self._space.db.clustered or self._space.daemon()):
            import logging

            logging.getLogger("jobctl").warning(
                "waiting for %r, but no daemon serves %s; start one with `jobctl daemon`",
                *(job, self._space.places.state_dir),
            )

    def close(self) -> None:
        super().close()
        self._space.close()
