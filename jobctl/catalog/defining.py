"""Makes a definition from a job's keys: defaults, paths, and the rules that span several keys."""

import json
import os
from collections.abc import Mapping
from datetime import date, time
from typing import Any, NamedTuple

from jobctl.calls import payload
from jobctl.catalog.config_file import check_rate_limit
from jobctl.catalog.schema import validate
from jobctl.errors import InvalidInput
from jobctl.model import values
from jobctl.model.arguments import check_fields
from jobctl.model.config import Config
from jobctl.model.cron import CronExpression
from jobctl.model.job import HOOKS, INSTANTS, SCHEDULES, TARGETS, Definition, Keys
from jobctl.model.schedule import REBOOT


class Surroundings(NamedTuple):
    """What a file's meaning depends on, apart from its text."""

    jobs_dir: str
    timezone: str
    config: Config


def parse_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Each key by itself, as JSON data. Instants stay text until the job's zone is known."""
    parsed = validate(Keys, {key: value for key, value in keys.items() if value is not None})
    for key in parsed.keys() & INSTANTS:
        if isinstance(parsed[key], date | time):
            parsed[key] = parsed[key].isoformat()
        with values.naming(key, parsed[key]):
            values.parse_instant(parsed[key], "UTC")
    if "args" in parsed:
        parsed["args"] = json.loads(payload.encode(parsed["args"], "args"))
    return parsed


def with_defaults(job_id: str, own: dict[str, Any], around: Surroundings) -> Definition:
    defaults = around.config.defaults
    keys = {"timezone": around.timezone} | defaults | own
    if "env" in defaults:
        keys["env"] = defaults["env"] | own.get("env", {})
    for hook in defaults.keys() & HOOKS - own.keys():  # the handler of all jobs is not its own
        is_handler = any(job_id in defaults.get(each, ()) for each in HOOKS)
        keys[hook] = [] if is_handler else defaults[hook]
    for key in keys.keys() & ("cwd", "env_file", "script", "python"):
        path = os.path.join(around.jobs_dir, os.path.expanduser(keys[key]))
        if key != "python" or "/" in keys[key] or os.path.isdir(path):
            keys[key] = os.path.normpath(path)
    return keys


def define(
    job_id: str, keys: Mapping[str, Any], source: str, around: Surroundings, **found: Any
) -> Definition:
    """`found` is what discovery knows about a function: its module and its parameters."""
    with values.naming("id", job_id):
        values.parse_name(job_id)
    own = parse_keys(keys)
    _check_target(own, "module" in found)
    definition = with_defaults(job_id, own, around) | found | {"id": job_id, "source": source}
    if not ("module" in found or "call" in own):
        definition.pop("isolation", None)
    _parse_schedule(definition, keys)
    with values.naming("rate_limit", definition.get("rate_limit")):
        check_rate_limit(definition.get("rate_limit"), around.config.rate_limits)
    return definition


def check_default_arguments(definition: Definition) -> None:
    """A slot passes only `args`, so for a scheduled function they must be complete."""
    if signature := definition.get("parameters"):
        required = signature["required"] if "written" in definition else []
        try:
            check_fields(signature | {"required": required}, definition.get("args", {}))
        except InvalidInput as error:
            raise InvalidInput(f"args: {error}") from None


def _check_target(own: dict[str, Any], is_decorated: bool) -> None:
    targets = [key for key in TARGETS if key in own]
    if is_decorated and targets:
        raise InvalidInput(f"@job runs its own function, and takes no {targets[0]}")
    if not is_decorated and len(targets) != 1:
        has = " and ".join(targets) or "none"
        raise InvalidInput(f"a job needs exactly one of command, script and call; it has {has}")
    if own.get("isolation") == "reuse" and targets not in ([], ["call"]):
        raise InvalidInput(f"isolation = 'reuse' is for Python functions, not for a {targets[0]}")


def _parse_schedule(definition: Definition, written: Mapping[str, Any]) -> None:
    kinds = [key for key in SCHEDULES if key in definition]
    if len(kinds) > 1:
        raise InvalidInput(f"a job takes one of cron, every and at; it has {' and '.join(kinds)}")
    for kind in kinds:
        definition["written"] = definition["at"] if kind == "at" else str(written[kind])
    zone = definition["timezone"]
    for key in definition.keys() & INSTANTS:
        definition[key] = values.parse_instant(definition[key], zone)
    if definition.get("start", 0) > definition.get("end", float("inf")):
        raise InvalidInput("end lies before start")
    if "cron" in definition and definition["cron"].strip().lower() != REBOOT:
        with values.naming("cron", definition["cron"]):
            CronExpression(definition["cron"], values.zone(zone))
