import stat
import tomllib

import pytest
from harness import wait_for


def saved(site, job_id):
    return tomllib.loads((site.jobs_dir / f"{job_id}.toml").read_text())


def test_add_writes_a_file_and_says_when_it_runs(site):
    done = site.cli("add", "backup", "--cron", "30 2 * * *", "--retries", 2, "--", "echo a | cat")
    assert done.stdout.count("02:30:00") == 3 and str(site.jobs_dir) in done.stdout
    assert "no daemon serves" in done.stderr
    expected = {"command": "echo a | cat", "cron": "30 2 * * *", "retries": 2}
    assert saved(site, "backup") == expected | {"cwd": str(site.root)}
    row = site.listed()["backup"]
    assert row.items() >= {"schedule": "30 2 * * *", "paused": False, "last_state": None}.items()

    assert "--replace" in site.cli("add", "backup", "--", "true", status=2).stderr
    site.cli("add", "backup", "--replace", "--env", "A=b=c", "--set", "nice=5", "--", "ls", "-l")
    assert saved(site, "backup").items() >= {"command": ["ls", "-l"], "env": {"A": "b=c"}}.items()
    assert stat.S_IMODE((site.jobs_dir / "backup.toml").stat().st_mode) == 0o600


def test_an_id_is_made_up_if_omitted(site):
    job_id = site.json("add", "--every", "5m", "--", "echo", "hi")["id"]
    assert job_id.startswith("echo-")
    assert site.listed()[job_id]["schedule"] == "5m"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "--cron", "61 * * * *", "--", "true"], "61"),
        (["a", "--cron", "@daily"], "give a command"),
        (["../a", "--", "true"], "has no '/'"),
        (["a", "--at", "2001-01-01", "--", "true"], "in the past"),
        (["a", "--script", "missing.py"], "does not exist"),
        (["備" * 100, "--", "true"], "too long"),
    ],
)
def test_a_bad_add_writes_nothing(site, arguments, message):
    assert message in site.cli("add", *arguments, status=2).stderr
    assert list(site.jobs_dir.iterdir()) == []


def test_remove_deletes_only_what_it_may(site):
    site.cli("add", "mine", "--", "true")
    theirs = site.job("theirs", command="true")
    site.write("both.toml", '[jobs.x]\ncommand = "true"\n[jobs.y]\ncommand = "true"')
    assert str(theirs) in site.cli("remove", "mine", "theirs", status=1).stderr
    assert "shares" in site.cli("remove", "x", "--force", status=1).stderr
    assert "did you mean 'mine'" in site.cli("remove", "mien", status=2).stderr
    assert len(site.listed()) == 4

    waiting = site.client().trigger("mine")
    site.cli("pause", "mine")
    site.cli("remove", "mine", "theirs", "--force")
    assert list(site.listed()) == ["x", "y"]
    assert [(r["id"], r["state"]) for r in site.json("history", "mine")] == [
        (waiting.id, "cancelled")
    ]
    site.cli("add", "mine", "--", "true")
    assert not site.listed()["mine"]["paused"]


def test_a_saved_job_whose_file_is_gone_is_named_and_comes_back(site):
    site.cli("add", "kept", "--every", "1h", "--", "true")
    path = site.jobs_dir / "kept.toml"
    hidden = path.rename(site.root / "kept.toml")
    site.start()
    assert f"saved job 'kept' is gone: restore {path}" in site.log
    assert "is gone" in site.listed()["kept"]["error"]
    hidden.rename(path)
    wait_for(lambda: "loaded kept.toml" in site.log)
    assert site.listed()["kept"]["error"] is None
    path.unlink()
    site.cli("remove", "kept")
    assert site.listed() == {}


def test_a_program_that_only_the_shell_finds(site):
    tool = site.root / "bin" / "only-here"
    tool.parent.mkdir()
    tool.write_text("#!/bin/sh\n")
    tool.chmod(0o755)
    site.start()
    shell = site.env | {"PATH": f"{tool.parent}:{site.env['PATH']}"}
    warning = "only-here is not on the job's PATH"
    assert warning in site.cli("add", "a", "--", "only-here", "x", env=shell).stderr
    assert warning in site.cli("check", env=shell).stderr
    assert "only-here: command not found" in site.cli("run", "a", env=shell, status=127).stderr
    assert site.json("history")[0]["exit_code"] == 127
