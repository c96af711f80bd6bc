"""Finds the places: an option beats a variable, then the config file, then what was served."""

import os
from pathlib import Path
from typing import Any

from jobctl.catalog import toml
from jobctl.errors import InvalidInput
from jobctl.store.places import SYSTEM_STATE, Places, served
from jobctl.system import host
from jobctl.system.environment import read_text

type Given = str | os.PathLike[str] | None


def _absolute(path: Given, base: str = "") -> str | None:
    return os.path.abspath(os.path.join(base, os.path.expanduser(path))) if path else None


def _defaults() -> tuple[str, str, str]:
    if os.geteuid() == 0:
        return "/etc/jobctl/jobs.d", SYSTEM_STATE, "/etc/jobctl/jobctl.toml"
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "jobctl")
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "jobctl")
    return str(config / "jobs.d"), str(state), str(config / "jobctl.toml")


def _from_config(path: str) -> dict[str, Any]:
    if not os.path.exists(path):
        return {}
    try:
        table = toml.parse(read_text(path))
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    places: dict[str, Any] = {key: text for key, text in table.items() if isinstance(text, str)}
    for key in "jobs_dir", "state_dir":
        places[key] = _absolute(places.get(key), os.path.dirname(path))
    return places


def locate(
    jobs_dir: Given = None,
    state_dir: Given = None,
    config: Given = None,
    database: str | None = None,
    *,
    for_daemon: bool = False,
) -> Places:
    variable = os.environ.get
    jobs = _absolute(jobs_dir or variable("JOBCTL_JOBS_DIR"))
    state = _absolute(state_dir or variable("JOBCTL_STATE_DIR"))
    chosen = _absolute(config or variable("JOBCTL_CONFIG"))
    if chosen and not os.path.exists(chosen):
        raise InvalidInput(f"the config file {chosen} does not exist")
    default_jobs, default_state, default_config = _defaults()
    last = served(state or default_state)
    path = chosen or (last.config if last and not for_daemon else default_config)
    try:
        settings = _from_config(path)
    except InvalidInput:
        if not (last and last.config == path):
            raise
        settings = {"jobs_dir": last.jobs_dir, "database": last.database}  # as when it was whole
    state = state or settings.get("state_dir") or default_state
    last = None if for_daemon else served(state)
    database = database or variable("JOBCTL_DATABASE") or settings.get("database")
    return Places(
        jobs_dir=jobs or settings.get("jobs_dir") or (last.jobs_dir if last else default_jobs),
        state_dir=os.path.realpath(state),
        config=path,
        database=database or (last.database if last else None),
        timezone=last.timezone if last else host.zone_name(),
        path=last.path if last else os.environ.get("PATH", os.defpath),
    )
