"""Loads job files of every kind. It reads no state and changes none."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from jobctl.catalog import directory, syntax, toml
from jobctl.catalog.defining import (
    Surroundings,
    check_default_arguments,
    define,
    parse_keys,
    with_defaults,
)
from jobctl.errors import InvalidInput
from jobctl.jobside.decorator import MODULE_WIDE
from jobctl.model.job import Definition, Job
from jobctl.system.environment import read_text
from jobctl.system.files import stamp


@dataclass(slots=True)
class Loaded:
    path: str
    jobs: dict[str, Definition] | None = None  # None: what it defined before still stands
    error: str | None = None
    depends: dict[str, int] = field(default_factory=dict)  # other files that it uses, by stamp
    imported: bool = False
    too_slow: bool = False


def load(paths: list[str], around: Surroundings, timeout: float) -> Iterator[list[Loaded]]:
    """First all that needs no import, then the modules as their imports end."""
    done: list[Loaded] = []
    modules: dict[str, dict[str, dict[str, Any]]] = {}
    for path in paths:
        loaded = Loaded(path)
        try:
            if (wide := _read(loaded, around)) is not None:
                how = with_defaults("", wide, around)
                group = json.dumps({key: how[key] for key in MODULE_WIDE if key in how})
                modules.setdefault(group, {})[path] = wide
                continue
        except InvalidInput as error:
            # A module is executed anew for each run, so one that is unsafe must not run at all.
            is_barred = isinstance(error, directory.Unsafe) and path.endswith(".py")
            loaded.jobs, loaded.error = {} if is_barred else None, str(error)
        done.append(loaded)
    yield done
    for group, members in modules.items() if timeout else ():
        from jobctl.catalog.discovery import probe

        job = Job(id="", source=next(iter(members)), **json.loads(group))
        for findings in probe(list(members), job, timeout):
            yield [_from_finding(each, members[each["path"]], job, around) for each in findings]


def _read(loaded: Loaded, around: Surroundings) -> dict[str, Any] | None:
    """Fills in the jobs or, for a module, returns the keys under which it must be imported."""
    path = loaded.path
    folder, name = os.path.split(path)
    stem, ending = os.path.splitext(name)
    if ending == ".toml":
        directory.refuse_if_unsafe(path, folder if folder == around.jobs_dir else None)
        _define_all(loaded, toml.jobs_in(read_text(path), stem), around)
        return None
    source = syntax.read_source(path) if os.path.isfile(path) else b"jobctl"
    loaded.jobs = {}
    if b"jobctl" not in source:
        return None
    directory.refuse_if_unsafe(path, folder if folder == around.jobs_dir else None)
    if metadata := syntax.inline_metadata(source):
        target: dict[str, Any] = {"script": path}
        if metadata.get("dependencies"):
            target = {"command": ["uv", "run", "--quiet", "--script", path]}
        _define_all(loaded, {stem: metadata["tool"]["jobctl"] | target}, around)
    elif names := syntax.decorator_names(tree := syntax.parse(source)):
        return parse_keys(syntax.module_wide_keys(tree, names))
    return None


@contextlib.contextmanager
def _about(job_id: object, is_obvious: bool) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise error if is_obvious else InvalidInput(f"job {job_id!r:.140}: {error}") from None


def _define_all(loaded: Loaded, jobs: dict[str, Any], around: Surroundings) -> None:
    loaded.jobs = {}
    for job_id, keys in jobs.items():
        with _about(job_id, f"/{job_id}." in loaded.path):
            definition = loaded.jobs[job_id] = define(job_id, keys, loaded.path, around)
            if script := definition.get("script"):
                loaded.depends[script] = stamp(script)
                if not os.path.exists(script):
                    loaded.error = f"the script {script} of job {job_id!r} is missing"
            elif "call" in definition:
                _examine_call(definition, loaded, around.jobs_dir)
                check_default_arguments(definition)


def _examine_call(definition: Definition, loaded: Loaded, jobs_dir: str) -> None:
    """Read the function's signature, if its module lies where jobctl can tell without Python."""
    module, _, function = definition["call"].partition(":")
    for folder in definition.get("cwd", jobs_dir), jobs_dir:
        base = os.path.join(folder, *module.split("."))
        for path in f"{base}/__init__.py", f"{base}.py":
            if os.path.isfile(path):
                loaded.depends[path] = stamp(path)
                definition["code"] = str(loaded.depends[path])
                with contextlib.suppress(InvalidInput):  # the run will show the error
                    tree = syntax.parse(syntax.read_source(path))
                    definition["parameters"] = syntax.signature(tree, function)
                return


def _from_finding(
    finding: dict[str, Any], wide: dict[str, Any], how: Job, around: Surroundings
) -> Loaded:
    path = finding["path"]
    loaded = Loaded(path, error=finding.get("error"), imported=True, too_slow="slow" in finding)
    loaded.depends = {helper: stamp(helper) for helper in finding.get("helpers", ())}
    code = str(hash((stamp(path), *loaded.depends.values())))
    if loaded.error:
        # What it lacks may be about to arrive beside it.
        folder = None if loaded.too_slow else os.path.dirname(path)
        for other in filter(None, (folder, how.env_file)):
            loaded.depends[other] = stamp(other)
        return loaded
    jobs: dict[str, Definition] = {}
    try:
        for job_id, keys, signature in finding["jobs"]:
            with _about(job_id, False):
                keys = {"description": signature.pop("summary") or None} | keys
                found = {"module": finding["module"], "parameters": signature, "code": code}
                definition = define(job_id, keys, path, around, **found)
                own = parse_keys({key: keys[key] for key in MODULE_WIDE if key in keys})
                for key in MODULE_WIDE:
                    if own.get(key) != wide.get(key):
                        raise InvalidInput(syntax.same_everywhere(key))
                if job_id in jobs:
                    raise InvalidInput("the module defines it twice")
                check_default_arguments(definition)
                jobs[job_id] = definition
        loaded.jobs = jobs
    except InvalidInput as error:
        loaded.error = str(error)
    return loaded
