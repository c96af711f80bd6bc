"""Workloads that jobctl and its peers both run. Each takes a Session and returns its figures.

A result that has `incomplete` did not do all its work, and cannot meet a target.
"""

import math
import os
import statistics
import subprocess
import time
from datetime import UTC, datetime

import limits
from rig import context_switches, cpu_seconds, descendants, wait_until

IDLE_SECONDS = 10
SET_UP_AND_EXIT = """\
import importlib, os, sys
app = importlib.import_module(sys.argv[1])
if hasattr(app, "setup"):
    app.setup()
os._exit(0)
"""


def summary(seconds):
    """Median and nearest-rank p99 (the maximum, below 100 samples), in milliseconds."""
    if not seconds:
        return {"n": 0}
    ordered = sorted(seconds)
    return {
        "n": len(ordered),
        "p50_ms": statistics.median(ordered) * 1e3,
        "p99_ms": ordered[math.ceil(len(ordered) * 0.99) - 1] * 1e3,
    }


def lateness(session):
    os.environ["BENCH_TICK"] = "1"
    session.load()
    first, end = math.ceil(time.time() + 3), int(session.deadline) - 1
    session.launch()
    time.sleep(end - time.time())
    result = {"due": end - first}
    for kind in "shell", "python":
        stamps = session.rig.stamps(kind)
        result[kind] = summary([stamp % 1 for stamp in stamps if first <= stamp < end])
    return result


def herd(session, count=1000):
    app, rig = session.load(), session.rig
    due = math.ceil(time.time() + 6)
    app.enqueue_at("shell", datetime.fromtimestamp(due, UTC), count)
    session.launch()
    ready = session.settle(due) is not None
    time.sleep(max(0, due - time.time()))
    wait_until(lambda: rig.count("shell") >= count, session.deadline)
    stamps = rig.stamps("shell")
    result = {"idle_before_due": ready, "not_started": count - len(stamps)}
    if stamps:
        result |= {"first_s": stamps[0] - due, "last_s": stamps[-1] - due}
    if len(stamps) != count:
        result["incomplete"] = f"started {len(stamps)} of {count}"
    return result


def drain(session, kind, count):
    app, rig = session.load(), session.rig
    queued, _ = session.fill(kind, count, seconds=9)
    session.launch()
    wait_until(lambda: rig.count(kind) >= queued, session.deadline)
    stamps = rig.stamps(kind)
    wait_until(lambda: app.stored() >= len(stamps), time.time() + 1)
    result = {"job": kind, "queued": queued, "ran": len(stamps), "stored": app.stored()}
    if len(stamps) > 1:
        result["runs_per_s"] = (len(stamps) - 1) / (stamps[-1] - stamps[0])
    if result["stored"] < len(stamps):
        result["incomplete"] = f"stored {result['stored']} of {len(stamps)}"
    return result


def isolated(session):
    return drain(session, "python" if session.contender.forks else "spawn", 2000)


def warm(session):
    return drain(session, "python", 10_000)


def enqueue(session):
    app = session.load()
    app.enqueue("python")
    start, done = time.time(), 0
    while done < 10_000 and time.time() - start < 1.5:
        app.enqueue("python")
        done += 1
    single = done / (time.time() - start)
    _, bulk = session.fill("python", 10_000, seconds=2)
    return {"single_per_s": single, "bulk_per_s": bulk}


def roundtrip(session):
    session.load()
    session.launch()
    session.settle(time.time() + 5)
    return summary(session.time_calls())


def scale(session, count=10_000):
    os.environ["BENCH_IDLE"] = str(count)
    # Set up in a child, so that this process shares none of the contender's libraries' pages.
    session.rig.run("python", "-c", SET_UP_AND_EXIT, session.module)
    start = time.time()
    session.launch()
    ready = session.settle(session.deadline - 9)
    if ready is None:
        return {"incomplete": f"still busy after {time.time() - start:.0f} s"}
    cpu, switches = cpu_seconds(), context_switches()
    time.sleep(IDLE_SECONDS)
    cpu, switches = cpu_seconds() - cpu, context_switches() - switches
    pss = [process.memory_full_info().pss / 2**20 for process in descendants()]
    return {
        "startup_s": ready - start,
        "processes": len(pss),
        "pss_mib": sum(pss),
        "idle_cpu_percent": cpu / IDLE_SECONDS * 100,
        "context_switches": switches,
    }


def scale10(session):
    return scale(session, 10)


def cli(session):
    session.load()
    session.launch()
    session.settle(time.time() + 5)
    return summary(session.time_command(session.contender.cli))


def bare_limits(session):
    result = {}
    for name in limits.LOOPS:
        for width in (1,) if name.startswith("sqlite") else (1, 2):
            loops = [
                session.rig.popen("python", limits.__file__, name, 1, stdout=subprocess.PIPE)
                for _ in range(width)
            ]
            result[f"{name}_x{width}_per_s"] = sum(float(loop.communicate()[0]) for loop in loops)
    return result
