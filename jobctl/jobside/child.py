"""A process forked from the template: waits for its order, runs it, and ends as a script would."""

from __future__ import annotations

import _io
import _signal  # type: ignore[import-not-found]  # `signal` would touch thirty more pages
import atexit
import gc
import os
import sys

from jobctl.errors import Cancelled
from jobctl.jobside import channel, loading
from jobctl.jobside.invoke import Invoker, report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _cancel(*_: object) -> None:
    raise Cancelled


def _forget_cancel() -> None:
    """What the job forks, such as a pool's workers, expects TERM to end it."""
    if getattr(_signal.getsignal(_signal.SIGTERM), "__module__", "").startswith("jobctl."):
        _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)


def main(line: channel.Channel) -> None:
    """Returns, or raises SystemExit, only if the interpreter's own shutdown is needed."""
    channel.adopt(line)
    os.register_at_fork(after_in_child=_forget_cancel)
    _signal.signal(_signal.SIGTERM, _cancel)
    modules, pid = len(sys.modules), os.getpid()
    try:
        order = line.receive()
        if order is None:
            os._exit(0)
        _obey(line, order)
    except Cancelled:
        # Die of the signal, so that the exit status is the true one, but clean up first.
        _clean_up()
        _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)
        os.kill(os.getpid(), _signal.SIGTERM)
    except SystemExit:
        raise
    except BaseException as error:
        description = report(error)
        if os.getpid() == pid:
            line.send("error", *description)
        sys.exit(1)
    # A full shutdown takes longer than a small job. With nothing imported there are no C library's
    # buffers, and what else it does is done here. A .pth file may have imported threading.
    threading = sys.modules.get("threading")
    is_alone = threading is None or threading.active_count() == 1
    if is_alone and len(sys.modules) <= modules + (not order["script"]):
        _clean_up(order["module"] or "__main__")
        os._exit(0)


def _obey(line: channel.Channel, order: dict[str, Any]) -> None:
    os.chdir(order["cwd"])
    for name, value in order["variables"].items():  # update() would go through the ABCs
        os.environ[name] = value
    if order["stdin"] is not None:
        import tempfile

        with tempfile.TemporaryFile() as file:
            file.write(order["stdin"].encode())
            file.seek(0)
            os.dup2(file.fileno(), 0)
    if order["script"]:
        loading.run_script(order["script"])
    elif order["run"]:
        pid = os.getpid()
        result = Invoker(order).call(*order["run"])
        if result != "null" and os.getpid() == pid:
            line.send("result", result)
    else:
        from jobctl.jobside.worker import Worker

        Worker(line, order).serve()


def _clean_up(module: str | None = None) -> None:
    atexit._run_exitfuncs()
    # The template's objects are frozen, so this sees only what the job has made. `isinstance`
    # would wake lazy proxies.
    files = [each for each in gc.get_objects() if issubclass(type(each), _io._IOBase)]
    for file in *files, sys.stdout, sys.stderr:
        try:
            file.flush()
        except (OSError, ValueError, AttributeError):
            continue
    del files
    if module:
        sys.modules.pop(module, None)
        gc.collect()
