"""jobctl top, as data and on a real terminal."""

import shlex
import shutil
import subprocess

import pytest
from harness import JOBCTL, wait_for


def busy(site):
    command = 'jobctl progress 0.5 "half [/way]"; until [ -e "$OUT/go" ]; do sleep 0.05; done'
    site.job("dump", command=command, lock="db")
    site.job("report", command="true", lock="db")
    site.job("bad", command="exit 3")
    site.job("many", jobs={f"yearly{n}": {"command": "true", "cron": "@yearly"} for n in range(40)})
    site.start()
    client = site.client()
    dump = client.trigger("dump")
    wait_for(lambda: site.run(dump.id).progress)
    client.batch("report", [{}] * 3)
    site.ended(client.trigger("bad").id)


def test_a_snapshot(either_site):
    busy(either_site)
    view = either_site.json("top")

    assert [(run["job"], run["progress"]) for run in view["running"]] == [("dump", 0.5)]
    assert [(e["job"], e["runs"], e["cause"]) for e in view["waiting"]] == [("report", 3, "lock")]
    assert [(run["job"], run["error"]) for run in view["failed"]] == [("bad", "exit code 3")]
    assert len(view["upcoming"]) == 40
    assert "the lock db is held by run 1 of dump" in either_site.cli("top").stdout


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_the_screen_fits_follows_and_is_given_back(site):
    def tmux(*arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", site.root / "tmux", *arguments]
        return subprocess.check_output(command, env=site.env, text=True)

    def showing(text):
        return wait_for(lambda: text in (screen := tmux("capture-pane", "-p")) and screen)

    busy(site)
    script = f"{shlex.join(JOBCTL)} top; echo left with $?; stty -a; sleep 600"
    tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    screen = showing("exit code 3")
    assert "daemon healthy  1 running, 3 ready" in screen.splitlines()[0]
    assert "██████░░░░░░  50% half [/way]" in screen
    (site.out / "go").touch()
    showing("Running: none")
    tmux("send-keys", "q")
    assert "left with 0" in showing(" icanon ")
