"""An orderly stop: wait a little for the jobs, then have every runner of this state end them."""

import contextlib
import os
import signal
import time

from jobctl.daemon.supervising import Supervised
from jobctl.store import programs
from jobctl.store.places import Places
from jobctl.system.files import is_locked
from jobctl.system.log import logger

_WITHOUT_A_STORE = 20.0  # a runner that cannot record stays behind, and records when it can


class Stop:
    def __init__(self, places: Places, runner: Supervised, wait: float) -> None:
        self._places, self._runner = places, runner
        self._end_jobs_at = time.monotonic() + wait
        self._told: set[int] = set()
        self._may_clean_up = True
        runner.retire()

    def hurry(self) -> None:
        self._end_jobs_at = min(self._end_jobs_at, time.monotonic())

    def is_over(self) -> bool:
        """Call this often."""
        runners = set(programs.running("runner", self._places))
        if (overdue := time.monotonic() - self._end_jobs_at) >= 0:
            if runners and not self._told:
                logger.info("ending the jobs that are still running")
            for pid in runners - self._told:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
                    os.kill(pid, signal.SIGCONT)
            self._told |= runners
        if not (runners or self._runner.pid) and self._may_clean_up and self._has_remains():
            self._may_clean_up = False
            self._runner.start()  # it ends what a killed runner has left, and claims nothing
            self._runner.retire()
        gives_up = bool(self._runner.problem) and overdue > _WITHOUT_A_STORE
        return gives_up or not (runners or self._runner.pid)

    def _has_remains(self) -> bool:
        return any(not is_locked(path) for path in self._places.runners.glob("[!.]*"))
