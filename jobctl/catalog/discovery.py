"""Has job modules imported, by their own interpreter and user, to learn their jobs."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from jobctl.errors import InvalidInput
from jobctl.jobside import launch
from jobctl.model.job import Job
from jobctl.system.environment import environment_of, interpreter_of

type Finding = dict[str, Any]
"""What `jobside.probe` says of one module."""

_MANY = 30


def probe(paths: list[str], how: Job, timeout: float) -> Iterator[list[Finding]]:
    """The findings as they come. Each path gets one, whatever goes wrong."""
    missing = set(paths)
    try:
        for findings in _run(paths, how, timeout):
            missing -= {finding["path"] for finding in findings}
            yield findings
            if len(missing) > _MANY:
                time.sleep(0.1)  # lets findings gather, since each list of them costs commits
    except (InvalidInput, OSError) as error:
        yield [{"path": path, "error": f"cannot be imported: {error}"} for path in missing]


def _run(paths: list[str], how: Job, timeout: float) -> Iterator[list[Finding]]:
    environment = environment_of(how)
    with tempfile.TemporaryFile() as request, tempfile.TemporaryFile() as complaints:
        request.write(json.dumps({"paths": paths, "timeout": timeout}).encode())
        request.seek(0)
        with subprocess.Popen(
            launch.command(interpreter_of(how, environment), "probe"),
            stdin=request,
            stdout=subprocess.PIPE,
            stderr=complaints,
            bufsize=0,
            cwd=environment.cwd,
            env=environment.variables,
            **environment.switch_user,
        ) as process:
            assert process.stdout
            rest = b""
            while data := process.stdout.read(1 << 20):
                *lines, rest = (rest + data).split(b"\n")
                # An interpreter may print as it starts.
                yield [json.loads(line) for line in lines if line.startswith(b'{"')]
        if process.returncode:
            complaints.seek(0)
            last_line = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise InvalidInput(last_line or f"Python ended with status {process.returncode}")
