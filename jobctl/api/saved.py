"""Adding and removing jobs, which means writing and deleting their files."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from jobctl.api import jobs, times
from jobctl.api.workspace import Workspace
from jobctl.catalog import clashes, directory, saving, toml
from jobctl.catalog.defining import Surroundings, define
from jobctl.errors import InvalidInput, JobctlError
from jobctl.model import values
from jobctl.model.job import SCHEDULES, Job
from jobctl.model.planning import CLAIM_AHEAD
from jobctl.store import endings, listings
from jobctl.system.environment import read_text


def _invented_id(keys: Mapping[str, Any]) -> str:
    target = keys.get("command") or keys.get("script") or str(keys.get("call")).partition(":")[2]
    first = target.split()[:1] if isinstance(target, str) else target[:1]
    word = re.search(r"[^\W_][\w-]*", os.path.basename("".join(first)))
    return f"{word[0][:24] if word else 'job'}-{os.urandom(3).hex()}"


def vet(files: Workspace, job_id: str, keys: Mapping[str, Any], replace: bool) -> Job:
    """The job that these keys would give, with its secrets. Raises if it cannot be saved."""
    places, local = files.places, files.local
    with values.naming("id", job_id):
        path = saving.path_of(places.jobs_dir, values.parse_name(job_id))
    directory.refuse_open_directory(places.jobs_dir)
    around = Surroundings(places.jobs_dir, places.timezone, local.config)
    definition = define(job_id, toml.parse(saving.render(keys)), path, around)
    existing = local.jobs.get(job_id)
    if existing and existing["source"] != path:
        raise InvalidInput(f"the job {job_id!r} is already defined in {existing['source']}")
    if not replace and os.path.lexists(path):
        raise InvalidInput(f"{path} exists already; use --replace to overwrite it")
    if others := set((local.files.get(os.path.basename(path)) or {"ids": ()})["ids"]) - {job_id}:
        raise InvalidInput(f"{path} holds other jobs, such as {min(others)!r}")
    if cycle := clashes.hook_cycle({job_id: definition}, local.jobs.get):
        raise InvalidInput(cycle)
    job = Job(**definition)
    if job.at is not None and job.at <= time.time():
        raise InvalidInput(f"at = {job.written!r}: that is in the past, in {job.timezone}")
    if job.script and not os.path.isfile(job.script):
        raise InvalidInput(f"the script {job.script} does not exist")
    return job


def save(space: Workspace, all_keys: Mapping[str, Mapping[str, Any]], replace: bool) -> None:
    """Write jobs that `vet` has passed, and remember their ids."""
    paths = {saving.path_of(space.places.jobs_dir, job_id): job_id for job_id in all_keys}
    written = {}
    try:
        for path, job_id in paths.items():
            saving.write(path, all_keys[job_id], replace=replace)
            written[path] = job_id
    finally:
        space.local.saved.update(written)
    if not space.serves_instead:
        space.sync(whole={*map(os.path.basename, paths)})


def add(space: Workspace, job_id: str | None, keys: Mapping[str, Any], replace: bool) -> Job:
    (files := space.for_files()).sync()
    if isinstance(at := keys.get("at"), str):
        zone = keys.get("timezone") or files.config.defaults.get("timezone", files.places.timezone)
        with values.naming("timezone", zone):
            zone = values.parse_zone(zone)
        with values.naming("at", at):
            keys = {**keys, "at": times.spelled_out(at, zone, time.time())}
    job = vet(files, _invented_id(keys) if job_id is None else job_id, keys, replace)
    save(space, {job.id: keys}, replace)
    return job


def is_saved(space: Workspace, job_id: object) -> bool:
    """Whether jobctl wrote the job's file."""
    path = os.path.join(space.places.jobs_dir, f"{job_id}.toml")
    return space.is_owner and space.local.saved.get(path) is not None


def reschedule(space: Workspace, job_id: str, schedule: Mapping[str, Any]) -> Job:
    """Give a saved job another `cron`, `every` or `at`, and perhaps `timezone`."""
    space.sync()
    job = space.job(job_id)
    if not is_saved(space, job_id):
        raise InvalidInput(f"jobctl did not write {job.source}, so change the schedule there")
    if unknown := schedule.keys() - {*SCHEDULES, "timezone"}:
        raise InvalidInput(f"{min(unknown)!r} is no part of a schedule")
    keys = toml.jobs_in(read_text(job.source), job_id).get(job_id, {})
    keys = {key: value for key, value in keys.items() if key not in SCHEDULES}
    return add(space, job_id, keys | dict(schedule), replace=True)


def _file_to_delete(space: Workspace, files: Workspace, job_id: str, force: bool) -> str:
    own = os.path.join(space.places.jobs_dir, f"{job_id}.toml")
    jobs.select(files, [] if is_saved(space, job_id) else [job_id])
    listed = listings.of_job(files.db, job_id)
    here = [each.source for each in listed if each.node == files.local.node_name]
    if listed and not here:
        raise JobctlError(f"{job_id!r} is defined on the node {listed[0].node}; remove it there")
    path = here[0] if here else own
    record = files.local.files.get(os.path.basename(path)) or {"ids": ()}
    if others := set(record["ids"]) - {job_id}:
        raise JobctlError(f"{job_id!r} shares {path} with {min(others)!r}; edit that file instead")
    if not force and space.local.saved.get(path) != job_id:
        raise JobctlError(f"{job_id!r} comes from {path}, which jobctl did not write; use --force")
    return path


def remove(space: Workspace, ids: Sequence[str], force: bool) -> dict[str, str]:
    """Returns the deleted file of each job. If one cannot be removed, none is."""
    (files := space.for_files()).sync()
    paths = {job_id: _file_to_delete(space, files, job_id, force) for job_id in ids}
    for path in paths.values():
        saving.delete(path)
    space.local.saved.update(dict.fromkeys(paths.values()))
    if files is space:
        space.sync()
        gone = [job_id for job_id in paths if not listings.find(space.db, job_id)]
        for job_id in gone:
            endings.cancel_waiting(space.db, "job", job_id, "removed")
        jobs.resume(space, gone)
        time.sleep(CLAIM_AHEAD)  # a slot that was claimed early is in the past after this
    return paths
