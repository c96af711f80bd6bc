"""Long-lived workers."""

import collections
import os
import signal

import pytest
from harness import wait_for

MODULE = """
    import os, time
    from jobctl import Context, job

    @job(isolation="reuse", timeout=3, kill_grace=0.2)
    def work(ctx: Context, n: int = 0, then: str = ""):
        assert os.environ["JOBCTL_RUN"] == str(ctx.run_id)
        with open(os.environ["OUT"] + "/begun", "a") as file:
            file.write(f"{ctx.run_id}\\n")
        if then:
            print("run", n)
        if then == "die":
            os._exit(9)
        if then == "raise":
            raise ValueError(n)
        if then == "hang":
            time.sleep(600)
        return [n, os.getpid(), "first version"]

    @job(isolation="reuse")
    def pair(ctx: Context, n: int):
        ctx.progress(0.5, str(n))
        yield from (n, -n)
"""


def started(site):
    site.configure(workers=1)
    site.write("m.py", MODULE)
    site.start()
    client = site.client()
    client.batch("work", [{}] * 300).results(60)  # so that its batches have grown
    return client


def begun_twice(site):
    return [run for run, times in collections.Counter(site.lines("begun")).items() if times > 1]


def test_one_worker_serves_many_runs_and_keeps_their_logs_apart(either_site):
    client = started(either_site)
    batch = client.batch("work", [{"n": n, "then": "print" * (n % 7 == 0)} for n in range(300)])
    results = batch.results(60)
    assert [n for n, _, _ in results] == list(range(300))
    assert len({pid for _, pid, _ in results}) == 1
    logs = [either_site.output(run) for run in batch.ids]
    assert logs == [b"run %d\n" % n * (n % 7 == 0) for n in range(300)]


@pytest.mark.parametrize(
    ("then", "reason"), [("die", "exit"), ("raise", "exception"), ("hang", "timeout")]
)
def test_one_bad_run_harms_no_other_of_its_batch(site, then, reason):
    batch = started(site).batch("work", [{"n": n, "then": then * (n == 20)} for n in range(100)])
    runs = [site.ended(run) for run in batch.ids]
    assert [(run.reason, run.attempt) for run in runs] == [
        (reason if n == 20 else None, 1) for n in range(100)
    ]
    assert site.output(batch.ids[20]).startswith(b"run 20\n")
    assert not begun_twice(site)


@pytest.mark.parametrize("how", ["cancel", "kill the runner"])
def test_runs_that_had_not_begun_go_back_unharmed(site, how):
    batch = started(site).batch("work", [{"n": n, "then": "hang" * (n == 5)} for n in range(50)])
    wait_for(lambda: str(batch.ids[5]) in site.lines("begun"), interval=0.001)
    if how == "cancel":
        list(batch)[5].cancel()
    else:
        os.kill(site.pids("runner")[0], signal.SIGKILL)
    states = [site.ended(run).state for run in batch.ids]
    assert states.pop(5) == ("cancelled" if how == "cancel" else "failed")
    assert set(states) == {"succeeded"}
    assert not begun_twice(site)


def test_values_and_progress_stay_with_their_run(site):
    batch = started(site).batch("pair", [{"n": n} for n in range(30)])
    assert [list(run.stream(30)) for run in batch] == [[n, -n] for n in range(30)]
    assert [run.progress for run in batch] == [(0.5, str(n)) for n in range(30)]


def test_a_worker_is_replaced_when_its_code_or_its_env_file_changes(site):
    client = started(site)
    site.write("m.py", MODULE.replace("first version", "second version"))
    assert client.run("work", timeout=30)[2] == "second version"
    site.job("env", call="os:getenv", isolation="reuse", env_file=str(site.out / "env"))
    for value in "old", "rotated":
        (site.out / "env").write_text(f"TOKEN={value}")
        assert client.run("env", {"key": "TOKEN"}, timeout=30) == value
