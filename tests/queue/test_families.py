"""Hooks, children, batches and streams."""

import itertools
import threading
import tracemalloc

import pytest
from harness import wait_for

from jobctl import JobFailed

MODULE = """
    import signal, time
    from collections.abc import Iterator
    from jobctl import Context, job

    @job(retries=1, backoff=0)
    def flaky(ctx: Context, fail: int):
        if ctx.attempt <= fail:
            raise ValueError(f"attempt {ctx.attempt}")
        return "fine"

    @flaky.on_success
    def good(ctx): return ctx.parent.result

    @flaky.on_retry
    def again(ctx): return ctx.parent.error

    @flaky.on_failure
    def bad(ctx): return ctx.parent.error

    @flaky.on_finish
    def over(ctx): return ctx.parent.state

    @job
    def depth(ctx: Context, n: int):
        return n and 1 + ctx.client.run("depth", {"n": n - 1})

    @job(isolation="reuse")
    async def fibonacci(ctx: Context, n: int):
        if n < 2:
            return n
        batch = await ctx.client.batch("fibonacci", [{"n": n - 1}, {"n": n - 2}])
        return sum(await batch.results())

    @job
    def sleeps(seconds: float = 600):
        time.sleep(seconds)
        return seconds

    @job
    def parent(ctx: Context):
        ctx.client.trigger("sleeps", delay=600)
        ctx.client.run("sleeps")

    @job(lock="one")
    def selfish(ctx: Context):
        ctx.client.run("rival")

    @job
    def circular(ctx: Context):
        ctx.client.run(circular, key="same")

    @job(lock="one")
    def rival(): pass

    @job
    def numbers(n: int):
        yield from range(n)
        return "done"

    @job
    async def endless():
        import asyncio
        yield "first"
        await asyncio.sleep(600)

    @job
    def total(values: Iterator[str]):
        return sum(map(len, values))

    @job
    def abandons(ctx: Context):
        streams = [ctx.client.stream(endless, delay=0.1)]
        next(streams[0])
        signal.signal(signal.SIGALRM, lambda *_: streams.clear())  # as the collector may, mid-call
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        ctx.client.run(sleeps, delay=600, timeout=0.1)

    @job
    def first(values: Iterator[int]):
        return next(values)

    @job(queue="narrow")
    def pairs_up(ctx: Context):
        while ctx.client.count(pairs_up, "running") < 2:
            time.sleep(0.01)
        return ctx.client.run(narrow)

    @job(queue="narrow")
    def narrow(): return "fine"
"""


def started(site, **settings):
    site.configure(workers=2, **settings)
    site.write("family.py", MODULE)
    site.start()
    return site.client()


def test_hooks_see_their_parent(either_site):
    client = started(either_site)

    def hooks(fail, expected):
        run = client.trigger("flaky", {"fail": fail})
        either_site.ended(run.id)
        children = either_site.json("show", "--run", run.id)["children"]
        results = {child["job"]: client.get(child["id"]).result(30) for child in children}
        assert results == expected

    hooks(0, {"good": "fine", "over": "succeeded"})
    hooks(1, {"again": "ValueError: attempt 1", "good": "fine", "over": "succeeded"})
    hooks(2, {"again": "ValueError: attempt 1", "bad": "ValueError: attempt 2", "over": "failed"})


def test_recursion_deeper_than_the_workers(either_site):
    client = started(either_site)
    run = client.trigger("depth", {"n": 6})
    assert run.result(60) == 6
    assert either_site.cli("show", "--run", run.id).stdout.count("└─") == 6
    assert client.run("fibonacci", {"n": 6}, timeout=60) == 8


def test_cancelling_cascades(either_site):
    run = started(either_site).trigger("parent")
    wait_for(lambda: either_site.runs("sleeps", "running"))
    run.cancel()
    wait_for(lambda: [each.state for each in either_site.runs()] == ["cancelled"] * 3)


def test_waiting_for_ones_own_lock_or_key_is_an_error(site):
    client = started(site)
    with pytest.raises(JobFailed, match=r"Deadlock.*the lock 'one'"):
        client.run("selfish", timeout=30)
    with pytest.raises(JobFailed, match=r"Deadlock.*wait for itself"):
        client.run("circular", key="same", timeout=30)


def test_parents_that_fill_their_childrens_queue_do_not_all_hang(either_site):
    client = started(either_site, queues={"narrow": {"concurrency": 2}})
    runs = [either_site.ended(run) for run in client.batch("pairs_up", [{}] * 2).ids]
    assert {run.result for run in runs} == {None, '"fine"'}
    assert any("a place in the queue 'narrow'" in (run.error or "") for run in runs)


def test_waiting_parents_leave_room_for_their_children(site):
    client = started(site, max_running=6)
    assert client.batch("depth", [{"n": 1}] * 10, priority=1).results(60) == [1] * 10
    with pytest.raises(JobFailed, match=r"Deadlock.*max_running = 6"):
        client.run("depth", {"n": 9}, timeout=60)


def test_batches(site, capfd):
    client = started(site)
    batch = client.batch("sleeps", [{"seconds": 600}, {"seconds": 0}, {"seconds": 0.01}])
    assert [run.result() for run in itertools.islice(batch.as_completed(30), 2)] == [0, 0.01]
    assert batch.cancel() == 1
    with pytest.raises(JobFailed, match="cancelled"):
        batch.results(30)
    seconds = [0.05, 0, 0.02]
    assert (
        client.batch("sleeps", ({"seconds": s} for s in seconds)).results(progress=True) == seconds
    )
    assert "3/3" in capfd.readouterr().err
    assert client.batch("sleeps", []).results() == []


def test_values_stream_out_live(either_site):
    client = started(either_site)
    run = client.trigger("numbers", {"n": 5000})
    assert list(run.stream(60)) == list(range(5000))
    assert run.result() == "done"
    assert next(client.stream("endless", timeout=30)) == "first"
    with pytest.raises(JobFailed, match="TimeoutError: sleeps"):
        client.run("abandons", timeout=30)


def test_an_iterator_streams_in_with_flat_memory(either_site):
    client = started(either_site)
    client.run("total", {"values": iter([])}, timeout=30)
    tracemalloc.start()
    try:
        values = ("x" * 20_000 for _ in range(3000))
        assert client.run("total", {"values": values}, timeout=120) == 60_000_000
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_jobs_that_wait_for_input_leave_a_place_for_its_source(site):
    client, threads = started(site), threading.active_count()

    def endless():
        wait_for(lambda: len(site.runs("first", "running")) == 2 or site.runs("numbers"))
        yield from client.stream("numbers", {"n": 1}, timeout=30)
        yield from itertools.count()

    runs = [client.trigger("first", {"values": endless()}) for _ in range(2)]
    assert [run.result(30) for run in runs] == [0, 0]
    wait_for(lambda: threading.active_count() <= threads)


def test_an_iterator_that_fails_fails_the_run(site):
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        started(site).run("total", {"values": (str(1 / n) for n in (1, 0))}, timeout=30)
