"""The systemd units are valid, keep jobs across a restart, and impose nothing on jobs."""

import configparser
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

SYSTEMD_DIR = Path(__file__).resolve().parent.parent / "systemd"

# Prefixes, so that whole families such as Protect* and Private* are covered.
HARDENING = (
    "CapabilityBoundingSet",
    "DynamicUser",
    "InaccessiblePaths",
    "IPAddressDeny",
    "LockPersonality",
    "MemoryDenyWriteExecute",
    "NoExecPaths",
    "NoNewPrivileges",
    "Private",
    "Protect",
    "ReadOnlyPaths",
    "RemoveIPC",
    "Restrict",
    "SystemCall",
)


class Unit(NamedTuple):
    scope: str
    path: Path
    program: str

    def service_section(self) -> dict[str, str]:
        parser = configparser.ConfigParser(interpolation=None)
        parser.optionxform = str  # systemd's keys are case-sensitive
        parser.read_string(self.path.read_text())
        return dict(parser["Service"])


UNITS = [
    Unit("system", SYSTEMD_DIR / "jobctl.service", "/usr/local/bin/jobctl"),
    Unit("user", SYSTEMD_DIR / "user" / "jobctl.service", "%h/.local/bin/jobctl"),
]
WEB_UNITS = [unit._replace(path=unit.path.with_name("jobctl-web.service")) for unit in UNITS]


def for_each(units: list[Unit]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("unit", units, ids=lambda unit: f"{unit.scope}-{unit.path.stem}")


@for_each(UNITS + WEB_UNITS)
def test_systemd_accepts_the_unit(unit: Unit, tmp_path: Path) -> None:
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    copy = tmp_path / unit.path.name
    copy.write_text(unit.path.read_text().replace(unit.program, f'"{sys.executable}"'))

    verified = subprocess.run(
        ["systemd-analyze", "verify", f"--{unit.scope}", "--man=no", copy],
        env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=60,
    )

    assert verified.returncode == 0, verified.stderr
    # A misspelt key or value is only a warning, which names the unit.
    assert copy.name not in verified.stderr


@for_each(UNITS)
def test_jobs_inherit_no_hardening(unit: Unit) -> None:
    service = unit.service_section()
    assert [key for key in service if key.startswith(HARDENING)] == []
    assert service["IgnoreSIGPIPE"] == "false"


@for_each(UNITS)
def test_jobs_outlive_a_restart_and_each_other(unit: Unit) -> None:
    service = unit.service_section()
    assert service["KillMode"] == "process"
    assert service["RestartKillSignal"] == "SIGUSR2"
    assert service["OOMPolicy"] == "continue"


@for_each(UNITS)
def test_systemd_waits_for_start_and_reload_and_watches_for_hangs(unit: Unit) -> None:
    service = unit.service_section()
    assert service["Type"] == "notify"
    assert service["ExecStart"] == f"{unit.program} daemon"
    assert service["ExecReload"] == f"{unit.program} reload"
    assert "WatchdogSec" in service


@for_each(WEB_UNITS)
def test_the_dashboard_neither_needs_nor_starts_the_daemon(unit: Unit) -> None:
    assert unit.service_section()["ExecStart"] == f"{unit.program} web"
    assert not any(key in unit.path.read_text() for key in ("Requires=", "Wants=", "BindsTo="))
