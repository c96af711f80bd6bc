"""The small process that Python runs are forked from. It compiles users' code but never runs it."""

import _signal  # type: ignore[import-not-found]  # `signal` would touch thirty more pages
import _socket
import gc
import os
import select
import struct

from jobctl.jobside import child, loading
from jobctl.jobside.channel import Channel

# pid, wait status (or one of the two below), CPU seconds, peak KiB
REPORT = struct.Struct("iidq")
FORKED = -1  # comes with the child's channel, stdout and stderr
REFUSED = -2  # the pid is then an errno
_PASSED = struct.Struct("3i")


def main() -> None:
    # A run's cost is the pages that it copies by writing to them. Collecting here empties the
    # interpreter's free lists, which a child's own collection would chase all over the heap.
    gc.collect()
    if line := _serve():
        child.main(line)


def _serve() -> Channel | None:
    """Returns in each child, with its channel, and in the template when the runner is gone."""
    runner = _socket.socket(fileno=os.dup(0))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in 0, 1, 2:
        os.dup2(nowhere, standard)
    os.close(nowhere)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    events = select.poll()
    events.register(runner, select.POLLIN)
    events.register(woken, select.POLLIN)
    try:
        while True:
            for descriptor, _ in events.poll():
                if descriptor == woken:
                    os.read(woken, 4096)
                    _report_exits(runner)
                elif not (request := runner.recv(8192)):
                    return None
                elif line := _fork(runner, os.fsdecode(request[1:])):
                    _signal.set_wakeup_fd(-1)
                    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
                    runner.close()
                    os.close(woken)
                    os.close(wake)
                    return line
    except ConnectionError:
        return None


def _report_exits(runner: _socket.socket) -> None:
    try:
        while (ended := os.wait4(-1, os.WNOHANG))[0]:
            pid, status, usage = ended
            runner.send(REPORT.pack(pid, status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    except ChildProcessError:
        pass


def _fork(runner: _socket.socket, path: str) -> Channel | None:
    if path:
        try:  # noqa: SIM105
            loading.get_ready(path)
        except Exception:  # the run meets the same error, and reports it
            pass
    gc.freeze()  # or the child's first collection would copy every page
    opened: list[int] = []
    try:
        near, far = _socket.socketpair()
        opened += near.detach(), far.detach()
        opened += os.pipe()
        opened += os.pipe()
        if pid := os.fork():
            passed = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, _PASSED.pack(*opened[::2])
            runner.sendmsg([REPORT.pack(pid, FORKED, 0, 0)], [passed])
            return None
        os.setsid()
        os.dup2(opened[3], 1)
        os.dup2(opened[5], 2)
        return Channel(_socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, opened.pop(1)))
    except OSError as error:
        runner.send(REPORT.pack(error.errno or 0, REFUSED, 0, 0))
        return None
    finally:
        for descriptor in opened:
            os.close(descriptor)
