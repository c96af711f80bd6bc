"""The runner's process. Its stdin is a socket to whoever started it; TERM ends its jobs."""

import gc
import os
import resource
import signal
import socket
import stat
import sys
import tempfile  # noqa: F401 (an old runner may outlive an upgrade, so nothing is imported late)
from typing import Any

from jobctl.errors import JobctlError
from jobctl.runner.engine import Engine
from jobctl.store import programs
from jobctl.system.children import adopt_orphans
from jobctl.system.link import Link
from jobctl.system.loop import Loop

_DESCRIPTORS = 8192  # three for each of `max_running` runs, and yet few enough to loop over


def _reset_inheritance() -> None:
    """Jobs get this process's signal dispositions and limits."""
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:  # Popen resets those
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _DESCRIPTORS)), hard))


def _let_go_of_terminal() -> None:
    """Whoever reads the daemon's pipe waits for its end. A file or the journal can go on."""
    if not stat.S_ISREG(mode := os.fstat(2).st_mode) and not stat.S_ISSOCK(mode):
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)


def main() -> None:
    places, arguments = programs.given()
    _reset_inheritance()
    adopt_orphans()
    loop = Loop()
    for number in signal.SIGHUP, signal.SIGUSR2:  # meant for the daemon, and sent by name
        loop.on_signal(number, lambda: None)
    engine = Engine(loop, places, int(arguments[0]) if arguments else None)
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGQUIT:
        loop.on_signal(number, engine.interrupt)

    def on_message(_: Link, message: list[Any]) -> None:
        if message == ["retire"]:
            engine.retire()

    def on_close() -> None:
        engine.retire()
        _let_go_of_terminal()

    lifeline = Link(loop, socket.socket(fileno=os.dup(0)), on_message, on_close)
    if not arguments:
        engine.on_health = lambda: lifeline.send(["health", engine.problem])
    lifeline.read()  # the daemon may be gone already
    gc.freeze()
    gc.set_threshold(20_000)
    while not engine.is_done:
        loop.turn(60)
    engine.close()


try:
    main()
except JobctlError as error:
    sys.exit(f"jobctl runner: {error}")
