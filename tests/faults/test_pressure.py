"""Many processes, little room, and long service."""

import os
import resource
import signal
import subprocess
import sys

import pytest
from harness import processes, until_released, wait_for

from jobctl import InvalidInput, JobFailed
from jobctl.api.daemon import reload

QUICK = """
    from jobctl import job

    @job(isolation="reuse")
    def quick(n: int = 0):
        return n

    @job
    def fresh(n: int = 0):
        return n
"""


def test_twenty_processes_at_once_lose_no_update(either_site):
    site = either_site
    site.write("m.py", QUICK)
    site.job("tick", every=0.1, command="true")
    for n in range(5):
        site.job(f"old{n}", every=3600, command="true")
    site.start()
    backlog = site.client().batch("quick", [{}] * 20_000)
    script = """if True:
        from jobctl import Client
        client = Client()
        client.trigger("fresh", key="once", delay=600)
        runs = [client.trigger("quick", {"n": n}) for n in range(20)]
        assert [run.result(200) for run in runs] == list(range(20))
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    crowd = [
        subprocess.Popen([sys.executable, "-c", script], env=site.env, **pipes) for _ in range(10)
    ]
    for n in range(5):
        crowd.append(site.popen("add", f"new{n}", "--every", "1h", "--", "true", **pipes))
        crowd.append(site.popen("pause", f"old{n}", **pipes))
    assert [(each.communicate(timeout=240)[1], each.returncode) for each in crowd] == [("", 0)] * 20
    backlog.results(120)
    rows = site.listed()
    assert all(rows[f"old{n}"]["paused"] and rows[f"new{n}"]["next_run"] for n in range(5))
    assert site.client().count("quick", "succeeded") == 20_200
    assert len(site.runs("fresh")) == 1


def test_as_pid_1_it_leaves_no_zombies(site):
    namespace = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    namespace += ["--map-root-user"] * (os.geteuid() != 0)
    if subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a PID namespace")
    site.job("a", command="(sleep 0.1 &); exit 3")
    site.job("zombies", command="! grep -l 'State:.Z' /proc/[0-9]*/status")
    site.start(prefix=namespace)
    batch = site.client().batch("a", [{}] * 100)
    assert [site.ended(run).exit_code for run in batch.ids] == [3] * 100
    wait_for(lambda: site.cli("run", "zombies", status=None).returncode == 0)
    os.kill(site.pids("daemon")[0], signal.SIGTERM)
    assert site.daemon.wait(30) == 0


def test_running_out_of_descriptors_fails_runs_and_not_the_daemon(site):
    site.configure(workers=100)
    site.write("m.py", QUICK)
    site.job("hog", command=until_released())
    site.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    [runner], client = site.pids("runner"), site.client()
    ids = client.batch("hog", [{}] * 60).ids
    wait_for(lambda: site.runs("hog", "failed"))
    ids += client.batch("fresh", [{}] * 5).ids + client.batch("quick", [{}] * 5).ids
    site.release()
    endings = [site.ended(run) for run in ids]
    assert {run.reason for run in endings} == {None, "spawn"}
    assert all("Too many open files" in run.error for run in endings if run.reason)
    assert client.run("fresh", {"n": 1}, timeout=30) == 1
    assert site.pids("runner") == [runner]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_running_out_of_processes_fails_runs_and_not_the_daemon(site):
    site.job("a", command=["true"], user="nobody")
    site.job("own", command=["true"])
    site.start()
    [runner], client = site.pids("runner"), site.client()
    usual = resource.prlimit(runner, resource.RLIMIT_NPROC)
    with subprocess.Popen(["sleep", "60"], user="nobody") as other:  # uses up nobody's allowance
        resource.prlimit(runner, resource.RLIMIT_NPROC, (0, usual[1]))
        refused = site.ended(client.trigger("a").id)
        other.kill()
    assert (refused.reason, "temporarily unavailable" in refused.error) == ("spawn", True)
    resource.prlimit(runner, resource.RLIMIT_NPROC, usual)
    client.run("a", timeout=30)


def test_the_limits_under_a_cap_on_memory(site):
    site.write(
        "m.py",
        """
        from jobctl import job

        @job
        def echo(value): return value

        @job
        def large(): return "x" * (4 << 20)

        @job
        def yields(): yield "x" * (4 << 20)

        @job
        def deep():
            value = []
            for _ in range(100_000):
                value = [value]
            return value
        """,
    )
    os.truncate(site.write("huge.toml", ""), 20 << 30)
    os.truncate(site.write("vast.py", ""), 20 << 30)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    site.start(preexec_fn=cap)
    said = site.cli("check", preexec_fn=cap, status=2).stderr
    assert "huge.toml, vast.py: the file is larger than the limit of 8 MiB" in said
    client, almost = site.client(), "é" * ((2 << 20) - 20)
    assert client.run("echo", {"value": almost}, timeout=60) == almost
    with pytest.raises(InvalidInput, match="limit of 4 MiB"):
        client.trigger("echo", {"value": almost + "x" * 100})
    for job, limit in ("large", "4 MiB"), ("yields", "4 MiB"), ("deep", "100"):
        with pytest.raises(JobFailed, match=f"limit of {limit}"):
            client.run(job, timeout=60)
    refused = site.cli(
        "run", "echo", "--args", "-", input="[" * 1_000_000, preexec_fn=cap, status=2
    )
    assert "limit of 100" in refused.stderr


def footprint(site):
    """(KiB of memory, descriptors, threads) of the daemon and the runner together."""
    total = [0, 0, 0]
    for pid in site.daemon.pid, *site.pids("runner"):
        with open(f"/proc/{pid}/status") as status:
            total[0] += next(int(line.split()[1]) for line in status if line.startswith("RssAnon"))
        total[1] += len(os.listdir(f"/proc/{pid}/fd"))
        total[2] += len(os.listdir(f"/proc/{pid}/task"))
    return total


def test_memory_descriptors_threads_and_disk_level_off(site):
    site.configure(keep_size="2MiB", workers=2, log_level="warning")
    site.write("library.py", "def quick(): pass")
    site.job("quick", call="library:quick", isolation="reuse")
    site.job("shell", command="echo hello")
    site.daemon = site.popen("daemon")
    wait_for(lambda: (status := site.space.daemon()) and status.ready)
    client, marks = site.client(), []
    for _ in range(5):
        client.batch("quick", [{}] * 20_000).results(120)
        client.batch("shell", [{}] * 100).results(120)
        for _ in range(200):
            reload(site.space)
        wait_for(lambda: reload(site.space) or site.space.db.size() < 2.2 * 2**20)
        marks.append([*footprint(site), (site.state_dir / "ledger/ledger.db").stat().st_size])
    memory, descriptors, threads, disk = (
        last - early for early, last in zip(marks[1], marks[-1], strict=True)
    )
    assert memory < 6000 and descriptors <= 4 and threads <= 0 and disk < 2 << 20, marks
    assert len(processes(f"TEST_SITE={site.env['TEST_SITE']}\0", "environ")) < 15
