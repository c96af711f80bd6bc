"""Keeps a template process, and forks ready in reserve, for each way of starting Python."""

import contextlib
import os
import socket
import struct
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from jobctl.errors import InvalidInput, JobctlError
from jobctl.jobside import launch
from jobctl.jobside.channel import VARIABLE
from jobctl.jobside.template import FORKED, REFUSED, REPORT
from jobctl.model.job import Job
from jobctl.runner.host import Host
from jobctl.system.children import Exit
from jobctl.system.environment import Environment, interpreter_of

IDLE_FOR = 300.0
_MOST_ASKED = 16
_MOST_TEMPLATES = 32
_READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "TZ", "MALLOC_", "GLIBC_", "HOME")


class Fork(NamedTuple):
    pid: int
    channel: int
    stdout: int
    stderr: int

    def discard(self) -> None:
        for descriptor in self[1:]:
            os.close(descriptor)


type Receiver = Callable[[Fork | Exception], None]


class Template:
    def __init__(self, host: Host, argv: list[str], environment: Environment, env: dict[str, str]):
        self._host = host
        self._spares: deque[Fork] = deque()
        self._receivers: deque[Receiver] = deque()
        self._forked: set[int] = set()
        self._asked, self._reserve, self._path = 0, 1, b""
        self._has_worked = False
        self.used_at = time.monotonic()
        self.alive = True
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._complaints, complain = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        try:
            host.children.start(
                argv,
                self._on_exit,
                stdin=theirs,
                stdout=complain,
                stderr=complain,
                env=env | {VARIABLE: f"{host.id}:"},
                cwd="/",
                **environment.switch_user,
            )
        except BaseException:
            self._socket.close()
            os.close(self._complaints)
            raise
        finally:
            theirs.close()
            os.close(complain)
        self._socket.setblocking(False)
        host.loop.watch(self._socket.fileno(), self._read)

    @property
    def is_idle(self) -> bool:
        return not self._receivers and len(self._forked) <= len(self._spares)

    def expect(self, path: str | None) -> None:
        """Have a fork ready, with this file compiled."""
        self._path, self.used_at = os.fsencode(path or ""), time.monotonic()
        self._ask()

    def take(self, path: str | None, receiver: Receiver) -> None:
        self._path, self.used_at = os.fsencode(path or ""), time.monotonic()
        if self._spares:
            receiver(self._spares.popleft())
        else:
            self._receivers.append(receiver)
            self._reserve = min(self._reserve + 1, self._host.definitions.config.workers, 16)
        # A little later, so that the fork does not compete with the run that is starting.
        self._host.loop.later(0 if self._receivers or not self._spares else 0.003, self._ask)

    def trim(self) -> None:
        """After a burst, keep only what a lone run needs."""
        self._reserve = 2
        while len(self._spares) > self._reserve:
            self._spares.pop().discard()

    def _ask(self) -> None:
        wanted = len(self._receivers) + self._reserve - len(self._spares)
        with contextlib.suppress(OSError):  # it is gone, and `_on_exit` will say so
            while self.alive and self._asked < min(wanted, _MOST_ASKED):
                self._socket.send(b"f" + self._path)
                self._asked += 1

    def _read(self) -> None:
        while self.alive:
            try:
                data, passed, _, _ = self._socket.recvmsg(REPORT.size, 64, socket.MSG_CMSG_CLOEXEC)
            except BlockingIOError:
                return
            except ConnectionResetError:  # comes once, ahead of what it had sent
                continue
            if not data:
                self._host.loop.forget(self._socket.fileno())
                return
            pid, status, cpu, memory = REPORT.unpack(data)
            if status in (FORKED, REFUSED):
                descriptors = [n for _, _, raw in passed for (n,) in struct.iter_unpack("i", raw)]
                self._on_fork(pid, status, descriptors)
            elif pid in self._forked:
                self._host.children.report(pid, Exit(status, cpu, memory << 10))

    def _on_fork(self, pid: int, status: int, descriptors: list[int]) -> None:
        self._asked -= 1
        self._has_worked = True
        if len(descriptors) == 3:
            self._forked.add(pid)
            self.when_exited(pid, lambda _: self._drop_spare(pid))
            fork = Fork(pid, *descriptors)
            (self._receivers.popleft() if self._receivers else self._spares.append)(fork)
            self._ask()
            return
        for descriptor in descriptors:
            os.close(descriptor)
        if self._receivers:
            number = pid if status == REFUSED else 24  # EMFILE cut the message short
            self._receivers.popleft()(OSError(number, os.strerror(number)))
            self._ask()

    def when_exited(self, pid: int, callback: Callable[[Exit | None], object]) -> None:
        self._host.children.expected[pid] = partial(self._exited, pid, callback)

    def _exited(
        self, pid: int, callback: Callable[[Exit | None], object], end: Exit | None
    ) -> None:
        self._forked.discard(pid)
        callback(end)

    def _drop_spare(self, pid: int) -> None:
        for fork in [fork for fork in self._spares if fork.pid == pid]:
            self._spares.remove(fork)
            fork.discard()

    def _on_exit(self, end: Exit) -> None:
        """Its children are now the runner's own, apart from any that it reaped and did not name."""
        self._read()
        complaint = ""
        with contextlib.suppress(OSError):
            complaint = os.read(self._complaints, 65536).decode(errors="replace").strip()
        os.close(self._complaints)
        self.close()
        for pid in list(self._forked):
            try:
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                if callback := self._host.children.expected.pop(pid, None):
                    callback(None)  # type: ignore[arg-type]
        last_line = complaint.rpartition("\n")[2] or f"exit status {end.code}"
        broken = not self._has_worked and end.code not in (-9, -15)
        while self._receivers:
            failure = InvalidInput(f"Python did not start: {last_line}") if broken else Gone()
            self._receivers.popleft()(failure)

    def close(self) -> None:
        if self.alive:
            self.alive = False
            self._host.loop.forget(self._socket.fileno())
            self._socket.close()
            while self._spares:
                self._spares.pop().discard()


class Gone(JobctlError):
    """The template was killed. The run is none the worse for it."""


class Templates:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._templates: dict[object, Template] = {}

    def get(self, job: Job, environment: Environment) -> Template:
        """Jobs share a template unless they differ in what an interpreter reads as it starts."""
        python = interpreter_of(job, environment)
        early = {k: v for k, v in environment.own.items() if k.startswith(_READ_AT_START)}
        clean = not job.inherit_env or bool(environment.switch_user)
        groups = environment.switch_user.get("extra_groups", ())
        key = python, environment.uid, *groups, clean and job.shell, *sorted(early.items())
        if key not in self._templates or not self._templates[key].alive:
            if len(self._templates) >= _MOST_TEMPLATES:
                self.tidy(0)
            argv, env = launch.command(python, "template"), environment.base | early
            self._templates[key] = Template(self._host, argv, environment, env)
        return self._templates[key]

    def tidy(self, idle_for: float = IDLE_FOR) -> None:
        for key, template in list(self._templates.items()):
            unused = time.monotonic() - template.used_at
            if not template.alive or (template.is_idle and unused >= idle_for):
                self._templates.pop(key).close()
            elif unused > 10:
                template.trim()
