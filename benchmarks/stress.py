"""Workloads for jobctl alone: a long backlog, a large store, a busy node and a slow disk."""

import json
import math
import operator
import os
import random
import shlex
import subprocess
import time
from datetime import datetime
from pathlib import Path

from contenders import PLACES
from rig import wait_until
from workloads import herd, isolated, summary, warm

BATCH_SIZE = 10_000
BUSY_SECONDS = 30
SLOWEST_RUNS_PER_SECOND = 200  # only bounds the wait for a drain that has stalled
STORE_COMMANDS = ("list", "history noop", "logs noop", "show noop", "why noop", "status")

NOOP_MODULE = """\
from jobctl import job


@job(isolation="reuse")
def noop():
    return 1
"""


def places(session):
    return f"{PLACES} --database {{url}}" if session.url else PLACES


def queue_runs(app, job, count):
    for done in range(0, count, BATCH_SIZE):
        app.enqueue_bulk(job, min(BATCH_SIZE, count - done))


def complete_runs(session, job, count):
    """Queue `count` runs on the running daemon, and wait until all have succeeded."""
    client = session.app.client()
    total = client.count(job=job, state="succeeded") + count
    queue_runs(session.app, job, count)

    def all_succeeded():
        session.rig.check_alive()
        return client.count(job=job, state="succeeded") >= total

    deadline = time.time() + 30 + count / SLOWEST_RUNS_PER_SECOND
    if not wait_until(all_succeeded, deadline, interval=0.5):
        raise TimeoutError(f"{count} runs of {job} did not all succeed")


def launch_and_settle(session):
    session.launch()
    if session.settle(time.time() + 60) is None:
        raise TimeoutError("the daemon never became idle")


def backlog(session, waiting=1_000_000):
    """Trigger to result, with runs of higher priority waiting that may not start."""
    session.jobctl_config.write_text("[queues.parked]\n")
    app = session.load()
    app.write_job("parked", command="true", priority=10, queue="parked")
    app.write_job("limited", command="true", priority=10, rate_limit="1/1h")
    session.rig.run(*session.argv(f"jobctl pause --queue parked {places(session)}"))
    queue_runs(app, "parked", waiting // 2)
    queue_runs(app, "limited", waiting // 2 + 1)  # the limit lets the first one through
    launch_and_settle(session)
    result = summary(session.time_calls())
    left = sum(app.client().count(job=job, state="queued") for job in ("parked", "limited"))
    if left < waiting:
        result["incomplete"] = f"only {left} of {waiting} were waiting"
    return result


def backlog100(session):
    return backlog(session, 100)


def handover(session):
    """From a trigger on a machine that has only the database, to the start on an idle node."""
    from jobctl import Client

    session.load()
    launch_and_settle(session)
    elsewhere = session.rig.dir / "elsewhere"
    client, triggered = Client(elsewhere / "jobs.d", elsewhere / "state", session.url), []
    for _ in range(100):
        time.sleep(random.uniform(0.02, 0.04))
        triggered.append(time.time())
        client.run("python", timeout=5)
    return summary([*map(operator.sub, session.rig.stamps("python"), triggered, strict=True)])


def fill_history(session, runs):
    # Retention would otherwise prune the history that is being measured.
    session.jobctl_config.write_text(f"keep_size = {2**40}\n")
    app = session.load()
    (app.JOBS_DIR / "noop.py").write_text(NOOP_MODULE)
    launch_and_settle(session)
    complete_runs(session, "noop", runs)
    session.settle(time.time() + 60)


def time_store_commands(session, runs, commands):
    fill_history(session, runs)
    result = {}
    for command in commands:
        name = command.split()[0]
        try:
            result[name] = summary(session.time_command(f"jobctl {command} {places(session)}"))
        except RuntimeError as error:  # the store took minutes to fill: keep the other figures
            result[name] = {"error": str(error)}
    return result


def empty_store(session):
    return time_store_commands(session, 1, STORE_COMMANDS)  # one run, for `logs` to find


def many_runs(session):
    return time_store_commands(session, 5_000_000, STORE_COMMANDS)


def many_jobs(session):
    os.environ["BENCH_IDLE"] = "10000"
    return time_store_commands(session, 1, ["list"])


def lateness_during(session, load):
    """Lateness of a one-second shell job for as long as `load()` takes."""
    ticks = session.rig.dir / "ticks"
    # The slot is recorded too, because a run may be more than a second late here.
    command = f'date "+$JOBCTL_SCHEDULED_AT %s.%N" >> {shlex.quote(str(ticks))}'
    session.app.write_job("tick", cron="* * * * * *", overlap="allow", command=command)
    if not wait_until(ticks.exists, time.time() + 10):
        raise TimeoutError("the one-second job never ran")
    first = math.ceil(time.time())
    load()
    slots = range(first, math.ceil(time.time()))
    time.sleep(2)
    starts = {}
    for line in ticks.read_text().splitlines():
        slot, start = line.rsplit(maxsplit=1)
        starts[round(datetime.fromisoformat(slot).timestamp())] = float(start)
    result = summary([starts[slot] - slot for slot in slots if slot in starts])
    if result["n"] < len(slots):
        result["incomplete"] = f"ran {result['n']} of {len(slots)} slots"
    return result


def busy_draining(session):
    def drain_repeatedly():  # one drain can be over before enough slots have come
        stop = time.time() + BUSY_SECONDS
        while time.time() < stop:
            complete_runs(session, "python", 100_000)

    session.load()
    session.launch()
    return lateness_during(session, drain_repeatedly)


def busy_logging(session):
    def write_flat_out():
        run = app.enqueue("flood")
        time.sleep(BUSY_SECONDS)
        if not app.client().count(job="flood", state="running"):
            raise RuntimeError("the job that writes output was not running")
        run.cancel()

    app = session.load()
    app.write_job("flood", command=["yes", "x" * 79])
    session.launch()
    return lateness_during(session, write_flat_out)


def busy_pruning(session, runs=5_000_000):
    def prune_all():
        session.jobctl_config.write_text("keep = 1\n")
        session.rig.run(*session.argv(f"jobctl reload {PLACES}"))
        history = session.argv(f"jobctl history noop --limit 100 --json {PLACES}")
        # Not `count`, which would read the whole history again and again.
        if not wait_until(lambda: len(printed(history)) < 100, time.time() + 600, interval=3):
            raise TimeoutError("the history was not pruned")

    def printed(argv):
        return json.loads(session.rig.popen(*argv, stdout=subprocess.PIPE).communicate()[0])

    fill_history(session, runs)
    return lateness_during(session, prune_all)


def on_slow_disk(session, workload):
    shim = session.rig.dir / "slow_fsync.so"
    source = Path(__file__).resolve().with_name("slow_fsync.c")
    session.rig.run("gcc", "-O2", "-shared", "-fPIC", "-o", shim, source)
    os.environ["LD_PRELOAD"] = str(shim)  # reaches only processes started from now on
    return workload(session)


def slow_herd(session):
    return on_slow_disk(session, herd)


def slow_isolated(session):
    return on_slow_disk(session, isolated)


def slow_warm(session):
    return on_slow_disk(session, warm)
