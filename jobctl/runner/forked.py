"""Runs Python in a process that is forked from a template."""

import os
import socket
import time
from abc import ABC, abstractmethod
from typing import Any

from jobctl.errors import InvalidInput
from jobctl.model.job import Job
from jobctl.runner import variables
from jobctl.runner.host import Host
from jobctl.runner.process import CANNOT_START, JobProcess, SingleRun, restrain
from jobctl.runner.templates import Fork, Gone, Templates
from jobctl.system.environment import environment_of
from jobctl.system.link import Link


def file_to_compile(job: Job) -> str | None:
    return job.source if job.module else job.script


class ForkedProcess(JobProcess, ABC):
    """Begins once the run is due and the fork has come, whichever is later."""

    def __init__(self, host: Host, job: Job, templates: Templates) -> None:
        super().__init__(host, job)
        self._templates = templates
        self._order: dict[str, Any] = {}
        self._is_due = False

    @abstractmethod
    def _proceed(self) -> None:
        """Take the next step, if everything for it is there."""

    def prepare(self) -> None:
        self._is_due = False
        if self._order:
            return
        job, environment = self.job, environment_of(self.job)
        if not os.path.isdir(environment.cwd):
            raise InvalidInput(f"cwd {environment.cwd} is not a directory")
        if job.script and not os.path.exists(job.script):
            raise InvalidInput(f"the script {job.script} is missing")
        signature = job.parameters or {}
        self.uid = environment.uid
        self._order = {
            "job": job.id,
            "source": job.source,
            "module": job.module,
            "script": job.script,
            "call": job.call,
            "context": signature.get("context"),
            "converts": signature.get("converts", True),
            "cwd": environment.cwd,
            "stdin": job.stdin,
            "variables": environment.own | self.variables,
            "run": None,
        }
        self._template = self._templates.get(job, environment)
        self._template.take(file_to_compile(job), self._receive)

    def _receive(self, fork: Fork | Exception) -> None:
        if isinstance(fork, Gone):
            self.withdraw()
        elif isinstance(fork, Exception):
            self.fail_to_start(fork)
        elif self._is_over:
            fork.discard()
        else:
            self._attach(fork.pid, fork.stdout, fork.stderr)
            connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fork.channel)
            self.links.append(Link(self.host.loop, connection, self.on_message))
            self._template.when_exited(fork.pid, self.on_exit)
            try:
                restrain(self.job, fork.pid)
                self._proceed()
            except CANNOT_START as error:
                self.fail_to_start(error)

    def _begin(self) -> None:
        self._is_due = True
        self._proceed()


class FreshRun(ForkedProcess, SingleRun):
    def _proceed(self) -> None:
        if not (self.pid and self._is_due):
            return
        if not self._note():
            self.withdraw()
            return
        claim, order = self.claims[0], self._order
        order["variables"] |= variables.of_run(self.job, claim, self.host.tracing)
        order["run"] = *claim[:3], order["variables"]["JOBCTL_SCHEDULED_AT"]
        started_at = time.time()
        self.links[0].send(order)
        self._started(started_at)
