"""Times each command and Python call on a tiny site, and on one that is large in every other way.

    .venv/bin/python benchmarks/sweep.py

The large one has 1,000 Python modules, 300 queues and locks with 30,000 runs waiting on them, a
15 MB log and a run with 10,000 children.
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from harness import Site, wait_for
from jobctl.store import history

SIZES = 1, 1000
MODULE = """
import dataclasses, datetime
from jobctl import job

@dataclasses.dataclass
class Order:
    placed: datetime.date

@job(cron="{minute} 3 29 2 *", queue="queue{group}", lock="lock{group}", tags=["tag{group}"])
def task{n}(order: Order | None = None) -> int:
    return {n}
"""
EXTRA = """
from collections.abc import Iterator
from jobctl import Context, job

@job
def plain(text: str = "") -> str:
    return text

@job(isolation="reuse")
def small(n: int = 0) -> int:
    return n

@job
def parent(ctx: Context, children: int) -> int:
    return len(ctx.client.batch(small, [{}] * children).results())

@job
def values(n: int) -> Iterator[int]:
    yield from range(n)
"""
HEAVY = "import asyncio, pydantic\nfrom jobctl import job\n@job\ndef heavy(): pass\n"
COMMANDS = """\
list; list --json; show task0; show --run 1; next; next task0; status; history; history small
history --state failed; history small --since 1s; logs noisy; logs noisy -n 10
logs noisy --timestamps; logs small --since 1s; why task0; top; queues; nodes; check; pause --all
resume --all; add --replace extra --every 1d -- true; run extra; run plain; run heavy; run -d plain
reload"""


def seconds(action, repeats=3):
    samples = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


def fill(site, size):
    groups = max(1, size * 3 // 10)
    for n in range(size):
        site.write(f"task{n}.py", MODULE.format(n=n, minute=n % 60, group=n % groups))
    site.write("extra.py", EXTRA)
    site.write("heavy.py", HEAVY)
    site.job("noisy", command=f"seq {size * 2000}")
    site.job("holder", command="sleep 3600", lock=[f"lock{n}" for n in range(groups)])
    times = {"first load": seconds(lambda: site.cli("list"), 1)}
    times["daemon, until ready"] = seconds(site.start, 1)
    site.cli("reload")
    client = site.client()
    client.run("parent", {"children": size * 10})
    client.run("noisy")
    client.trigger("holder")
    wait_for(lambda: history.lock_holders(site.space.db))
    for n in range(groups):
        client.batch(f"task{n}", [{}] * 100)
    return times


def measure(size):
    with tempfile.TemporaryDirectory() as root, contextlib.closing(Site(root)) as site:
        times = fill(site, size)
        for line in COMMANDS.replace("\n", "; ").split("; "):
            times[f"jobctl {line}"] = seconds(partial(run_command, site, line))
        client, items = site.client(), [{"n": n} for n in range(10_000)]
        calls = {
            "trigger": lambda: client.trigger("small", delay="1d"),
            "run, reuse": lambda: client.run("small"),
            "run, fresh": lambda: client.run("plain"),
            "run, heavy imports": lambda: client.run("heavy"),
            "run, 1 MiB there and back": lambda: client.run("plain", {"text": "x" * 2**20}),
            "batch of 10,000": lambda: client.batch("small", items).results(),
            "stream of 10,000": lambda: sum(client.stream("values", {"n": 10_000})),
            "count": lambda: client.count(state="queued"),
        }
        return times | {f"Client: {name}": seconds(call, 5) for name, call in calls.items()}


def run_command(site, line):
    process = site.popen(*line.split(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    complaints = process.communicate()[1]
    assert process.returncode == 0, (line, complaints)


def main():
    small, large = map(measure, SIZES)
    print(f"{'milliseconds':52}{'small':>9}{'large':>9}")
    for name in small:
        print(f"{name:52}{small[name] * 1000:9.1f}{large[name] * 1000:9.1f}")


if __name__ == "__main__":
    main()
