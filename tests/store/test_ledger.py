"""The ledger's logic, on both databases, with the time passed in."""

import random

import pytest

from jobctl.model.config import Config
from jobctl.model.job import Job
from jobctl.model.run import Outcome
from jobctl.store import claims, endings, events, handouts, history, retention, totals
from jobctl.store.enqueue import Request, enqueue

DAY = 86400


class Ledger:
    def __init__(self, db):
        self.db, self.now, self.jobs, self.config = db, 2e9, {}, Config()
        db.now = lambda: self.now

    def add(self, job, count=1, args="{}", **request):
        self.jobs[job.id] = job
        return enqueue(self.db, job, [args] * count, Request(**request))

    def claim(self, runner="one", places=1000):
        find = lambda lane: self.jobs[lane.job]  # noqa: E731
        with self.db.transaction():
            claims.advance(self.db, self.now)
            claimant = claims.Claimant(runner, runner, self.config, find, places, 1000)
            return [
                c.id for grant in claims.claim(self.db, claimant, self.now)[0] for c in grant.claims
            ]

    def end(self, run, reason=None, runner="one", attempt=1):
        job = self.jobs[history.job_of(self.db, run)]
        outcome = Outcome(run, attempt, self.now, self.now, reason=reason)
        with self.db.transaction():
            return endings.finish(self.db, endings.Reporter(runner, runner), job, outcome)

    def prune(self):
        for _ in retention.prune(self.db, self.config, self.jobs.get, self.now):
            pass
        return sorted(run.id for run in history.search(self.db, limit=10_000))


@pytest.fixture
def ledger(either_site):
    return Ledger(either_site.space.db)


def test_priority_then_age_across_jobs(ledger):
    a, b = Job(id="a"), Job(id="b")
    ids = [ledger.add(job, priority=p)[0] for job, p in ((a, 0), (b, 0), (a, 0), (b, 5), (a, -1))]
    assert ledger.claim(places=2) + ledger.claim() == [ids[n] for n in (3, 0, 1, 2, 4)]


def test_no_expired_run_starts_however_many_expire_at_once(ledger):
    ledger.add(Job(id="a"), 2010, expires_at=ledger.now - 1)
    fresh = ledger.add(Job(id="a"))
    assert ledger.claim() + ledger.claim() == fresh


def test_a_disabled_hook_is_not_queued(either_site, ledger):
    either_site.job("off", command="true", enabled=False)
    either_site.space.sync()
    [run] = ledger.add(Job(id="a", on_success=["off"]))
    ledger.claim()
    ledger.end(run)
    assert not either_site.runs("off")


def test_locks_are_taken_together_and_hold_across_runners(ledger):
    [x], [both], [y] = (ledger.add(Job(id=name, lock=list(name))) for name in ("x", "xy", "y"))
    assert (ledger.claim(), ledger.claim("two")) == ([x, y], [])
    ledger.end(x)
    assert ledger.claim("two") == []
    ledger.end(y, "exit")
    assert ledger.claim("two") == [both]


def test_an_outside_workers_lock_is_freed_though_its_job_no_longer_has_one(ledger):
    [run] = ledger.add(Job(id="a", remote="A", lock=["x"]))
    ledger.claim(holder := f"{handouts.OUTSIDE}worker")
    with ledger.db.transaction():
        outcome = Outcome(run, 1, ledger.now, ledger.now)
        endings.succeed(ledger.db, endings.Reporter(holder, "n"), Job(id="a"), [outcome], 0)
    assert not history.lock_holders(ledger.db)


def test_a_late_write_cannot_touch_a_newer_attempt(ledger):
    [run] = ledger.add(Job(id="a", retries=1, backoff=5.0, lock=["l"]))
    ledger.claim()
    ledger.end(run, "lost")
    assert ledger.claim("two") == []
    ledger.now += 7
    assert ledger.claim("two") == [run]
    assert ledger.end(run) is None and ledger.end(run, attempt=2) is None
    with ledger.db.transaction():
        by, outcome = endings.Reporter("one", "one"), Outcome(run, 1, 0.0, 0.0)
        endings.succeed(ledger.db, by, Job(id="a"), [outcome], 0)
        endings.release(ledger.db, "one", [run])
    assert (history.get(ledger.db, run).state, history.lock_holders(ledger.db)) == (
        "running",
        {"l": run},
    )
    assert ledger.end(run, runner="two", attempt=2).state == "succeeded"


def test_no_window_holds_more_starts_than_the_rate(ledger):
    chance, starts = random.Random(1), []
    ledger.add(Job(id="a", rate_limit="5/10s"), 300)
    for _ in range(150):
        ledger.now += chance.choice((0.1, 1, 4))
        starts += [ledger.now] * len(ledger.claim(places=chance.randint(1, 4)))
    assert min(b - a for a, b in zip(starts, starts[5:], strict=False)) >= 10
    assert len(starts) > 0.7 * (starts[-1] - starts[0]) / 2


def test_a_claim_takes_only_so_many_bytes_of_arguments(ledger):
    ids = ledger.add(Job(id="a"), 40, args=f'{{"text": "{"x" * 1_000_000}"}}')
    claimed = ledger.claim()
    assert 0 < len(claimed) < 20 and claimed == ids[: len(claimed)]


def test_a_failed_transaction_leaves_nothing(ledger):
    with pytest.raises(KeyError), ledger.db.transaction():
        ledger.add(Job(id="a"), 3)
        raise KeyError
    assert history.count(ledger.db, None, None, None) == 0


def test_pruning_by_age(ledger):
    job = Job(id="a", keep=10.0 * DAY, keep_success=1.0 * DAY)
    [unfinished] = ledger.add(job, at=3e9)
    ids = ledger.add(job, 50)
    for run in ledger.claim():
        ledger.end(run, "exit" if run in ids[:5] else None)
    assert ledger.prune() == [unfinished, *ids]
    ledger.now += 2 * DAY
    assert ledger.prune() == [unfinished, *ids[:5], *ids[-20:]]
    ledger.now += 400 * DAY
    assert ledger.prune() == [unfinished, *ids[-20:]]
    assert {t.state: t.runs for t in totals.read(ledger.db)} == {"failed": 5, "succeeded": 45}


def test_a_node_that_lacks_a_job_keeps_its_runs_as_long_as_it_says(either_site, ledger):
    either_site.job("a", command="true", keep="400d")
    either_site.space.sync()
    ids = ledger.add(Job(id="a"), 21)
    for run in ledger.claim():
        ledger.end(run)
    ledger.now, ledger.jobs = ledger.now + 100 * DAY, {}
    assert ledger.prune() == ids


def test_pruning_by_size_takes_old_successes_first(ledger):
    ids, noise = ledger.add(Job(id="a"), 100), random.Random(1).randbytes(200_000)
    for run in ledger.claim():
        events.append(ledger.db, [(run, 1, ledger.now, "stdout", 0, noise)])
        ledger.end(run, "exit" if run in ids[:5] else None)
    ledger.config = Config(keep_size=15_000_000)
    kept = ledger.prune()
    assert 30 < len(kept) < 76 and kept == ids[:5] + ids[-len(kept) + 5 :]
    assert not events.after(ledger.db, ids[5], events.OUTPUT)
