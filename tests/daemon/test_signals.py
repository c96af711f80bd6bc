"""Stopping, restarting and killing the daemon with jobs in flight."""

import json
import os
import signal
import socket

import pytest
from harness import is_running, until_released, wait_for

IN_FLIGHT = f'echo $$ >> "$OUT/pids"; echo before; {until_released()}; echo after; exit 3'


def start_a_run(site, command=IN_FLIGHT, **keys):
    site.job("a", command=command, **keys)
    site.start()
    run = site.client().trigger("a")
    wait_for(lambda: site.lines("pids"))
    return run


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGUSR2])
def test_a_job_outlives_the_daemon(either_site, number):
    site = either_site
    run = start_a_run(site, lock="shared")
    assert site.stop(number) == (0 if number == signal.SIGUSR2 else -9)
    site.job("b", command="true", lock="shared")
    site.job("free", command="true")
    site.start()
    blocked = site.client().trigger("b")
    site.client().run("free", timeout=30)
    assert (site.listed()["a"]["last_state"], blocked.state) == ("running", "queued")
    site.release()
    assert (site.ended(run.id).exit_code, site.output(run.id)) == (3, b"before\nafter\n")
    assert len(site.lines("pids")) == 1
    blocked.result(30)
    wait_for(lambda: len(site.pids("runner")) == 1)


def test_a_timeout_holds_with_no_daemon(site):
    run = start_a_run(site, timeout=2)
    site.stop(signal.SIGKILL)
    assert site.ended(run.id).reason == "timeout"
    wait_for(lambda: not site.pids("runner"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGQUIT])
def test_a_stop_ends_the_jobs_and_records_them(site, number):
    site.configure(shutdown_wait=0.2)
    command = """trap 'touch "$OUT/cleaned"; exit 1' TERM; echo $$ > "$OUT/pids"; sleep 60 & wait"""
    run = start_a_run(site, command)
    assert site.stop(number) == 0
    assert (site.out / "cleaned").exists()
    assert (site.run(run.id).state, site.run(run.id).reason) == ("failed", "interrupted")
    assert not site.pids("runner")


def test_a_stop_waits_for_jobs_and_starts_nothing(site):
    site.configure(shutdown_wait=60)
    run = start_a_run(site)
    site.daemon.terminate()
    wait_for(lambda: "stopping" in site.log)
    assert not site.json("status", status=1)["healthy"]
    late = site.client().trigger("a")
    site.release()
    assert site.daemon.wait(30) == 0
    assert (site.run(run.id).reason, late.state) == ("exit", "queued")


def test_a_second_signal_ends_even_an_earlier_daemons_jobs(site):
    site.configure(shutdown_wait=600)
    run = start_a_run(site)
    site.stop(signal.SIGUSR2)
    site.start().terminate()
    wait_for(lambda: "stopping" in site.log)
    assert site.stop() == 0
    assert site.run(run.id).reason == "interrupted"


def test_a_killed_runner_is_replaced_and_its_job_ended_before_the_retry(either_site):
    site = either_site
    run = start_a_run(site, retries=1, backoff=0)
    os.kill(site.pids("runner")[0], signal.SIGKILL)
    wait_for(lambda: len(site.lines("pids")) == 2)
    assert not is_running(int(site.lines("pids")[0]))
    assert site.json("show", "--run", run.id)["attempts"][0]["reason"] == "lost"


def test_a_runner_that_is_killed_during_a_stop_leaves_no_job_behind(site):
    site.configure(shutdown_wait=600)
    run = start_a_run(site)
    site.daemon.terminate()
    wait_for(lambda: "stopping" in site.log)
    os.kill(site.pids("runner")[0], signal.SIGKILL)
    assert site.daemon.wait(30) == 0
    assert site.run(run.id).reason == "lost" and not is_running(int(site.lines("pids")[0]))


def test_one_daemon_for_a_state(site):
    assert not site.json("status", status=1)["running"]
    site.start()
    assert f"pid {site.daemon.pid}" in site.cli("daemon", "--jobs-dir", "other", status=1).stderr
    assert site.json("status")["jobs_dir"] == str(site.jobs_dir)


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_is_told_and_jobs_are_not(site, abstract):
    address = f"@{site.root}" if abstract else str(site.root / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address.replace("@", "\0"))
        systemd.settimeout(30)
        site.job("env", command="env")
        site.start(env=site.env | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1500000"})
        messages = iter(lambda: systemd.recv(4096), None)
        assert b"READY=1" in messages and b"WATCHDOG=1" in messages and b"WATCHDOG=1" in messages
        assert not {"NOTIFY_SOCKET", "WATCHDOG_USEC", "JOBCTL_PLACES"} & {
            line.partition("=")[0] for line in site.cli("run", "env").stdout.splitlines()
        }
        systemd.setblocking(False)
        with pytest.raises(BlockingIOError):  # its queue holds only ten
            list(iter(lambda: systemd.recv(4096), None))
        systemd.settimeout(30)
        site.stop()
        assert b"STOPPING=1" in iter(lambda: systemd.recv(4096), None)


def test_a_json_log_with_the_jobs_output(site):
    site.job("a", command="echo hello")
    site.start("--log-format", "json", "--echo-output")
    site.cli("run", "a")
    site.stop()
    entries = [json.loads(line) for line in site.log.splitlines()]
    assert any(e["message"] == "a | hello" and e["stream"] == "stdout" for e in entries)
    assert any(e.get("state") == "succeeded" and e["run"] == 1 for e in entries)
