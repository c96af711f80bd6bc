"""Triggering runs from Python: arguments, results, options and bad input."""

import asyncio
import gc
import os
import signal
import textwrap
import threading
from datetime import UTC, date, datetime, timedelta

import pytest
from harness import wait_for

from jobctl import Client, InvalidInput, JobFailed, NotFound

MODULE = """
    import os
    from dataclasses import dataclass
    from datetime import datetime
    from pydantic import BaseModel
    from jobctl import Context, job

    @dataclass
    class Point:
        x: int
        at: datetime

    class Order(BaseModel):
        items: list[int]

    @job
    def add(a: int, b: int = 0):
        return a + b

    @job
    def typed(point: Point, order: Order):
        return [point.at.year, point.x, sum(order.items)]

    @job
    async def facts(ctx: Context):
        return [ctx.job, ctx.run_id, ctx.attempt, ctx.scheduled_at.tzinfo is not None]

    @job
    def not_json():
        return {1, 2}

    @job
    def broken():
        raise KeyError("no such thing")

    @job(concurrency=1)
    def note(text: str):
        with open(os.environ["OUT"] + "/notes", "a") as file:
            print(text, file=file)
"""


@pytest.fixture
def calls(site):
    site.write("calls.py", MODULE)
    return site


def test_arguments_and_results(either_site):
    either_site.write("calls.py", MODULE)
    either_site.start()
    client = either_site.client()
    assert client.run("add", {"a": 1, "b": 2}, timeout=30) == 3
    point = {"x": 7, "at": datetime(2031, 1, 2, tzinfo=UTC)}
    assert client.run("typed", {"point": point, "order": {"items": [1, 2]}}) == [2031, 7, 3]
    run = client.trigger("facts")
    assert run.result(30) == ["facts", run.id, 1, True]
    assert client.get(run.id).state == "succeeded"
    assert client.count(job="add", state="succeeded") == 1

    with pytest.raises(JobFailed, match="KeyError: 'no such thing'") as failure:
        client.run("broken", timeout=30)
    assert failure.value.reason == "exception"
    assert 'raise KeyError("no such thing")' in either_site.run(failure.value.run_id).traceback
    with pytest.raises(JobFailed, match="the result cannot be stored as JSON"):
        client.run("not_json", timeout=30)


def test_bad_calls_are_refused_by_name_and_queue_nothing(calls):
    client = calls.client()
    with pytest.raises(NotFound, match="no job 'ad'; did you mean 'add'"):
        client.trigger("ad")
    for arguments, message in [
        ({}, "missing argument 'a'"),
        ({"a": "1"}, "argument 'a': expected int"),
        ({"a": 1, "c": 2}, "unknown argument 'c'"),
        ({"a": "x" * (5 << 20)}, "limit of 4 MiB"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            client.trigger("add", arguments)
    with pytest.raises(InvalidInput, match=r"argument 'point\.at'"):
        client.trigger("typed", {"point": {"x": 1, "at": "noon"}, "order": {"items": []}})
    with pytest.raises(InvalidInput, match="item 2: missing argument"):
        client.batch("add", [{"a": 1}, {"a": 2}, {}])
    with pytest.raises(InvalidInput, match="delay = 'soon'"):
        client.trigger("add", {"a": 1}, delay="soon")
    for options in {"key": ""}, {"key": "語" * 400}, {"timeout": "3s"}:
        with pytest.raises(InvalidInput, match=f"{next(iter(options))} = "):
            client.run("add", {"a": 1}, **options)
    with pytest.raises(InvalidInput, match="a run's id is a whole number"):
        client.get("1")
    calls.job("long", command="true", lock="x" * 3000)
    with pytest.raises(NotFound, match="up to 500 printable characters"):
        client.trigger("long")
    assert client.count() == 0


def test_a_client_that_is_dropped_leaves_nothing_open(site):
    site.job("a", command="true")
    os.environ.update(site.env)
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(3):
        Client().batch("a", [{}]).cancel()
    assert len(os.listdir("/proc/self/fd")) <= before


def test_waiting_with_no_daemon_says_so(calls, caplog):
    with pytest.raises(TimeoutError):
        calls.client().run("add", {"a": 1}, timeout=timedelta(milliseconds=1))
    assert "no daemon serves" in caplog.text


def test_values_arrive_as_they_were_sent(site):
    module = """
        import enum, typing, pydantic
        from datetime import date
        from jobctl import job

        class Pair(typing.NamedTuple):
            on: date

        class Row(typing.TypedDict):
            on: date

        class Level(enum.IntEnum):
            LOW = 1

        class User(pydantic.BaseModel, extra="forbid"):
            user_id: int = pydantic.Field(serialization_alias="userId")
            full_name: str = pydantic.Field(alias="fullName")

            @pydantic.computed_field
            def twice(self) -> int:
                return 2 * self.user_id

        @job
        def show(a: Pair, b: Row, c: typing.Literal["auto"] | date, d: dict[Level, int], e: User):
            return repr([a, b, c, d, e])
    """
    site.write("shown.py", module)
    site.start()
    exec(textwrap.dedent(module), names := {})
    day, user = date(2030, 1, 1), names["User"](user_id=1, fullName="A")
    values = [names["Pair"](day), {"on": day}, day, {names["Level"].LOW: 1}, user]
    arguments = dict(zip("abcde", values, strict=True))
    assert site.client().run("show", arguments, timeout=30) == repr(values)
    for wrong, message in [
        ({"a": ["soon"]}, "'a.on': expected date"),
        ({"a": [day, 1]}, "unknown argument 'a.1'"),
        ({"b": {}}, "missing argument 'b.on'"),
        ({"e": {"user_id": "one", "fullName": "A"}}, "'e.user_id': expected int"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            site.client().trigger("show", arguments | wrong)


def test_runs_queued_without_a_daemon_start_by_priority(either_site):
    either_site.write("calls.py", MODULE)
    client = either_site.client()
    for text, priority in ("low", -1), ("first", 0), ("high", 5), ("second", 0):
        client.trigger("note", {"text": text}, priority=priority)
    either_site.start()
    wait_for(lambda: len(either_site.lines("notes")) == 4)
    assert either_site.lines("notes") == ["high", "first", "second", "low"]


def test_key_delay_and_expiry(either_site):
    either_site.write("calls.py", MODULE)
    client = either_site.client()
    first = client.trigger("add", {"a": 1}, key="once")
    assert client.trigger("add", {"a": 2}, key="once").id == first.id
    later = client.trigger("add", {"a": 3}, delay=timedelta(seconds=1))
    far = client.trigger("add", {"a": 4}, at=datetime.now(UTC) + timedelta(days=1))
    stale = client.trigger("add", {"a": 5}, delay=60, expires=0.1)
    either_site.start()
    assert (first.result(30), later.result(30)) == (1, 3)
    assert client.trigger("add", {"a": 2}, key="once").result(30) == 2
    record = either_site.run(later.id)
    assert record.started_at >= record.created_at + 0.99
    assert either_site.ended(stale.id).reason == "expired"
    with pytest.raises(TimeoutError):
        far.result(0.05)
    assert far.cancel()
    assert (far.state, far.cancel()) == ("cancelled", False)


def test_a_client_sees_an_edit_at_once(calls):
    client = calls.client()
    client.trigger("add", {"a": 1})
    calls.write("calls.py", MODULE.replace("a: int, b", "first: int, b"))
    with pytest.raises(InvalidInput, match="unknown argument 'a'"):
        client.trigger("add", {"a": 1})


def test_async_client(calls):
    calls.start()

    async def use():
        async with calls.async_client() as client:
            sums = await asyncio.gather(*(client.run("add", {"a": n, "b": n}) for n in range(20)))
            batch = await client.batch("add", [{"a": 1}, {"a": 2}])
            ended = [await run.result() async for run in batch.as_completed()]
            with pytest.raises(JobFailed):
                await client.run("broken")
            return sums, await batch.results(), sorted(ended)

    assert asyncio.run(use()) == ([2 * n for n in range(20)], [1, 2], [1, 2])

    client, loop = calls.async_client(), asyncio.new_event_loop()
    with pytest.raises(TimeoutError):
        loop.run_until_complete(client.run("add", {"a": 1}, delay=600, timeout=0.1))
    assert asyncio.run(asyncio.wait_for(client.run("add", {"a": 1}, timeout=60), 30)) == 1
    loop.close()


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_client_works_on_both_sides_of_a_fork(either_site):
    either_site.write("calls.py", MODULE)
    either_site.start()
    client = either_site.client()
    assert client.run("add", {"a": 1}) == 1
    if not (pid := os.fork()):
        try:
            os._exit(client.run("add", {"a": 7}, timeout=30))
        finally:
            os._exit(99)
    assert client.run("add", {"a": 2}) == 2
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_fork_takes_no_other_threads_lock_along(site):
    client, done = site.client(), threading.Event()

    def keep_busy():
        while not done.is_set():
            client.count()

    threads = [threading.Thread(target=keep_busy) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(8):
            if not (pid := os.fork()):
                try:
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(20)
                    os._exit(client.count())
                finally:
                    os._exit(99)
            assert os.waitpid(pid, 0)[1] == 0
    finally:
        done.set()
        for thread in threads:
            thread.join()
