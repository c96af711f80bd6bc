"""Finds and ends every process of a job, and never one that merely has its old pid."""

import contextlib
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from jobctl.system.loop import Loop

_TICKS = os.sysconf("SC_CLK_TCK")


def boot_ticks() -> int:
    """Now, in the unit in which the kernel records when a process started."""
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * _TICKS)


class _Process(NamedTuple):
    parent: int
    session: int
    started: int


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError, ProcessLookupError, PermissionError:
        return b""


class _Snapshot:
    """The living processes, indexed so that a thousand trees cost little more than one."""

    def __init__(self, variable: bytes) -> None:
        self.processes: dict[int, _Process] = {}
        self.related: dict[tuple[str, object], list[int]] = {}
        self.marks: dict[int, str] = {}
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            fields = _read(pid, "stat").rpartition(b")")[2].split()
            if not fields or (fields[0] in b"ZX" and fields[17] == b"1"):
                continue
            process = self.processes[pid] = _Process(*(int(fields[i]) for i in (1, 3, 19)))
            entry = (b"\0" + _read(pid, "environ")).partition(b"\0" + variable + b"=")[2]
            mark = self.marks[pid] = entry.partition(b"\0")[0].decode(errors="replace")
            for key in ("parent", process.parent), ("session", process.session), ("mark", mark):
                self.related.setdefault(key, []).append(pid)


@dataclass(slots=True)
class Tree:
    """A session, whatever carries its mark in the environment, and all their descendants."""

    leader: int  # 0 if its pid was never recorded
    born_by: int  # the leader existed at this tick, so a later process with its pid is a stranger
    mark: str
    adopted: bool  # its own runner is gone, and pids may have been reused since
    kill_at: float
    when_gone: Callable[[], object]
    seen: dict[int, int] = field(default_factory=dict)
    warned: bool = False

    def members(self, snapshot: _Snapshot) -> dict[int, int]:
        processes, related = snapshot.processes, snapshot.related
        found = [p for p, at in self.seen.items() if p in processes and processes[p].started == at]
        found += related.get(("mark", self.mark), ())
        leader = processes.get(self.leader)
        if self.leader and (leader is None or leader.started <= self.born_by):
            session = related.get(("session", self.leader), [])
            if leader:
                found += [self.leader, *session]
            else:
                runner = self.mark.partition(":")[0] + ":"
                found += [
                    p for p in session if not self.adopted or snapshot.marks[p].startswith(runner)
                ]
        self.seen = {}
        for pid in found:
            if pid not in self.seen:
                self.seen[pid] = processes[pid].started
                found += related.get(("parent", pid), ())
        return self.seen


class Terminator:
    """Sends TERM to a tree, KILL after its grace, and says when nothing of it is left."""

    def __init__(self, loop: Loop, variable: str) -> None:
        self._loop, self._variable = loop, variable.encode()
        self._trees: list[Tree] = []
        self._pause = 0.0
        self._timer = loop.later(0, lambda: None)

    def end(self, tree: Tree) -> None:
        self._trees.append(tree)
        self._pause = 0.005
        self._loop.cancel(self._timer)
        self._timer = self._loop.later(0, self._look)

    def _look(self) -> None:
        with contextlib.suppress(OSError):  # out of descriptors: the next look tries again
            snapshot = _Snapshot(self._variable)
            trees, self._trees = self._trees, []
            for tree in trees:
                if members := tree.members(snapshot):
                    self._trees.append(tree)
                    self._signal(tree, list(members))
                else:
                    tree.when_gone()
        if self._trees:
            self._pause = min(self._pause * 2, 0.2)
            self._loop.cancel(self._timer)
            self._timer = self._loop.later(self._pause, self._look)

    @staticmethod
    def _signal(tree: Tree, members: list[int]) -> None:
        numbers: tuple[int, ...] = ()
        if not tree.warned:
            tree.warned, numbers = True, (signal.SIGTERM, signal.SIGCONT)
        elif time.monotonic() >= tree.kill_at:
            numbers = (signal.SIGKILL,)
        for number in numbers:
            for pid in members:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)


def is_alive(pid: int, born_by: int) -> bool:
    """Whether the process that had this pid at that tick is still there."""
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    return bool(fields) and int(fields[19]) <= born_by
