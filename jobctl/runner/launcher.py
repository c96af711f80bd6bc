"""Turns grants into processes, each at its time."""

import contextlib
import logging
import time
from collections import deque
from functools import partial

from jobctl.model.job import Job
from jobctl.model.planning import CLAIM_AHEAD
from jobctl.runner.command import Command
from jobctl.runner.forked import FreshRun, file_to_compile
from jobctl.runner.host import Host
from jobctl.runner.process import CANNOT_START, JobProcess
from jobctl.runner.requests import parent_facts
from jobctl.runner.templates import Templates
from jobctl.runner.worker import Workers
from jobctl.store.claims import Grant
from jobctl.store.database import Database
from jobctl.system.environment import environment_of
from jobctl.system.log import logger

_LONGEST_SPELL = 1.0  # of starting processes, before the loop gets a turn
_LIKELY_RUNNING = 24  # of the short commands that were started last


class Launcher:
    def __init__(self, host: Host, db: Database) -> None:
        self._host, self._db = host, db
        self.templates = Templates(host)
        self.workers = Workers(host, self.templates)
        self.last_due = 0.0  # on the monotonic clock

    def expect(self, job: Job) -> None:
        """A slot is near, so have its interpreter up."""
        if job.is_python:
            with contextlib.suppress(*CANNOT_START):  # the run will say what is wrong
                self.templates.get(job, environment_of(job)).expect(file_to_compile(job))

    def _process_for(self, job: Job) -> JobProcess:
        if not job.is_python:
            return Command(self._host, job, partial(parent_facts, self._db))
        if job.isolation == "reuse":
            return self.workers.take(job)
        return FreshRun(self._host, job, self.templates)

    def launch(self, grants: list[Grant]) -> None:
        by_time: dict[float, deque[JobProcess]] = {}
        now = self._db.now()
        for grant in grants:
            process = self._process_for(grant.job)
            process.assign(grant)
            due = grant.claims[0].scheduled_at
            is_early = grant.lane.scheduled and 0 < due - now <= 2 * CLAIM_AHEAD
            group = by_time.setdefault(due if is_early else 0, deque())
            # A fork only needs a word, so it goes ahead of the commands.
            (group.append if isinstance(process, Command) else group.appendleft)(process)
        for due, group in by_time.items():
            if due:
                wait = due - self._db.now()
                self.last_due = max(self.last_due, time.monotonic() + wait)
                self._host.loop.later(wait, partial(self._start, group))
        if 0 in by_time:
            self._start(by_time[0])

    def _start(self, group: deque[JobProcess]) -> None:
        until, started = time.monotonic() + _LONGEST_SPELL, []
        while group and time.monotonic() < until:
            process = group.popleft()
            process.start()
            if process.claims:
                started.append((process, process.claims[0]))
            # Each spawn copies and closes every open pipe, so let go of those that have ended.
            if len(started) > _LIKELY_RUNNING:
                started[-_LIKELY_RUNNING][0].drain()
        if group:
            self._host.loop.later(0.001, partial(self._start, group))
        for process, claim in started:
            job = process.job
            # The ending's line says it all for on-demand runs, which can be very many.
            level = logging.INFO if job.scheduled else logging.DEBUG
            if logger.isEnabledFor(level):
                fields = {"job": job.id, "run": claim.id, "attempt": claim.attempt}
                fields["state"] = "running"
                logger.log(level, "%s: run %d started", job.id, claim.id, extra={"fields": fields})
