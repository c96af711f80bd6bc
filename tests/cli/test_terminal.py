"""What reaches a terminal, and what the shell can complete."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import termios

from harness import until_released, wait_for


@contextlib.contextmanager
def terminal(site, *arguments, **variables):
    """Yields a function that returns all that has been shown so far."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = site.env | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": ""} | variables
    process = site.popen(*arguments, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    os.set_blocking(ours, False)
    shown = bytearray()

    def read():
        with contextlib.suppress(OSError):
            while data := os.read(ours, 65536):
                shown.extend(data)
        return shown.decode()

    yield read
    wait_for(lambda: (read(), process.poll())[1] is not None)
    read()
    os.close(ours)


def on_screen(site, *arguments, **variables):
    with terminal(site, *arguments, **variables) as read:
        pass
    return read()


def test_users_text_stays_text(site):
    hostile = "ls [/tmp] [a-z] \x1b]0;title\x07"
    site.job("[bold]x", command=r"printf '\033[31mred\033]0;title\007\n'", description=hostile)
    assert "[bold]x" in on_screen(site, "list")
    assert r"ls [/tmp] [a-z] \x1b]0;title\x07" in on_screen(site, "show", "[bold]x")
    for command in "run", "logs":
        assert "\x1b[31mred\\x1b]0;title\\x07" in on_screen(site, command, "[bold]x")


def test_tables_fit_a_terminal_and_lose_nothing_in_a_pipe(site):
    long_id = "a-very-long-name-" * 6
    site.job(long_id, command="exit 1", cron="0,5,10,15,20,25,30,35 1-5 * JAN-JUN MON-FRI")
    site.cli("run", long_id, status=1)
    for command in "list", "history":
        table = re.sub(r"\x1b\[[\d;]*m", "", on_screen(site, command)).splitlines()
        assert "failed" in table[1] and all(len(line) <= 80 for line in table[:3])
        assert long_id in site.cli(command).stdout
        assert not re.search(r"\x1b\[[\d;]*3\d", on_screen(site, command, NO_COLOR="1"))


def test_a_long_error_takes_one_line_of_the_history(site):
    site.job("a", command=["no-such-program-" * 8])
    site.cli("run", "a", status=127)
    _, row = on_screen(site, "history").splitlines()
    assert "failed" in row and "…" in row


def test_run_draws_a_progress_bar(site):
    site.job("a", command=f"jobctl progress 0.25 '[copying]'; {until_released()}")
    with terminal(site, "run", "a") as read:
        wait_for(lambda: "25%" in read() and "[copying]" in read())
        site.release()


def test_completion_knows_job_ids(site):
    for job_id in "backup", "backfill", "other":
        site.job(job_id, command="true")
    words = {"COMP_WORDS": "jobctl logs bac", "COMP_CWORD": "2"}
    done = site.cli(env=site.env | words | {"_JOBCTL_COMPLETE": "complete_bash"})
    assert done.stdout.split() == ["backfill", "backup"]


def test_next(site):
    arguments = "next", "30 2 * * *", "--timezone", "Europe/Berlin", "--after", "2031-03-29T12:00"
    assert site.json(*arguments, "-n", 2) == [
        "2031-03-30T03:00:00+02:00",
        "2031-03-31T02:30:00+02:00",
    ]
    assert "At 02:30" in site.cli(*arguments).stdout
    assert not site.state_dir.exists()
    assert "minute" in site.cli("next", "61 * * * *", status=2).stderr
    assert "no job 'nope'" in site.cli("next", "nope", status=2).stderr
