"""Runs a shell string or an argument array."""

import os
import resource
import subprocess
import time
from collections.abc import Callable
from typing import Any

from jobctl.errors import InvalidInput
from jobctl.model.job import Job
from jobctl.runner import variables
from jobctl.runner.host import Host
from jobctl.runner.process import SingleRun, restrain
from jobctl.system.children import Exit
from jobctl.system.environment import environment_of


def _become(job: Job, account: dict[str, Any]) -> None:
    """In the child. Limits come first, while it may still lower its niceness."""
    restrain(job, 0)
    if account:
        os.setgroups(account["extra_groups"])
        os.setgid(account["group"])
        os.setuid(account["user"])


class Command(SingleRun):
    def __init__(
        self, host: Host, job: Job, parent: Callable[[int], dict[str, object] | None]
    ) -> None:
        super().__init__(host, job)
        self._parent = parent

    def prepare(self) -> None:
        """Nothing: with a thousand due at once, the first should not wait for the last."""

    def on_exit(self, end: Exit | None) -> None:
        # The kernel's peak includes the runner that the process began as, and hides a lower one.
        if end and (end.memory or 0) <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10:
            end = end._replace(memory=None)
        super().on_exit(end)

    def _begin(self) -> None:
        job, claim = self.job, self.claims[0]
        environment = environment_of(job)
        if not os.path.isdir(environment.cwd):
            raise InvalidInput(f"cwd {environment.cwd} is not a directory")
        self.uid = environment.uid
        env = environment.variables | self.variables
        env |= variables.of_run(job, claim, self.host.tracing)
        if claim.parent:
            env |= variables.of_parent(self._parent(claim.id))
        options = environment.switch_user
        if job.nice is not None or job.memory_limit is not None:
            options = {"preexec_fn": lambda: _become(job, environment.switch_user)}
        if not self._note():
            self.withdraw()
            return
        argv = [job.shell, "-c", job.command] if isinstance(job.command, str) else job.command
        opened: list[int] = []
        try:
            opened += os.pipe()
            opened += os.pipe()
            if job.stdin is not None:
                opened.append(_holding(job.stdin))
            if environment.switch_user:  # or it could not open /dev/stderr
                for descriptor in opened:
                    os.fchown(descriptor, environment.uid, -1)
            started_at = time.time()
            pid = self.host.children.start(
                argv or [],
                self.on_exit,
                stdin=subprocess.DEVNULL if job.stdin is None else opened[4],
                stdout=opened[1],
                stderr=opened[3],
                cwd=environment.cwd,
                env=env,
                # Ours all close on exec, and some builds of Python would walk /proc to find them.
                close_fds=bool(environment.switch_user),
                **options,
            )
            self._attach(pid, stderr=opened.pop(2), stdout=opened.pop(0))
        finally:
            for descriptor in opened:
                os.close(descriptor)
        self._started(started_at)
        self._note()


def _holding(text: str) -> int:
    """A nameless file to read from. Unlike a pipe, it needs nobody to keep writing."""
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        return os.dup(file.fileno())
