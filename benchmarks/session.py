"""One contender in one rig, and the steps that workloads are made of."""

import importlib
import os
import random
import shlex
import time

from rig import cpu_seconds


class Session:
    """A contender with its server running and its daemons not yet launched."""

    def __init__(self, rig, contender, workload, deadline):
        self.rig, self.contender, self.deadline = rig, contender, deadline
        self.url = getattr(rig, contender.server)() if contender.server else ""
        self.module = f"apps.{contender.app}"
        self.app = None
        # The user's own jobctl settings could point a benchmark at their real database.
        for name in [name for name in os.environ if name.startswith("JOBCTL_")]:
            del os.environ[name]
        self.jobctl_config = rig.dir / "jobctl.toml"
        self.jobctl_config.touch()
        os.environ.update(
            BENCH_DIR=str(rig.dir),
            BENCH_URL=self.url,
            BENCH_VARIANT=contender.variant,
            BENCH_WORKLOAD=workload,
            JOBCTL_CONFIG=str(self.jobctl_config),
        )

    def load(self):
        self.app = importlib.import_module(self.module)
        if hasattr(self.app, "setup"):
            self.app.setup()
        return self.app

    def argv(self, line):
        return [word.format(url=self.url, dir=self.rig.dir) for word in shlex.split(line)]

    def launch(self):
        if hasattr(self.app, "analyze"):
            self.app.analyze()  # as autovacuum would: without statistics, a backlog drains slowly
        for line in self.contender.daemons:
            self.rig.start(*self.argv(line))

    def settle(self, deadline):
        """Return when start-up ended: the last busy moment before 0.5 s under 10% CPU."""
        last_busy, cpu = time.time(), cpu_seconds()
        while time.time() - last_busy < 0.5:
            if time.time() > deadline:
                return None
            time.sleep(0.02)
            before, cpu = cpu, cpu_seconds()
            if cpu - before > 0.002:
                last_busy = time.time()
        self.rig.check_alive()
        return last_busy

    def fill(self, kind, count, seconds):
        """Enqueue up to `count` jobs in bulk; return (jobs, jobs per second)."""
        start, done = time.time(), 0
        while done < count and time.time() - start < seconds:
            self.app.enqueue_bulk(kind, 1000)
            done += 1000
        return done, done / (time.time() - start)

    def time_calls(self):
        """Seconds from trigger to result, for up to 100 calls after a warm-up."""
        for _ in range(4):
            self.app.call()
        samples, stop = [], time.time() + 4
        while len(samples) < 100 and time.time() < stop:
            time.sleep(random.uniform(0.02, 0.04))  # idle, and out of step with any polling
            start = time.perf_counter()
            self.app.call()
            samples.append(time.perf_counter() - start)
        return samples

    def time_command(self, line):
        """Seconds that a command line takes, seven times after a warm-up."""
        samples = []
        for _ in range(8):
            start = time.perf_counter()
            self.rig.run(*self.argv(line))
            samples.append(time.perf_counter() - start)
        return samples[1:]
