"""One state as a command or a client sees it."""

import contextlib
import os
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from jobctl.errors import InvalidInput, JobctlError
from jobctl.model.config import Config
from jobctl.model.job import Job
from jobctl.model.values import to_datetime
from jobctl.store import listings
from jobctl.store.opening import open_ledger
from jobctl.store.places import Places, served
from jobctl.store.status import Status, read_status

if TYPE_CHECKING:
    from jobctl.store.local import LocalState

_IMPORT_PATIENCE = 3.0  # a slower module is left to the daemon


class Workspace:
    """A guest, let in by the `group` setting, has the ledger but not the schedule state."""

    def __init__(self, places: Places) -> None:
        self.is_owner = places.prepare()
        self.serves_instead: str | None = None  # the jobs directory, if it is not the one asked for
        self._is_elsewhere = False
        if last := served(places.state_dir):
            is_up = read_status(places) is not None
            if os.path.realpath(last.jobs_dir) == os.path.realpath(places.jobs_dir):
                places = replace(places, jobs_dir=last.jobs_dir)
            elif is_up or os.path.isdir(last.jobs_dir):
                self.serves_instead = last.jobs_dir
            if is_up:
                places = replace(places, config=last.config)
            self._is_elsewhere = places.database != last.database
        self.places = places
        self.db = open_ledger(places)
        self._cleanup = contextlib.ExitStack()

    @cached_property
    def local(self) -> LocalState:
        from jobctl.store.local import LocalState

        if not self.is_owner:
            raise JobctlError(f"only the account that owns {self.places.state_dir} can do this")
        local = LocalState(self.places)
        self._cleanup.callback(local.close)
        return local

    @property
    def has_catalog(self) -> bool:
        """Whether the jobs directory, the schedule state and the ledger belong together."""
        return self.is_owner and not self.serves_instead and not self._is_elsewhere

    @property
    def config(self) -> Config:
        return self.local.config if self.is_owner else Config()

    @property
    def config_error(self) -> str | None:
        error: str | None = self.local.get("settings", {}).get("error") if self.is_owner else None
        return error

    def daemon(self) -> Status | None:
        return read_status(self.places)

    def sync(self, whole: Collection[str] = (), patience: float | None = None) -> None:
        """Load the files that have changed, so that what follows sees them as they are now."""
        if self.serves_instead:
            raise InvalidInput(
                f"the state in {self.places.state_dir} belongs to {self.serves_instead}; "
                f"give {self.places.jobs_dir} a state directory of its own, or a daemon"
            )
        if self.has_catalog:
            from jobctl.catalog.refreshing import Refresher

            if patience is None and self.daemon():
                patience = _IMPORT_PATIENCE
            Refresher(self.places, self.local, self.db).refresh(patience, whole=whole)
            settings = self.local.get("settings")
            if "error" in settings and settings["good"] != self.places.config and not self.daemon():
                raise InvalidInput(settings["error"])

    def for_files(self) -> Workspace:
        """Where to look at the jobs directory: a throwaway state, if this one serves another."""
        if not self.serves_instead:
            return self
        import tempfile

        state = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="jobctl-"))
        scratch = Workspace(replace(self.places, state_dir=state, database=None))
        self._cleanup.callback(scratch.close)
        return scratch

    def job(self, job_id: str) -> Job:
        """As it is listed, so with its secrets masked. Raises NotFound."""
        if job := listings.find(self.db, job_id):
            return job
        raise listings.unknown(self.db, job_id)

    def iso(self, moment: float | None, timezone: str | None = None) -> str | None:
        if moment is None:
            return None
        return to_datetime(moment, timezone or self.places.timezone).isoformat()

    def close(self) -> None:
        self._cleanup.close()
        self.db.close()
