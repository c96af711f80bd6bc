"""jobctl import, on crontabs of the tests' own."""

import os
import pwd
import time
import tomllib
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import cron_oracle
import pytest
from harness import wait_for
from receivers import Sendmail, install_program

from jobctl.api import importing

FIFTY = Path(__file__).parent.parent / "catalog" / "fifty.crontab"
ME = pwd.getpwuid(os.geteuid())


def keys_of(site, job_id):
    return tomllib.loads((site.jobs_dir / f"{job_id}.toml").read_text())


def test_fifty_lines_arrive_paused_with_the_oracle_s_times_and_only_once(site):
    began = time.time()
    report = site.json("import", FIFTY)
    ended = time.time()
    listed = site.listed()

    assert len(report["jobs"]) == len(listed) == 50
    assert all(row["paused"] and not row["error"] for row in listed.values())
    assert report["steps"][1] == "jobctl resume --tag imported"
    for job in report["jobs"]:
        words = job["line"].split()
        written = words[0] if words[0].startswith("@") else " ".join(words[:5])
        times = [datetime.fromisoformat(each).timestamp() for each in job["next_runs"]]
        if written != "@reboot":
            expected = [*cron_oracle.slots(written, ZoneInfo(job["timezone"]), began, times[-1])]
            assert times == expected[-3:], job
            assert all(slot <= ended for slot in expected[:-3]), job

    site.cli("resume", "--tag", "imported")
    again = site.cli("import", FIFTY).stdout
    assert "Imported 0 jobs" in again and "50 imported before" in again and "paused" not in again
    assert [row["paused"] for row in site.listed().values()] == [False] * 50


@pytest.mark.skipif(not os.path.isdir(ME.pw_dir), reason="this account has no home directory")
def test_an_imported_job_runs_as_under_cron(site):
    sendmail = Sendmail(site)
    table = "A = ' x '\n# Says hello\n0 3 * * * pwd; echo \"[$A] $PATH $OUT\" 5\\%; cat%one%two\n"
    (site.root / "table").write_text(table)
    install_program(site, "crontab", f'echo "$@" >> $OUT/calls; cat {site.root}/table')

    said = site.cli("import").stdout
    assert "1. crontab -e" in said and "2. jobctl resume pwd" in said
    assert site.lines("calls") == ["-l"]
    assert site.listed()["pwd"]["description"] == "Says hello"
    site.start()
    output = f"{ME.pw_dir}\n[ x ] /usr/bin:/bin  5%\none\ntwo\n"
    assert site.cli("run", "pwd").stdout == output
    [mail] = wait_for(lambda: sendmail.mails)
    assert mail["To"] == ME.pw_name and mail.get_content().endswith(output)


def test_a_dry_run_shows_each_line_and_its_warnings_once_and_writes_nothing(site):
    table = "MAILTO=''\r\n*/45 * * * * ls [/tmp]\r\n0 3 1-7 * 1 /nowhere/scrub\r\n"
    done = site.cli("import", "--dry-run", "-", input=table)

    assert "stdin:2  */45 * * * * ls [/tmp]" in done.stdout and done.stdout.count("next: ") == 2
    for warning in "lines 2, 3: the crontab has CR", "MON#1", "/nowhere/scrub does not exist":
        assert done.stderr.count(warning) == 1
    assert list(site.jobs_dir.iterdir()) == []
    assert site.space.db.rows("SELECT * FROM pauses") == []


def test_bad_lines_are_named_and_nothing_is_written(site):
    done = site.cli("import", "-", input="@daily ok\n61 * * * * x\n\nnonsense\n", status=2)
    assert "stdin, line 2: " in done.stderr and "stdin, line 4: " in done.stderr
    assert "cannot read missing" in site.cli("import", "missing", status=2).stderr
    install_program(site, "crontab", "echo no crontab for you >&2; exit 1")
    assert "no crontab for you" in site.cli("import", status=1).stderr
    assert list(site.jobs_dir.iterdir()) == []


def test_a_later_import_adds_only_new_lines_and_spares_other_jobs(site):
    site.job("backup", command="true", cron="@daily")
    site.cli("import", "-", input="0 1 * * * backup\n0 1 * * * backup\n")
    before = set(site.listed())
    site.job("backup-2", **keys_of(site, "backup-2"), timeout="1h")
    site.cli("resume", "--tag", "imported")

    table = "0 2 * * * backup\n0 1 * * * backup\n0 1 * * * backup\nDB=b\n0 1 * * * backup\n"
    report = site.json("import", "-", input=table)

    assert [job["new"] for job in report["jobs"]] == [True, False, False, True]
    assert {job_id for job_id, row in site.listed().items() if not row["paused"]} == before
    assert keys_of(site, "backup") == {"command": "true", "cron": "@daily"}


def test_system_crontabs_keep_their_users(site):
    (folder := site.root / "cron.d").mkdir()
    (folder / "shop").write_text(f"@daily {ME.pw_name} sync\n@daily no-such-user report\n")
    (folder / "shop.dpkg-old").write_text("not a crontab\n")

    done = site.cli("import", "--system", folder, "--state-dir", site.state_dir)

    assert "line 2: this host has no user 'no-such-user'" in done.stderr
    assert f"jobctl resume --tag imported --state-dir {site.state_dir}" in done.stdout
    assert [keys_of(site, "sync")[key] for key in ("user", "cwd")] == [ME.pw_name, ME.pw_dir]
    assert keys_of(site, "report")["mail_to"] == "no-such-user"


def test_the_pause_is_there_before_the_file(site, monkeypatch):
    def look(space, all_keys, replace):
        assert space.db.rows("SELECT name FROM pauses") == [("tick",)]
        raise InterruptedError

    monkeypatch.setattr(importing.saved, "save", look)
    lines = importing.plan(site.space, [importing.Crontab("t", "* * * * * tick\n")], False, None)
    with pytest.raises(InterruptedError):
        importing.save(site.space, lines)
