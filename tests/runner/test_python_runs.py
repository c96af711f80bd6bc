"""A forked Python job begins and ends as a script would."""

import json
import shutil
import subprocess
import sys

import pytest
from harness import wait_for

MODULE = """
    import atexit, os, random, sys, threading, time
    from jobctl import Cancelled, job

    OUT = os.environ["OUT"]
    runs = []

    def note(name):
        with open(f"{OUT}/{name}", "a") as file:
            print(name, file=file)

    @job
    def tidy():
        global unclosed
        unclosed = open(f"{OUT}/buffered", "w")
        unclosed.write("buffered")
        atexit.register(note, "atexit")
        threading.Timer(0.2, note, ["thread"]).start()
        sys.stdout.write("no newline")

    @job
    def fresh():
        runs.append(1)
        return len(runs), random.random()

    @job
    def exits(code: int | str):
        sys.exit(code)

    @job
    def crashes():
        import ctypes
        ctypes.string_at(0)

    def square(n):
        return n * n

    @job
    def pool(method: str):
        import multiprocessing
        with multiprocessing.get_context(method).Pool(2) as workers:
            return workers.map(square, [1, 2, 3])

    @job(timeout=1)
    def slow():
        try:
            time.sleep(60)
        except Cancelled:
            note("slow")
            raise

    @job
    async def waits():
        import asyncio
        try:
            print("waiting")
            await asyncio.sleep(60)
        finally:
            note("waits")

    @job
    def logs():
        import logging
        logging.getLogger("mine").info("an info line")
"""


@pytest.fixture
def client(site):
    site.write("python_jobs.py", MODULE)
    site.start()
    return site.client()


def test_buffers_atexit_and_threads_are_honoured(site, client):
    run = client.trigger("tidy")
    run.result(30)
    assert [site.lines(name) for name in ("buffered", "atexit", "thread")] == [
        ["buffered"],
        ["atexit"],
        ["thread"],
    ]
    assert site.output(run.id) == b"no newline"


def test_a_small_job_that_imports_nothing_is_cleaned_up_too(site):
    site.write(
        "small.py",
        """
        import atexit, os
        from jobctl import job
        @job
        def small():
            global file
            file = open(os.environ["OUT"] + "/small", "w")
            atexit.register(file.write, "at exit")
        """,
    )
    site.cli("run", "small")
    assert site.lines("small") == ["at exit"]


def test_threads_are_joined_where_the_interpreter_starts_with_threading(site):
    (site.out / "sitecustomize.py").write_text("import threading")
    site.write("late.py", "import threading\nthreading.Timer(0.05, print, ['late']).start()")
    site.job("late", script="late.py", env={"PYTHONPATH": str(site.out)})
    assert site.cli("run", "late").stdout == "late\n"


def test_each_run_is_fresh_and_sees_todays_code(site, client):
    results = client.batch("fresh", [{}] * 10).results(30)
    assert {count for count, _ in results} == {1}
    assert len({number for _, number in results}) == 10
    site.write("python_jobs.py", MODULE.replace("len(runs), random.random()", "'edited'"))
    assert client.run("fresh", timeout=30) == "edited"


def test_exits_and_crashes_are_reported_truly(site, client):
    runs = [client.trigger("exits", {"code": code}) for code in (0, 7, "goodbye")]
    runs.append(client.trigger("crashes"))
    endings = [(run.reason, run.exit_code) for run in (site.ended(each.id) for each in runs)]
    assert endings == [(None, 0), ("exit", 7), ("exit", 1), ("signal", 139)]
    assert site.output(runs[2].id) == b"goodbye\n"


def test_multiprocessing_works(client):
    methods = [{"method": method} for method in ("fork", "forkserver", "spawn")]
    assert client.batch("pool", methods).results(60) == [[1, 4, 9]] * 3


def test_a_timeout_or_a_cancel_lets_the_job_clean_up(site, client):
    slow, waits = client.trigger("slow"), client.trigger("waits")
    wait_for(lambda: site.output(waits.id))
    site.cli("cancel", waits.id)
    assert (site.ended(slow.id).reason, site.ended(waits.id).state) == ("timeout", "cancelled")
    assert site.lines("slow") and site.lines("waits")
    assert "already ended" in site.cli("cancel", waits.id, status=1).stderr


def test_logging_reaches_the_log(site, client):
    run = client.trigger("logs")
    run.result(30)
    assert b"an info line" in site.output(run.id)


def test_scripts_and_calls(site):
    site.write("tool.py", "import sys\ndef f(n: int): return n + 1\nprint(__name__, sys.argv[1:])")
    site.job("script", script="tool.py")
    site.job("call", call="tool:f")
    assert site.cli("run", "script").stdout == "__main__ []\n"
    assert site.cli("run", "call", "--arg", "n=1").stdout == "tool []\n2\n"
    assert "missing argument 'n'" in site.cli("run", "call", status=2).stderr


def test_a_virtualenv_without_jobctl_on_the_oldest_python_here(site):
    python = shutil.which("python3.11", path="/usr/bin") or sys.executable
    subprocess.run([python, "-m", "venv", "--without-pip", site.root / "venv"], check=True)
    site.write(
        "m.py",
        f"""
        import sys
        from jobctl import Client, Context, job

        @job(python={str(site.root / "venv")!r})
        def outer(ctx: Context):
            ctx.progress(0.5)
            return [sys.prefix, Client().run("inner", {{"n": 1}})]

        @job(python={str(site.root / "venv")!r}, isolation="reuse")
        async def inner(n: float):
            return n
        """,
    )
    assert json.loads(site.cli("run", "outer").stdout) == [str(site.root / "venv"), 1.0]
