"""How jobctl starts its own programs, and how they learn their places."""

import contextlib
import json
import os
import sys
from dataclasses import asdict
from typing import NoReturn

from jobctl.store.places import Places

_VARIABLE = "JOBCTL_PLACES"  # not an argument: `ps` would show the database's password


def command(module: str, places: Places, *arguments: str) -> list[str]:
    """The state directory is there only for whoever reads `ps`."""
    return [sys.executable, "-P", "-m", f"jobctl.{module}", places.state_dir, *arguments]


def environment(places: Places) -> dict[str, str]:
    """Jobs inherit the two directories, so that `jobctl` in a job reaches the same state."""
    directories = {"JOBCTL_STATE_DIR": places.state_dir, "JOBCTL_JOBS_DIR": places.jobs_dir}
    return os.environ | directories | {_VARIABLE: json.dumps(asdict(places))}


def replace_with(module: str, places: Places, descriptor: int) -> NoReturn:
    """Become that program. Its one argument is a descriptor that it inherits."""
    os.set_inheritable(descriptor, True)
    os.execve(sys.executable, command(module, places, str(descriptor)), environment(places))


def running(module: str, places: Places) -> list[int]:
    """The pids of this account's processes that were started so, with no further argument."""
    wanted = [*map(os.fsencode, command(module, places)[1:]), b""]
    pids = []
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            is_ours = os.fstat(file.fileno()).st_uid == os.geteuid()
            if is_ours and file.read().split(b"\0")[1:] == wanted:
                pids.append(int(pid))
    return pids


def given() -> tuple[Places, list[str]]:
    """In a program that was started so: its places and its arguments."""
    return Places(**json.loads(os.environ[_VARIABLE])), sys.argv[2:]


def _is_exported(signal: str) -> bool:
    """Whether the standard OTEL_* variables name a collector for it."""
    variables = "OTEL_EXPORTER_OTLP_ENDPOINT", f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    unwanted = os.environ.get(f"OTEL_{signal}_EXPORTER") == "none"
    return any(map(os.environ.get, variables)) and not disabled and not unwanted


def tracing_is_on() -> bool:
    return _is_exported("TRACES")


def metrics_are_on() -> bool:
    return _is_exported("METRICS")
