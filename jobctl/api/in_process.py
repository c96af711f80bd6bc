"""Calls a function on a schedule, on a thread, with no daemon."""

import logging
import pkgutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from types import CoroutineType

from jobctl.errors import InvalidInput
from jobctl.model import planning
from jobctl.model.job import Job
from jobctl.model.schedule import Schedule, schedule_of

_CLOCK_CHECK = 5.0


class Ticker:
    def __init__(self, job: Job, target: Callable[[], object] | dict[str, str]) -> None:
        if (schedule := schedule_of(job)) is None:
            raise InvalidInput(f"{job.written} works only when it is saved")
        self._function: Callable[[], object]
        if callable(target):
            self._function = target
        elif "call" in target:
            self._function = pkgutil.resolve_name(target["call"])
        else:
            self._function = partial(subprocess.run, [sys.executable, target["script"]], check=True)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._tick, args=[schedule], name="jobctl.Cron")
        self._thread.start()

    def _tick(self, schedule: Schedule) -> None:
        """Slots that pass during a call are skipped. After a suspend, one call makes up for all."""
        reached = time.time()
        while (slot := schedule.after(reached)) is not None:
            if self._stopped.wait(min(slot - time.time(), _CLOCK_CHECK)):
                return
            if (now := time.time()) >= slot:
                self._call()
                reached = max(slot, time.time())
            elif planning.must_start_over(schedule, reached, now):
                reached = now

    def _call(self) -> None:
        try:
            if isinstance(result := self._function(), CoroutineType):
                import asyncio

                asyncio.run(result)
        except BaseException as error:  # a script's `main` may well end in sys.exit
            if not isinstance(error, SystemExit) or error.code:
                logging.getLogger("jobctl").exception("a scheduled call failed")

    def stop(self) -> None:
        self._stopped.set()
        if threading.current_thread() is not self._thread:
            self._thread.join()
