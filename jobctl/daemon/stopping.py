"""An orderly stop: wait a little for the jobs, then have every runner of this state end them."""

import contextlib
import os
import signal
import time

from jobctl.daemon.supervising import Supervised
from jobctl.store import programs
from jobctl.store.places import Places
from jobctl.system.log import logger

_WITHOUT_A_STORE = 20.0  # a runner that cannot record stays behind, and records when it can


class Stop:
    def __init__(self, places: Places, runner: Supervised, wait: float) -> None:
        self._places, self._runner = places, runner
        self._end_jobs_at = time.monotonic() + wait
        self._told: set[int] = set()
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
        gives_up = bool(self._runner.problem) and overdue > _WITHOUT_A_STORE
        return gives_up or not (runners or self._runner.pid)
