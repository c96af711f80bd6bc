"""Signals at random for every kind of process, then the jobs' own record against the ledger.

For a long run: python tests/chaos.py [KILLS [SEED [NODES]]]
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import Site, processes, wait_for
from postgres_server import PostgresServer
from proxy import Proxy

from jobctl import StoreError
from jobctl.store import history

# Each attempt appends one line as it begins and one as it ends. `flock` finds a lock held twice.
BEGIN = 'echo "begin $JOBCTL_RUN $JOBCTL_ATTEMPT $JOBCTL_JOB $JOBCTL_SCHEDULED_AT" >> "$RECORD"'
END = 'echo "end $JOBCTL_RUN $JOBCTL_ATTEMPT" >> "$RECORD"'
GUARD = 'exec 9>"$RECORD.lock"; flock -n 9 || echo "twice $JOBCTL_RUN $JOBCTL_ATTEMPT" >> "$RECORD"'
MODULE = """
    import os, time
    from jobctl import Context, job

    def note(*words):
        file = os.open(os.environ["RECORD"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(file, (" ".join(map(str, words)) + "\\n").encode())
        os.close(file)

    def work(ctx, seconds):
        note("begin", ctx.run_id, ctx.attempt, ctx.job, ctx.scheduled_at.isoformat())
        time.sleep(seconds)
        note("end", ctx.run_id, ctx.attempt)
        return ctx.run_id

    @job(retries=3, backoff=0.05, kill_grace=0.3, on_failure="hook")
    def fresh(ctx: Context): return work(ctx, 0.1)

    @job(isolation="reuse", retries=1, backoff=0, kill_grace=0.3)
    def warm(ctx: Context): return work(ctx, 0.001)

    @job(every=0.5, kill_grace=0.3)
    def ticker(ctx: Context): return work(ctx, 0.05)
"""
SCHEDULED = {"tick": 0.25, "locker": 0.5, "ticker": 0.5}


class Chaos:
    def __init__(self, sites, seed, proxies=(), server=None):
        self.sites, self.proxies, self.server = sites, proxies, server
        self.chance = random.Random(seed)
        self.record = sites[0].out / "record"
        self.acknowledged, self.commands, self.thaws = [], [], []
        self.blows = Counter()
        for site in sites:
            site.env["RECORD"] = str(self.record)
            site.configure(shutdown_wait=0.1, workers=4, defaults={"kill_grace": 0.3})
            site.write("m.py", MODULE)
            # A line is short enough to be written whole, and the shell has no child before it.
            site.job("tick", every=0.25, overlap="allow", command=f"{BEGIN}; {END}")
            guarded = f"{BEGIN}; {GUARD}; sleep 0.05 9>&-; {END}"
            site.job("locker", every=0.5, lock="l", command=guarded)
            site.job("rival", lock="l", retries=2, backoff=0, command=guarded, on_finish="hook")
            site.job("hook", command=f"{BEGIN}; {END}")
            site.start()
        self.observer = sites[0]

    def _victims(self, site):
        mine = set(processes(f"TEST_SITE={site.env['TEST_SITE']}\0", "environ"))
        python = mine.intersection(processes("jobctl.jobside.template"))
        forks = {pid for pid in python if _parent(pid) in python}
        return {
            "daemon": site.pids("daemon"),
            "runner": site.pids("runner"),
            "template": python - forks,
            "worker or fork": forks,
            "command job": mine.intersection(processes("JOBCTL_RUN=", "environ")) - python,
            "cli": [each.pid for each in self.commands if each.poll() is None and each.pid in mine],
        }

    def _strike(self):
        victims = {k: v for k, v in self._victims(self.chance.choice(self.sites)).items() if v}
        if not victims:
            return
        kind = self.chance.choice(sorted(victims))
        name = self.chance.choice(["KILL"] * 5 + ["TERM", "USR2", "STOP"])
        pid = self.chance.choice(sorted(victims[kind]))
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.Signals[f"SIG{name}"])
            self.blows[name, kind] += 1
            if name == "STOP":
                self._later(0.5, lambda: os.kill(pid, signal.SIGCONT))

    def _disturb_cluster(self):
        """Shorter than a lease: a node that is frozen for longer can hold a lock twice."""
        node = self.chance.randrange(len(self.sites))
        site, what = (
            self.sites[node],
            self.chance.choice(["killed", "frozen", "cut off", "database"]),
        )
        pids = processes(f"TEST_SITE={site.env['TEST_SITE']}\0", "environ")
        self.blows["NODE", what] += 1
        if what == "cut off":
            self.proxies[node].cut()
            self._later(3, self.proxies[node].mend)
        elif what == "database":
            self.server.stop()
            self.server.start()
        for pid in pids if what in ("killed", "frozen") else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL if what == "killed" else signal.SIGSTOP)
                self._later(3, lambda pid=pid: os.kill(pid, signal.SIGCONT), at_least=1)

    def _later(self, at_most, undo, at_least=0):
        self.thaws.append((time.monotonic() + self.chance.uniform(at_least, at_most), undo))

    def _thaw(self, now):
        for thaw in [thaw for thaw in self.thaws if thaw[0] <= now]:
            self.thaws.remove(thaw)
            with contextlib.suppress(ProcessLookupError):
                thaw[1]()

    def _revive(self):
        for site in self.sites:
            if site.daemon.poll() is not None:
                with site.log_file.open("ab") as log:
                    site.daemon = site.popen("daemon", stdout=log, stderr=log)

    def _offer_work(self, client):
        if not self.thaws:  # or it could wait for a lock that a stopped process holds
            with contextlib.suppress(StoreError):
                if client.count(state="queued") < 100:
                    for job, count in ("fresh", 2), ("warm", 40), ("rival", 1):
                        self.acknowledged += client.batch(job, [{}] * count).ids
        self._collect_commands()
        if not self.commands and self.chance.random() < 0.3:
            words = self.chance.choice(
                ["run -d fresh", "run -d rival", "pause ticker", "resume ticker"]
            )
            site = self.chance.choice(self.sites)
            self.commands.append(
                site.popen(*words.split(), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            )

    def _collect_commands(self):
        for command in [each for each in self.commands if each.poll() is not None]:
            self.commands.remove(command)
            printed, complaint = command.communicate()
            assert b"Traceback" not in complaint, complaint.decode()
            self.acknowledged += [int(printed)] if printed.strip().isdigit() else []

    def rage(self, kills):
        client = self.observer.client()
        while sum(n for (name, _), n in self.blows.items() if name == "KILL") < kills:
            self._offer_work(client)
            time.sleep(self.chance.uniform(0, 0.4))
            self._thaw(time.monotonic())
            self._revive()
            if self.server and not self.thaws and self.chance.random() < 0.15:
                self._disturb_cluster()
            else:
                self._strike()
        self._thaw(float("inf"))

    def settle(self):
        wait_for(lambda: self._collect_commands() or not self.commands, 120)
        self.observer.cli("pause", *SCHEDULED)
        db = self.observer.space.db
        wait_for(lambda: self._revive() or not history.open_counts(db), 180, 0.2)
        for site in self.sites:
            wait_for(
                lambda site=site: self._revive() or ((s := site.space.daemon()) and s.ready), 60
            )
        for site in self.sites:
            assert site.stop() == 0
        for site in self.sites:
            mark = f"TEST_SITE={site.env['TEST_SITE']}\0"
            wait_for(lambda mark=mark: not processes(mark, "environ"))

    def audit(self):
        site = self.observer
        runs = {run.id: run for run in site.runs()}
        lines = [line.split() for line in self.record.read_text().splitlines()]
        begun = Counter((int(line[1]), int(line[2])) for line in lines if line[0] == "begin")
        ended = {(int(line[1]), int(line[2])) for line in lines if line[0] == "end"}
        slots = Counter((line[3], line[4]) for line in lines if line[3:4] and line[3] in SCHEDULED)

        assert not [line for line in lines if line[0] == "twice"], "a lock was held twice"
        assert not history.lock_holders(site.space.db), "a lock is stuck"
        assert not [key for key, times in (begun + slots).items() if times > 1], "started twice"
        assert not [key for key in begun if runs[key[0]].attempt < key[1]], "not recorded"
        assert not [key for key in begun if runs[key[0]].state == "skipped"], "ran yet skipped"
        assert not [run for run in self.acknowledged if not runs[run].ended], "not finished"
        hooks = Counter(run.parent for run in runs.values() if run.job == "hook")
        for run in runs.values():
            if run.state == "succeeded":
                assert (run.id, run.attempt) in ended, f"a false success: {run}"
                assert run.result == (
                    str(run.id) if run.job in ("fresh", "warm", "ticker") else None
                )
            due = run.job == "rival" or (run.job, run.state) == ("fresh", "failed")
            assert hooks[run.id] == due, f"wrong hooks: {run}"
        for job, every in SCHEDULED.items():
            covered = [
                round(run.scheduled_at / every) + n
                for run in runs.values()
                if run.job == job
                for n in range(run.count)
            ]
            assert sorted(covered) == list(range(min(covered), max(covered) + 1)), f"{job} has gaps"
        assert not any("Traceback" in each.log for each in self.sites)
        return Counter((run.state, run.reason) for run in runs.values()), len(begun)


def _parent(pid):
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def run(new_site, kills, seed, nodes=1):
    """Returns the signals sent, the runs by outcome, and the number of attempts that began."""
    with contextlib.ExitStack() as stack:
        if nodes == 1:
            chaos = Chaos([new_site()], seed)
        else:
            server = stack.enter_context(contextlib.closing(PostgresServer()))
            url = server.new_database()
            proxies = [stack.enter_context(contextlib.closing(Proxy(url))) for _ in range(nodes)]
            chaos = Chaos([new_site(proxy.url) for proxy in proxies], seed, proxies, server)
            chaos.observer = new_site(url)
        chaos.rage(kills)
        chaos.settle()
        return chaos.blows, *chaos.audit()


def main(kills=1000, seed=1, nodes=1):
    root = Path(tempfile.mkdtemp(prefix="jobctl-chaos-"))
    print(f"State and logs are in {root}")
    with contextlib.ExitStack() as stack:

        def new_site(database=None):
            site = Site(root / f"node{len(os.listdir(root))}", database)
            return stack.enter_context(contextlib.closing(site))

        blows, outcomes, attempts = run(new_site, kills, seed, nodes)
    for table in blows, outcomes:
        for key, count in sorted(table.items(), key=str):
            print(f"{count:8,}  {' '.join(filter(None, key))}")
    print(f"{attempts:,} attempts began. None was doubled, lost or hidden.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
