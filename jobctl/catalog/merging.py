"""Puts loaded files into the schedule state."""

import os
from typing import TYPE_CHECKING

from jobctl.catalog import clashes
from jobctl.catalog.changes import Changes, Record
from jobctl.model.job import Definition, timing_of
from jobctl.store.local import LocalState
from jobctl.system.host import boot_id

if TYPE_CHECKING:
    from jobctl.catalog.loading import Loaded


class Merge:
    """One set of files going in together. Use it inside a transaction."""

    def __init__(self, local: LocalState, files: list[Loaded], changes: Changes, epoch: str):
        self._local, self._changes, self._epoch = local, changes, epoch
        self._files = {os.path.basename(loaded.path): loaded for loaded in files}
        self._old_records: dict[str, Record] = local.files.select(self._files)
        ids = [job_id for loaded in files for job_id in loaded.jobs or ()]
        ids += [job_id for record in self._old_records.values() for job_id in record["ids"]]
        self._before: dict[str, Definition | None] = dict.fromkeys(ids) | local.jobs.select(ids)
        self._after = dict(self._before)

    def write(self, now: float) -> None:
        # Every file lets go first, so that a job can move from one to another.
        for name, loaded in self._files.items():
            if loaded.jobs is not None:
                self._after |= {id: None for id in self._old_ids(name) if id not in loaded.jobs}
        blocked = {name for name in self._files if not self._admit(name, now)}
        changed = {id: new for id, new in self._after.items() if new != self._before[id]}
        generation = self._local.generation + bool(changed)
        self._local.jobs.update(changed)
        self._local.set("generation", generation)
        if blocked:
            self._local.set("has_blocked", True)  # saves the others a second look
        self._local.files.update(
            {
                name: self._record(name, generation if name in blocked else None)
                for name in self._files
            }
        )

    def _old_ids(self, name: str) -> list[str]:
        return self._old_records[name]["ids"] if name in self._old_records else []

    def _find(self, job_id: str) -> Definition | None:
        if job_id in self._after:
            return self._after[job_id]
        definition: Definition | None = self._local.jobs.get(job_id)
        return definition

    def _owner(self, job_id: str) -> str | None:
        definition = self._after[job_id]
        return definition["source"] if definition else None

    def _admit(self, name: str, now: float) -> bool:
        loaded = self._files[name]
        if not loaded.jobs:
            return True
        newcomers = loaded.jobs.keys() - self._old_ids(name)
        clash = clashes.second_definition(newcomers, loaded.path, self._owner)
        if clash := clash or clashes.hook_cycle(loaded.jobs, self._find):
            loaded.jobs, loaded.error = None, clash
            self._after |= {id: self._after[id] or self._before[id] for id in self._old_ids(name)}
            return False
        for job_id, new in loaded.jobs.items():
            old = self._before[job_id]
            if old and timing_of(old.get) == timing_of(new.get):
                new |= {key: old[key] for key in ("since", "since_boot") if key in old}
            elif "written" in new:
                new["since"] = now
                if new["written"].lstrip().startswith("@"):
                    new["since_boot"] = boot_id()
            self._after[job_id] = new
        return True

    def _record(self, name: str, blocked: int | None) -> Record | None:
        loaded, stamp = self._files[name], self._changes.files[name]
        if stamp is None and not loaded.error:
            return None
        ids = list(loaded.jobs or ())
        if loaded.jobs is None:
            ids = [id for id in self._old_ids(name) if self._after[id] is self._before[id]]
        record = Record(stamp=stamp, basis=self._changes.basis, ids=ids)
        if loaded.error:
            record["error"] = loaded.error
        if loaded.depends:
            record["depends"] = loaded.depends
        if loaded.imported:
            record["epoch"] = self._epoch
        if blocked is not None:
            record["blocked"] = blocked
        return record
