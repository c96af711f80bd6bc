"""Writes a systemd unit for this installation. It never runs systemctl."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import jobctl
from jobctl.errors import InvalidInput, JobctlError
from jobctl.store.places import Places
from jobctl.system.files import write_atomically

_PACKAGE = Path(jobctl.__file__).parent
_PATHS = ("jobs_dir", "state_dir", "config")


class Unit(NamedTuple):
    path: Path
    text: str
    secrets: str | None  # for the EnvironmentFile: every account can read a unit
    for_user: bool


def _template(for_user: bool) -> str:
    """A wheel has the units inside the package, and a checkout beside it."""
    home = _PACKAGE / "systemd" if (_PACKAGE / "systemd").is_dir() else _PACKAGE.parent / "systemd"
    text = (home / ("user" if for_user else "") / "jobctl.service").read_text()
    return text[text.index("[Unit]") :]


def _program() -> list[str]:
    """Links stay unresolved: they are what survives an upgrade."""
    if os.path.basename(sys.argv[0]) == "jobctl" and os.access(sys.argv[0], os.X_OK):
        return [os.path.abspath(sys.argv[0])]
    return [sys.executable, "-P", "-m", "jobctl"]


def _quoted(word: str) -> str:
    if not word.isprintable():
        raise InvalidInput("a unit cannot hold a path or a URL with a control character")
    escaped = word.replace("\\", "\\\\").replace('"', '\\"')
    return word if re.fullmatch(r"[\w/.=:@+-]+", word) else f'"{escaped}"'


def _setting(word: str) -> str:
    return _quoted(word).replace("%", "%%")


def _default_directory(for_user: bool) -> Path:
    if not for_user:
        return Path("/etc/systemd/system")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")


def prepare(
    places: Places, typed: Mapping[str, str | None], for_user: bool, directory: str | None
) -> Unit:
    """Only the places that an option or a variable chose are pinned. The config keeps the rest."""
    path = Path(os.path.abspath(directory or _default_directory(for_user)), "jobctl.service")
    chosen = {key for key, given in typed.items() if given or os.getenv(f"JOBCTL_{key.upper()}")}
    variables = {f"JOBCTL_{key.upper()}": getattr(places, key) for key in _PATHS if key in chosen}
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME") if for_user else ():
        if value := os.environ.get(name):  # systemd does not read the shell's profile
            variables[name] = value
    lines = [f"Environment={_setting(f'{name}={value}')}\n" for name, value in variables.items()]
    secrets = None
    if "database" in chosen and places.database:
        secrets = f"JOBCTL_DATABASE={_quoted(places.database)}\n"
        lines.append(f"EnvironmentFile={str(path.with_suffix('.env')).replace('%', '%%')}\n")
    program = " ".join(map(_setting, _program()))
    text = re.sub(r"(?m)^(Exec\w+=)\S+", lambda match: match[1] + program, _template(for_user))
    text = text.replace("ExecStart=", "".join(lines) + "ExecStart=", 1)
    return Unit(path, f"# Written by `jobctl service install`.\n\n{text}", secrets, for_user)


def install(unit: Unit, replace: bool) -> list[str]:
    """Returns the commands that put it to work."""
    files = {unit.path.with_suffix(".env"): (unit.secrets, 0o600)} if unit.secrets else {}
    files[unit.path] = unit.text, 0o644
    try:
        old = [
            p for p, (text, _) in files.items() if p.exists() and p.read_bytes() != text.encode()
        ]
        if old and not replace:
            raise InvalidInput(f"{old[0]} exists and differs; use --replace to overwrite it")
        unit.path.parent.mkdir(0o755, parents=True, exist_ok=True)
        for path, (text, mode) in files.items():
            write_atomically(path, text.encode(), mode)
    except OSError as error:
        needs_root = isinstance(error, PermissionError) and not unit.for_user
        advice = "; use sudo, or --user for a service of your own" * needs_root
        raise JobctlError(f"cannot write {unit.path}: {error.strerror}{advice}") from None
    systemctl = "systemctl --user" if unit.for_user else "systemctl"
    steps = [f"{systemctl} daemon-reload", f"{systemctl} enable --now jobctl"]
    steps += [f"{systemctl} restart jobctl"] if old else []
    return steps + (["loginctl enable-linger"] if unit.for_user else [])
