"""jobctl edit, with scripts for editors."""

import os
import pty
import re
import subprocess
from pathlib import Path

from receivers import install_program

GOOD = '# mine\ncommand = "true"\n'


def edit(site, job_id, script, **options):
    site.env["VISUAL"] = str(install_program(site, "visual", script))
    return site.cli("edit", job_id, **options)


def kept(done):
    return Path(re.search(r"Your version is in (.*)", done.stderr)[1]).read_text()


def test_a_valid_edit_is_saved_through_a_link_and_a_secret_is_hidden(site):
    (real := site.root / "real.toml").write_text(GOOD)
    real.chmod(0o644)
    (site.jobs_dir / "my job.toml").symlink_to(real)

    assert "No changes" in edit(site, "my job", "true").stdout
    assert "my job runs every 5m" in edit(site, "my job", 'echo \'every = "5m"\' >> "$1"').stdout
    assert (real.read_text(), real.stat().st_mode & 0o777) == (GOOD + 'every = "5m"\n', 0o644)
    edit(site, "my job", 'echo env.TOKEN = 1 >> "$1"')
    assert real.stat().st_mode & 0o777 == 0o600
    assert [path.name for path in site.jobs_dir.iterdir()] == ["my job.toml"]


def test_what_cannot_be_saved_is_kept_and_changes_nothing(site):
    path = site.write("dump.toml", GOOD)
    site.job("other", command="true")

    typo = edit(site, "dump", 'echo retrys = 1 >> "$1"', status=2)
    assert "did you mean 'retries'" in typo.stderr and kept(typo).endswith("retrys = 1\n")
    clash = edit(site, "dump", 'echo \'jobs.other.command = "x"\' > "$1"', status=2)
    assert "already defined" in clash.stderr
    aborted = edit(site, "dump", 'echo retries = 1 >> "$1"; exit 1', status=1)
    assert kept(aborted).endswith("retries = 1\n") and path.read_text() == GOOD
    raced = edit(site, "dump", f'echo retries = 1 >> "$1"; echo nice = 1 >> {path}', status=1)
    assert "someone else" in raced.stderr and path.read_text() == GOOD + "nice = 1\n"
    assert [row["error"] for row in site.listed().values()] == [None, None]


def test_on_a_terminal_a_broken_file_is_edited_until_it_loads(site):
    path = site.write("dump.toml", "command = \n")
    script = 'if grep -q comand "$1"; then sed -i s/comand/command/ "$1";'
    script += ' else echo \'comand = "true"\' > "$1"; fi'
    site.env["VISUAL"] = str(install_program(site, "visual", script))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")

    process = site.popen("edit", "dump", stdin=terminal, stderr=subprocess.PIPE, text=True)

    assert "Edit it again?" in process.communicate(timeout=60)[1]
    assert (process.returncode, path.read_text()) == (0, 'command = "true"\n')
    os.close(keyboard)
    os.close(terminal)


def test_a_module_is_imported_with_its_helpers_before_it_is_saved(site):
    site.write("helper.py", "WHEN = '@daily'\n")
    text = "import helper\nfrom jobctl import job\n@job(cron=helper.WHEN)\ndef tidy(): ...\n"
    site.write("chores.py", text)

    assert "AttributeError" in edit(site, "tidy", 'sed -i s/WHEN/THEN/ "$1"', status=2).stderr
    edit(site, "tidy", 'sed -i s/tidy/sweep/ "$1"')
    assert [(row["id"], row["schedule"]) for row in site.json("list")] == [("sweep", "@daily")]
