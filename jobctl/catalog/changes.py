"""Finds out, from stamps alone, what must be loaded again."""

import json
import os
import zlib
from typing import Any, NamedTuple, TypedDict

from jobctl.catalog import directory
from jobctl.store.local import LocalState
from jobctl.store.places import Places
from jobctl.system.files import stamp


class Record(TypedDict, total=False):
    """What is remembered of a file, under its name."""

    stamp: int | None  # None: a saved job's file is gone
    basis: int
    ids: list[str]
    error: str
    depends: dict[str, int]
    blocked: int  # the generation at which it clashed with another file
    epoch: str  # for a module: which daemon imported it, and after which reload


class Changes(NamedTuple):
    files: dict[str, int | None]  # the present stamp by name, or None for a file that is gone
    basis: int
    elsewhere: dict[str, int]  # paths whose change the directory's watcher would not see


def settings_stamp(places: Places) -> list[Any]:
    return [places.config, stamp(places.config)]


def settings_changed(places: Places, local: LocalState) -> bool:
    return bool(local.get("settings", {}).get("stamp") != settings_stamp(places))


def _basis(places: Places, local: LocalState) -> int:
    """Differs when the same file could mean something else."""
    config, jobs_dir = local.config, places.jobs_dir
    facts = jobs_dir, directory.access(jobs_dir), places.timezone, config.defaults
    return zlib.crc32(json.dumps([*facts, *config.rate_limits]).encode())


def find(places: Places, local: LocalState, epoch: str | None = None) -> Changes:
    """A daemon gives its epoch: it trusts no import that was done in another's environment."""
    jobs_dir, basis, generation = places.jobs_dir, _basis(places, local), local.generation
    elsewhere = {jobs_dir: stamp(jobs_dir), places.config: stamp(places.config)}
    found, links = directory.scan(jobs_dir)
    elsewhere |= {os.path.join(jobs_dir, name): found.get(name, 0) for name in links}
    saved = (os.path.split(path) for path, _ in local.saved.items())
    stale: dict[str, int | None] = {name: None for folder, name in saved if folder == jobs_dir}
    stale |= found
    for name, record in local.files.items():
        if name not in stale:
            stale[name] = None
            continue
        is_current = stale[name] == record["stamp"] and record["basis"] == basis
        if len(record) > 3:
            now = {path: stamp(path) for path in record.get("depends", ())}
            elsewhere |= now
            is_current &= now == record.get("depends", {})
            is_current &= record.get("blocked", generation) == generation
            is_current &= epoch is None or record.get("epoch", epoch) == epoch
        if is_current:
            del stale[name]
    return Changes(stale, basis, elsewhere)
