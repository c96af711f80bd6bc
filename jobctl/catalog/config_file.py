"""Reads the config file."""

import os
from collections.abc import Callable
from typing import Any

from jobctl.catalog import directory, toml
from jobctl.errors import InvalidInput, suggest
from jobctl.model import values
from jobctl.model.config import QueueSettings, Settings
from jobctl.model.job import SCHEDULES, TARGETS, Keys
from jobctl.system.environment import read_text

type Table = dict[str, Any]


def load(path: str) -> Table:
    """The fields of `Config` that the file sets. It need not exist."""
    if not os.path.exists(path):
        return {}
    from jobctl.catalog.schema import validate

    try:
        directory.refuse_if_unsafe(path)
        table = toml.parse(read_text(path))
        config = {
            "defaults": _within("defaults", table.pop("defaults", {}), _defaults),
            "queues": _named(table, "queues", lambda keys: validate(QueueSettings, keys)),
            "rate_limits": _named(table, "rate_limits", _rate),
        }
        for queue, settings in config["queues"].items():
            with values.naming(f"[queues.{queue}] rate_limit", settings.get("rate_limit")):
                check_rate_limit(settings.get("rate_limit"), config["rate_limits"])
        for key in sorted(table.keys() - Settings.__dataclass_fields__.keys()):
            if isinstance(table[key], dict) and (hint := suggest(key, list(config))):
                raise InvalidInput(f"unknown table {key!r}{hint}")
            if key in Keys.__dataclass_fields__:
                raise InvalidInput(f"{key!r} is a job's key, and belongs under [defaults]")
        return config | validate(Settings, table)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def check_rate_limit(limit: str | None, named: dict[str, str]) -> None:
    if limit and "/" not in limit and limit not in named:
        raise InvalidInput(
            f"expected a rate such as 100/1m, or [rate_limits.{limit}] in the config"
        )


def _within(heading: str, table: object, parse: Callable[[Table], Any]) -> Any:
    try:
        if not isinstance(table, dict):
            raise InvalidInput("expected a table")
        return parse(table)
    except InvalidInput as error:
        raise InvalidInput(f"[{heading}] {error}") from None


def _named(config: Table, heading: str, parse: Callable[[Table], Any]) -> Table:
    tables = _within(heading, config.pop(heading, {}), dict)
    _within(heading, tables, lambda names: [*map(values.parse_name, names)])
    return {name: _within(f"{heading}.{name}", table, parse) for name, table in tables.items()}


def _defaults(keys: Table) -> Table:
    from jobctl.catalog.defining import parse_keys

    for key in keys.keys() & {*TARGETS, *SCHEDULES}:
        raise InvalidInput(f"{key} belongs in a job's own file")
    return parse_keys(keys)


def _rate(keys: Table) -> str:
    if list(keys) != ["rate"] or not isinstance(rate := keys["rate"], str):
        raise InvalidInput('expected one key, such as rate = "100/1m"')
    with values.naming("rate", rate):
        values.parse_rate(rate)
    return rate
