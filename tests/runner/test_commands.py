"""Commands that behave badly, and what a command is given."""

import os
import signal
import subprocess

import pytest
from harness import is_running, until_released, wait_for


def run(site, **keys):
    site.job("a", **keys)
    return site.run(site.json("run", "a", status=None, errors="replace")["id"])


def test_what_a_command_is_given(site):
    (site.jobs_dir / "vars").write_text('# note\r\nexport A=\'x y\'\r\nB="q\\"" # c\r\nC=file\r\n')
    command = 'echo "$A|$B|$C|$JOBCTL_JOB|$JOBCTL_ARGS|$PWD|$BASH"; cat'
    keys = {"env_file": "vars", "env": {"C": 3}, "args": {"n": [1]}, "shell": "/bin/bash"}
    done = run(site, command=command, stdin="input", **keys)
    assert (
        site.output(done.id).decode() == f'x y|q"|3|a|{{"n":[1]}}|{site.jobs_dir}|/bin/bash\ninput'
    )
    clean = site.output(run(site, command=["env"], inherit_env=False).id)
    assert b"PATH=/usr/bin:/bin\n" in clean and b"TEST_SITE" not in clean


def test_no_signal_is_blocked_or_ignored_and_no_descriptor_strays(site):
    def spoil():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM, signal.SIGTERM])

    site.job("signals", command=["grep", "-E", "SigBlk|SigIgn", "/proc/self/status"])
    site.job("descriptors", command=["ls", "/proc/self/fd"])
    with open(os.devnull) as stray:
        site.start(preexec_fn=spoil, pass_fds=[stray.fileno()])
    # Not the C library's own two, which its posix_spawn ignores and no program can set.
    settable = sum(1 << number - 1 for number in signal.valid_signals())
    masks = site.cli("run", "signals").stdout.split()[1::2]
    assert [int(mask, 16) & settable for mask in masks] == [0, 0]
    assert site.cli("run", "descriptors").stdout.split() == ["0", "1", "2", "3"]
    assert site.stop() == 0


@pytest.mark.parametrize(
    ("keys", "reason", "code", "error"),
    [
        ({"command": "kill -SEGV $$"}, "signal", 139, "SIGSEGV"),
        ({"command": ["/etc/passwd"]}, "spawn", 126, "Permission denied"),
        ({"command": "true", "cwd": "nowhere"}, "spawn", 127, "is not a directory"),
        ({"command": "true", "env_file": "nowhere"}, "spawn", 127, "env_file"),
        ({"command": "true", "user": "no-such-user"}, "spawn", 127, "no user"),
        ({"call": "os:getpid", "python": "/bin/false"}, "spawn", 127, "Python did not start"),
    ],
)
def test_a_failure_says_why(site, keys, reason, code, error):
    done = run(site, **keys)
    assert (done.state, done.reason, done.exit_code) == ("failed", reason, code)
    assert error in done.error


def test_a_timeout_ends_the_whole_tree_before_the_lock_is_freed(site):
    record = 'echo $! >> "$OUT/pids"'
    stubborn = f"trap '' TERM; sleep 30 & {record}; setsid sleep 30 & {record}; sleep 30"
    site.job("a", command=stubborn, timeout=1, kill_grace=0.5, lock="l", priority=1)
    site.job(
        "b",
        command='for p in $(cat "$OUT/pids"); do ! grep -s sleeping /proc/$p/status || exit; done',
        lock="l",
    )
    client = site.client()
    first, second = client.trigger("a"), client.trigger("b")
    site.start()
    second.result(30)
    assert (site.run(first.id).reason, site.run(first.id).exit_code) == ("timeout", 137)
    assert len(site.lines("pids")) == 2 and site.output(second.id) == b""


def test_what_is_left_in_the_background_lives_on(site):
    background = f'({until_released()}; echo late; echo late; touch "$OUT/survived") &'
    done = run(site, command=f"{background} echo started", lock="l")
    assert (done.state, site.output(done.id)) == ("succeeded", b"started\n")
    assert not site.pids("runner")
    assert run(site, command="true", lock="l").state == "succeeded"
    site.release()
    wait_for((site.out / "survived").exists)


def test_a_follower_that_reads_nothing_holds_up_no_job(site):
    site.job("a", command="head -c 1048576 /dev/zero >&2; head -c 65537 /dev/zero")
    site.start()
    site.popen("logs", "-f", "a", stdout=subprocess.PIPE)
    site.client().run("a", timeout=30)
    for stream, size in ("stderr", 1048576), ("stdout", 65537):
        assert site.cli("logs", "a", "--stream", stream, text=False).stdout == bytes(size)


def peak_memory(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def test_a_flood_keeps_its_start_and_its_end_in_flat_memory(site):
    flood = 5_000_000_000
    line = "head -c 70000 /dev/zero | tr '\\0' x; echo"
    site.job("flood", command=f"{line}; head -c {flood} /dev/zero; echo the end")
    site.job("tick", every=0.5, command="true")
    site.start()
    done = site.client().trigger("flood")
    done.result(240)
    output = site.output(done.id)
    dropped = 70001 + flood + 8 - (16 << 20)
    marker = f"\n[jobctl: {dropped} bytes dropped here, past log_limit]\n".encode()
    assert output.startswith(b"x" * 70000 + b"\n") and output.endswith(b"\0the end\n")
    assert marker in output and len(output) == (16 << 20) + len(marker)
    assert peak_memory(site.pids("runner")[0]) < 100 << 20
    assert site.runs("tick", "succeeded")


def test_a_pid_that_now_belongs_to_a_stranger_gets_no_signal(site):
    site.job("a", command='echo $$ > "$OUT/pid"; exec sleep 600')
    site.start()
    lost = site.client().trigger("a")
    [pid] = map(int, wait_for(lambda: site.lines("pid")))
    wait_for(
        lambda: f", {pid}," in next(site.state_dir.glob("private/runners/*/journal")).read_text()
    )
    site.stop(signal.SIGKILL)
    for victim in *site.pids("runner"), pid:
        os.kill(victim, signal.SIGKILL)
    wait_for(lambda: not site.pids("runner"))
    site.cli("list")  # takes longer than a tick of the clock by which processes are told apart
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stranger:
        [journal] = site.state_dir.glob("private/runners/*/journal")
        journal.write_text(journal.read_text().replace(f", {pid},", f", {stranger.pid},"))
        try:
            site.start()
            assert site.ended(lost.id).reason == "lost"
            assert is_running(stranger.pid)
        finally:
            stranger.kill()
    site.client().trigger("a")
    wait_for(lambda: site.lines("pid") not in ([], [str(pid)]))
