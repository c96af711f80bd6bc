import json
import os
import signal
import subprocess

import pytest
from harness import until_released, wait_for


@pytest.mark.parametrize("with_daemon", [False, True])
def test_run_shows_output_and_exits_with_the_code(either_site, with_daemon):
    site = either_site
    command = 'echo "out $JOBCTL_ATTEMPT $JOBCTL_ARG_N"; echo err >&2; exit 3'
    site.job("a", command=command, retries=1, backoff=0, on_failure="hook")
    site.job("hook", command='echo "$JOBCTL_PARENT_EXIT_CODE" > "$OUT/hook"')
    if with_daemon:
        site.start()
    done = site.cli("run", "a", "--arg", "n=007; $(id)", status=3)
    assert done.stdout == "out 1 007; $(id)\nout 2 007; $(id)\n"
    assert done.stderr.count("err\n") == 2 and "failed: exit code 3" in done.stderr
    wait_for(lambda: site.lines("hook") == ["3"], timeout=30 * with_daemon)
    assert site.cli("logs", "a").stdout.count("err") == 2


def test_run_converts_arguments_and_prints_the_result(site):
    site.write(
        "m.py",
        """
        from jobctl import job
        @job
        def echo(n: int, text: str = "", more: list | None = None):
            print("working", end="")
            return [n, text, more]
        """,
    )
    done = site.cli("run", "echo", "--arg", "n=1", "--arg", "text=2", "--args", '{"more": [3]}')
    assert done.stdout == 'working\n[1,"2",[3]]\n'
    assert site.json("run", "echo", "--arg", "n=5")["result"] == [5, "", None]
    assert "expected int" in site.cli("run", "echo", "--arg", "n=x", status=2).stderr
    assert "not valid JSON" in site.cli("run", "echo", "--args", "{", status=2).stderr
    run = int(site.cli("run", "echo", "--detach", "--arg", "n=1", "--in", "1h").stdout)
    assert site.run(run).state == "queued"


def test_ctrl_c_cancels(site):
    site.job("a", command="trap 'echo cleaned; exit 1' TERM; echo up; sleep 60 & wait")
    process = site.popen("run", "a", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout.readline() == b"up\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30)[0] == b"cleaned\n"
    assert (process.returncode, site.runs()[0].state) == (130, "cancelled")


def test_logs_keep_bytes_and_can_be_narrowed(site):
    site.job("a", command=r"printf 'one\n\377\000\033[2J\nthree\nfour\n'")
    site.cli("run", "a", text=False)
    assert site.cli("logs", "a", text=False).stdout == b"one\n\xff\0\x1b[2J\nthree\nfour\n"
    assert site.cli("logs", "a", "-n", 2).stdout == "three\nfour\n"
    assert site.cli("logs", "--run", 1, "-n", 0).stdout == ""
    assert site.cli("logs", "a", "--stream", "stderr").stdout == ""
    stamp, text = site.cli("logs", "a", "-n", 1, "--timestamps").stdout.split()
    assert stamp.endswith("+00:00") and text == "four"
    site.cli("run", "a", text=False)
    assert site.cli("logs", "--since", "1h", "-n", 1).stdout == "a | four\na | four\n"
    assert site.json("logs", "a")[0]["stream"] == "stdout"
    assert "no run 99" in site.cli("logs", "--run", 99, status=2).stderr


def test_follow_shows_a_partial_line_and_goes_on_across_runs(either_site):
    site = either_site
    site.job("a", command=f"printf 'step 1'; {until_released()}; printf '\\rstep 2\\n'")
    site.start()
    client = site.client()
    client.trigger("a")
    follower = site.popen("logs", "-f", "a", "--json", stdout=subprocess.PIPE)
    assert json.loads(follower.stdout.readline())["text"] == "step 1"
    plain = site.popen("logs", "-f", "a", stdout=subprocess.PIPE)
    assert os.read(plain.stdout.fileno(), 100) == b"step 1"
    site.release()
    assert plain.stdout.readline() == b"\rstep 2\n"
    client.trigger("a")
    assert plain.stdout.readline() == b"step 1\rstep 2\n"


def test_progress_from_a_command(site):
    site.job("a", command=f"jobctl progress 0.5 half; {until_released()}")
    site.start()
    run = site.client().trigger("a")
    wait_for(lambda: run.progress == (0.5, "half"))
    assert "50% half" in site.cli("history").stdout
    assert "only inside a running job" in site.cli("progress", 0.5, status=2).stderr
