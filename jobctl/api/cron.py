"""`Cron`: a schedule as a Python object."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any, Self

from jobctl.api import jobs, schedules
from jobctl.api.in_process import Ticker
from jobctl.api.workspace import Workspace
from jobctl.catalog.locating import locate
from jobctl.errors import InvalidInput
from jobctl.model.job import Job
from jobctl.model.values import parse_instant
from jobctl.system import host

type Target = str | os.PathLike[str] | Callable[[], object]


@contextlib.contextmanager
def _workspace() -> Iterator[Workspace]:
    with contextlib.closing(Workspace(locate())) as space:
        yield space


class Cron:
    """A cron expression and what it runs: a Python file, "module:function", or a callable.

    Further keywords are keys of a job file, and take effect when it is saved. The jobs directory
    and the state are found as the `jobctl` command finds them.
    """

    def __init__(
        self,
        expression: str,
        target: Target | None = None,
        *,
        timezone: str | None = None,
        **keys: Any,
    ) -> None:
        self._job = schedules.of_expression(expression, timezone or host.zone_name())
        self.expression, self.target = expression, target
        self.id: str | None = None
        self._keys: dict[str, Any] | None = keys | {"cron": expression}
        if timezone:
            self._keys["timezone"] = self._job.timezone
        self._ticker: Ticker | None = None

    def __repr__(self) -> str:
        return f"Cron({self.expression!r}, {self.target!r}, timezone={self.timezone!r})"

    @property
    def timezone(self) -> str:
        return self._job.timezone

    def next_runs(self, n: int = 5, after: datetime | None = None) -> list[datetime]:
        """The next times, as aware datetimes. A naive `after` is in the schedule's zone."""
        moment = time.time() if after is None else parse_instant(after, self.timezone)
        return schedules.times(self._job, schedules.coming(self._job, moment), n)

    def next_run(self) -> datetime | None:
        """None if it will not run again, or is saved and paused."""
        if self.id is None:
            return next(iter(self.next_runs(1)), None)
        with _workspace() as space:
            job = self._listed(space, self.id)
            coming = schedules.coming_of(space, job, space.db.now())
            return next(iter(schedules.times(job, coming, 1)), None)

    def save(self, id: str | None = None) -> str:
        """Hand it to the daemon, in place of an earlier save with this id. Returns the id."""
        from jobctl.api import saved

        if self._keys is None:
            raise InvalidInput(f"{self.id!r} is saved already; make a new Cron to replace it")
        keys = {"cwd": os.getcwd()} | self._target_keys()
        for key, value in self._keys.items():
            keys[key] = value.total_seconds() if isinstance(value, timedelta) else value
        for key in keys.keys() & ("cwd", "env_file"):
            keys[key] = os.path.abspath(os.path.expanduser(keys[key]))
        job_id = self.id if id is None else id
        with _workspace() as space:
            self.id = saved.add(space, job_id, keys, saved.is_saved(space, job_id)).id
        return self.id

    def _target_keys(self) -> dict[str, Any]:
        if callable(self.target):
            raise InvalidInput(
                'a callable lives only in this process; to save it, name it as "module:function"'
            )
        if self.target is None:
            return {}
        if isinstance(self.target, str) and re.fullmatch(r"[\w.]+:[\w.]+", self.target):
            return {"call": self.target}
        return {"script": os.path.abspath(os.path.expanduser(self.target))}

    @staticmethod
    def _listed(space: Workspace, job_id: str) -> Job:
        space.sync()
        return space.job(job_id)

    @classmethod
    def get(cls, id: str) -> Self:
        """Any job of the jobs directory. Raises NotFound."""
        with _workspace() as space:
            job = cls._listed(space, id)
        found = cls.__new__(cls)
        found.expression, found.target, found.id = job.written or "", job.script or job.call, id
        found._job, found._keys, found._ticker = job, None, None
        return found

    @staticmethod
    def remove(id: str) -> None:
        """Delete a saved job. Its history stays."""
        from jobctl.api import saved

        with _workspace() as space:
            saved.remove(space, [id], force=False)

    def pause(self, duration: float | timedelta | str | None = None) -> None:
        with _workspace() as space:
            jobs.pause(space, [self._saved_id(space)], duration)

    def resume(self) -> None:
        with _workspace() as space:
            jobs.resume(space, [self._saved_id(space)])

    def _saved_id(self, space: Workspace) -> str:
        if self.id is None:
            raise InvalidInput("only a saved Cron can be paused and resumed")
        return self._listed(space, self.id).id

    def start(self) -> Self:
        """Run the target on a thread of this process, until `stop`. Nothing is recorded."""
        if self.target is None:
            raise InvalidInput("this Cron has nothing to run")
        if self._ticker is None:
            target = self.target if callable(self.target) else self._target_keys()
            self._ticker = Ticker(self._job, target)
        return self

    def stop(self) -> None:
        """Waits for a call that is under way."""
        ticker, self._ticker = self._ticker, None
        if ticker:
            ticker.stop()
