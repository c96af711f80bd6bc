"""jobctl service install, into directories of the tests' own."""

import re
import shlex
import shutil
import subprocess

import pytest
from receivers import install_program


def test_the_unit_starts_this_installation_on_these_places(site):
    install_program(site, "systemctl", "echo called > $OUT/systemctl")
    site.env["XDG_CONFIG_HOME"] = str(site.root / "xdg")
    site.job("mine", command="true")

    said = site.cli("service", "install", "--user").stdout

    unit = (site.root / "xdg/systemd/user/jobctl.service").read_text()
    assert "systemctl --user enable --now jobctl" in said and not site.lines("systemctl")
    *program, command = shlex.split(re.search("(?m)^ExecStart=(.*)", unit)[1])
    variables = dict(re.findall("(?m)^Environment=(.*?)=(.*)", unit))
    listed = subprocess.check_output([*program, "list"], env=variables, cwd="/", text=True)
    assert command == "daemon" and "mine" in listed


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_odd_paths_are_quoted_and_a_password_stays_out_of_the_unit(site):
    units = site.root / "my units"
    places = "--jobs-dir", '/srv/50% "of" jobs', "--database", "postgresql://me:hunter2@db/jobs"
    site.cli("service", "install", "--unit-dir", units, *places)

    unit, secrets = units / "jobctl.service", units / "jobctl.env"
    assert r'Environment="JOBCTL_JOBS_DIR=/srv/50%% \"of\" jobs"' in unit.read_text()
    assert "hunter2" not in unit.read_text() and "hunter2" in secrets.read_text()
    assert secrets.stat().st_mode & 0o777 == 0o600
    command = ["systemd-analyze", "verify", "--man=no", unit]
    verified = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr


def test_a_unit_that_differs_is_overwritten_only_on_request(site):
    install, unit = ("service", "install", "--unit-dir", site.out), site.out / "jobctl.service"
    printed = site.cli(*install, "--dry-run").stdout
    unit.write_text("mine")

    assert "--replace" in site.cli(*install, status=2).stderr and unit.read_text() == "mine"
    assert "systemctl restart jobctl" in site.cli(*install, "--replace").stdout
    assert unit.read_text() == printed
    assert "restart" not in site.cli(*install).stdout
