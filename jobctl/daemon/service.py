"""Ties the daemon's parts to one loop, and answers signals."""

import contextlib
import math
import os
import signal
import time

from jobctl.catalog import changes
from jobctl.daemon import systemd
from jobctl.daemon.announcing import Announcer
from jobctl.daemon.companions import Companions
from jobctl.daemon.pruning import Pruner
from jobctl.daemon.reloading import Reloader
from jobctl.daemon.scheduler import Scheduler
from jobctl.daemon.stopping import Stop
from jobctl.daemon.supervising import Supervised
from jobctl.errors import JobctlError, StoreBusy
from jobctl.model.values import counted
from jobctl.store import pauses
from jobctl.store.bell_watch import BellWatch
from jobctl.store.local import LocalState
from jobctl.store.opening import open_ledger
from jobctl.store.places import Places
from jobctl.store.status import SILENCE, Status, StatusFile
from jobctl.system import host
from jobctl.system.children import Children
from jobctl.system.log import logger, start_logging
from jobctl.system.loop import Loop
from jobctl.system.text import printable

_BEAT = 5.0  # also how soon a jump of the clock is noticed
_PATIENCE = 2.0
_FIRST_LOAD = 5.0  # so long, at most, the start waits for modules that changed meanwhile
_LOCKED_TOO_LONG = 10.0


class Service:
    def __init__(self, places: Places, loop: Loop, lock: int) -> None:
        self._places, self._loop = places, loop
        self._status_file = StatusFile(places, lock)
        self._status = Status(os.getpid(), time.time())
        self._local, self._db = LocalState(places, _PATIENCE), open_ledger(places, _PATIENCE)
        children, stores = Children(loop), (self._local, self._db)
        self._scheduler = Scheduler(*stores, host.boot_id())
        self._reloader = Reloader(loop, children, places, stores, self._stir)
        self._announcer = Announcer(self._local, places.jobs_dir)
        self._pruner = Pruner(loop, *stores)
        self._runner = Supervised(loop, children, places, "runner", self._stir)
        self._companions = Companions(loop, children, places, self._stir)
        self._bell = BellWatch(loop, self._db, "daemon", self._stir)
        self._stop: Stop | None = None
        self._is_leaving = self._is_reconciled = self._is_reloading = False
        self._is_stirred = True
        self._beat_at = self._start_at = self._tick_at = 0.0
        self._failing_since = math.inf
        self._problem: str | None = None
        self._config_problem: str | None = None
        self._reload_asked = self._local.get("reload", 0.0)
        self._reload_in_hand = 0.0
        self._beat_every = min(_BEAT, systemd.watchdog_interval() or _BEAT)
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGQUIT:
            loop.on_signal(number, self._on_terminate)
        loop.on_signal(signal.SIGUSR2, self._on_leave)
        loop.on_signal(signal.SIGHUP, self._reload)

    def run(self) -> None:
        self._configure()
        self._reloader.look()
        with contextlib.suppress(JobctlError):  # the reloader has said what is wrong
            if self._reloader.is_loading and changes.find(self._places, self._local).files:
                self._start_at = time.monotonic() + _FIRST_LOAD
        while not (self._is_leaving or (self._stop and self._stop.is_over())):
            self._loop.turn(0.05 if self._stop else self._step())
        self._companions.retire()
        with contextlib.suppress(JobctlError):
            self._scheduler.save_cursors(self._db.now())
            self._bell.close()
        logger.info("left the jobs running" if self._is_leaving else "stopped")

    def _stir(self) -> None:
        self._is_stirred = True

    def _on_terminate(self) -> None:
        if self._stop:
            self._stop.hurry()
            return
        logger.info("stopping")
        systemd.notify("STOPPING=1")
        self._stop = Stop(self._places, self._runner, self._config.shutdown_wait)
        self._write_status()

    def _on_leave(self) -> None:
        self._is_leaving = True
        self._runner.retire()

    def _reload(self) -> None:
        if not self._stop:
            logger.info("reloading")
            self._is_reloading, self._reload_in_hand = True, self._reload_asked
            self._reloader.reload()

    def _configure(self) -> None:
        self._config = self._local.config
        start_logging(self._config.log_level, self._config.log_format)
        problem = self._local.get("settings", {}).get("error")
        try:
            self._places.open_to(self._config.group)
        except (JobctlError, OSError) as error:
            problem = f"cannot open the state to the group: {error}"
        if problem and problem != self._config_problem:
            logger.error("%s; the last good settings stand", problem)
        self._config_problem = problem

    def _step(self) -> float:
        """Do what is due. Returns how long the loop may sleep."""
        if is_beat := time.monotonic() >= self._beat_at:
            self._beat_at = time.monotonic() + self._beat_every
            systemd.notify("WATCHDOG=1")
        is_stirred, self._is_stirred = self._is_stirred, False
        try:
            if is_beat or is_stirred or time.monotonic() >= self._tick_at:
                self._work(is_beat, is_stirred)
                if self._problem:
                    logger.info("slots can be recorded again")
                    self._stir()
                self._failing_since, self._problem = math.inf, None
        except (JobctlError, OSError) as error:
            self._on_failure(error)
            is_stirred = True
        if is_beat or is_stirred:
            self._write_status()
        return 0 if self._is_stirred else min(self._tick_at, self._beat_at) - time.monotonic()

    def _on_failure(self, error: Exception) -> None:
        now = time.monotonic()
        self._tick_at, self._failing_since = now + 0.5, min(self._failing_since, now)
        is_passing = isinstance(error, StoreBusy) and now - self._failing_since < _LOCKED_TOO_LONG
        if not is_passing and str(error) != self._problem:
            self._problem = str(error)
            logger.error("no slot can be recorded: %s", error)

    def _work(self, is_beat: bool, is_stirred: bool) -> None:
        local, db = self._local, self._db
        if is_beat:
            self._reloader.glance()
            self._bell.renew()
        if is_beat or is_stirred or self._failing_since < math.inf:
            self._follow_catalog()
        if not self._is_reconciled:
            pauses.reconcile(db, local)
            self._is_reconciled = True
        if self._reloader.is_loading and time.monotonic() < self._start_at:
            self._tick_at = self._start_at
            return
        self._start_at = 0.0
        next_at = self._scheduler.tick(db.now())
        self._tick_at = time.monotonic() + (next_at - db.now())
        self._runner.start()
        if is_beat:
            self._scheduler.save_cursors(db.now())
            self._pruner.start_if_due()

    def _follow_catalog(self) -> None:
        if (asked := self._local.get("reload", 0.0)) != self._reload_asked:
            self._reload_asked = asked
            self._reload()
        has_changed = self._announcer.look()
        if has_changed or self._local.get("settings", {}).get("error") != self._config_problem:
            self._configure()
        if has_changed:
            self._companions.adjust(self._local)
        if self._is_reloading and not self._reloader.is_loading:
            self._is_reloading, self._status.reloads_done = False, self._reload_in_hand
            pauses.reconcile(self._db, self._local)
            self._pruner.start()

    def _write_status(self) -> None:
        status, runner = self._status, self._runner
        problems = [self._problem, runner.problem, self._reloader.problem, self._config_problem]
        problems += self._companions.problems()
        if runner.pid and (silent := time.monotonic() - runner.heard_at) > SILENCE:
            problems.append(f"the runner (pid {runner.pid}) has not answered for {silent:.0f} s")
        with contextlib.suppress(OSError):
            if not os.statvfs(self._places.state_dir).f_bavail:
                problems.append(f"the disk of {self._places.state_dir} is full")
        before, status.problems = status.problems, list(dict.fromkeys(filter(None, problems)))
        was_ready = status.ready
        status.ready = not self._stop and (was_ready or runner.has_answered or bool(self._problem))
        with contextlib.suppress(OSError):
            self._status_file.write(status)
        if status.problems != before:
            systemd.notify(f"STATUS={printable('; '.join(status.problems))}")
        if status.ready and not was_ready:
            logger.info(
                "serving %s from %s", counted(self._announcer.jobs, "job"), self._places.jobs_dir
            )
            systemd.notify("READY=1")
