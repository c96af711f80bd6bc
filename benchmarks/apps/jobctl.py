"""jobctl with its default settings, through its public interfaces.

Variant `reuse` gives the Python job `isolation = "reuse"`; `postgres` also uses the shared store.
"""

import functools
import json
import os
from pathlib import Path

import jobs

JOBS_DIR = Path(jobs.WORKDIR, "jobs.d")
PLACES = {"jobs_dir": JOBS_DIR, "state_dir": Path(jobs.WORKDIR, "state")}

# The same work as jobs.run("python"), without that module's imports, which peers pay only once.
MODULE = """\
import os
import time

from jobctl import job


@job(id="python", {options})
def stamp():
    line = b"%.6f\\n" % time.time()
    fd = os.open({stamps!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    os.write(fd, line)
    os.close(fd)
    return 1
"""


def write_job(name, **keys):
    text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    (JOBS_DIR / f"{name}.toml").write_text(text)


def write_shell_job(name, cron):
    write_job(name, cron=cron, command=jobs.SHELL_JOB)


@functools.cache
def client():
    from jobctl import Client

    return Client(**PLACES, database=os.environ["BENCH_URL"] or None)


def setup():
    JOBS_DIR.mkdir()
    options = ['isolation="reuse"'] if jobs.VARIANT else []
    if jobs.TICKING:
        options.append('cron="* * * * * *"')
        write_shell_job("shell", "* * * * * *")
    for name, cron in jobs.idle_schedules():
        write_shell_job(name, cron)
    if not os.environ["BENCH_WORKLOAD"].startswith("scale"):
        module = MODULE.format(options=", ".join(options), stamps=f"{jobs.WORKDIR}/python")
        (JOBS_DIR / "stamp.py").write_text(module)


def enqueue(kind):
    return client().trigger(kind)


def enqueue_bulk(kind, count):
    client().batch(kind, [{}] * count)


def enqueue_at(kind, due, count):
    for i in range(count):
        write_shell_job(f"job{i}", f"{due.second} {due.minute} {due.hour} * * *")


def call():
    assert client().run("python", timeout=5) == 1


def stored():
    return client().count(job="python", state="succeeded")
