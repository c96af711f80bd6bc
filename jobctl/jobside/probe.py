"""Imports job modules to learn their jobs, each in a throwaway process with a time limit.

Reads one request on stdin, and prints one line of JSON for each module as it is done.
"""

import contextlib
import importlib.util
import json
import os
import select
import signal
import sys
import time
import traceback
from datetime import date, timedelta, tzinfo
from typing import Any

from jobctl.calls import payload
from jobctl.jobside import loading, shapes
from jobctl.jobside.decorator import REGISTRY

_AT_ONCE = 4
_SLOW = 1.0  # a module that takes longer than this no longer holds up the others


def _module_name(path: str) -> str:
    """The file's own name, so that others can import it, unless that would hide a library."""
    stem = os.path.basename(path).removesuffix(".py")
    if stem.isidentifier() and stem not in sys.modules and not importlib.util.find_spec(stem):
        return stem
    return "jobctl_job_" + stem.replace(".", "_")


def _plain(value: object) -> object:
    if isinstance(value, tzinfo):
        return str(value)
    if isinstance(value, date | timedelta | os.PathLike) or not callable(value):
        return json.loads(payload.encode(value, "a key of @job"))
    return getattr(value, "job_id", repr(value))


def _examine(path: str) -> dict[str, Any]:
    directory, name = os.path.dirname(path), _module_name(path)
    loading.offer_helpers(directory)
    found: dict[str, Any] = {"module": name}
    try:
        registered = vars(loading.execute(path, name)).get(REGISTRY, [])
        found["jobs"] = [
            (job_id, json.loads(json.dumps(keys, default=_plain)), _signature(function))
            for job_id, function, keys in registered
        ]
    except BaseException as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        line = f"line {frames[-1].lineno}: " if frames else ""
        found["error"] = f"{line}importing it raised {type(error).__name__}: {error}"[:1000]
    files = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    found["helpers"] = sorted({f for f in files if f and f.startswith(directory + os.sep)} - {path})
    return found


def _signature(function: Any) -> Any:
    annotations = shapes.parameters(function)[0]
    context = shapes.context_name(annotations)
    plain = Any, str, int, bool, list, dict
    converts = any(kind not in plain for name, kind in annotations.items() if name != context)
    summary = (function.__doc__ or "").strip().partition("\n")[0]
    return shapes.describe_function(function) | {
        "context": context,
        "converts": converts,
        "summary": summary,
    }


def _start(path: str) -> tuple[int, int]:
    answer, write_end = os.pipe()
    if pid := os.fork():
        os.close(write_end)
        return pid, answer
    try:
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for standard in 0, 1, 2:
            os.dup2(nowhere, standard)
        line = json.dumps(_examine(path)) + "\n"
        with open(write_end, "w") as file:
            file.write(line)
    finally:
        os._exit(0)


def main() -> None:
    request = json.load(sys.stdin)
    waiting, limit = request["paths"][::-1], request["timeout"]
    running: dict[int, tuple[str, int, float, bytearray]] = {}

    def end(answer: int) -> int:
        pid = running.pop(answer)[1]
        for kill in os.killpg, os.kill:
            with contextlib.suppress(ProcessLookupError):
                kill(pid, signal.SIGKILL)
        os.close(answer)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    try:
        while waiting or running:
            now = time.monotonic()
            quick = sum(now - began < _SLOW for _, _, began, _ in running.values())
            if waiting and quick < _AT_ONCE and len(running) < 2 * _AT_ONCE:
                pid, answer = _start(path := waiting.pop())
                running[answer] = path, pid, now, bytearray()
                continue
            ready = select.select(list(running), [], [], 0.1)[0]
            for answer, (path, _, began, received) in list(running.items()):
                received += (data := os.read(answer, 65536) if answer in ready else b"")
                if received.endswith(b"\n"):
                    end(answer)
                    found = json.loads(received)
                elif answer in ready and not data:
                    found = {"error": f"importing it ended the process, with status {end(answer)}"}
                elif now - began > limit:
                    end(answer)
                    found = {"error": f"importing it took longer than import_timeout, {limit:g} s"}
                    found["slow"] = True
                else:
                    continue
                print(json.dumps(found | {"path": path}))
    finally:
        for answer in list(running):
            end(answer)
