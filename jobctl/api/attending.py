"""Sees one run to its end, and executes it if no daemon will."""

import socket
import subprocess
from collections.abc import Iterator

from jobctl.api.logs import RunReader
from jobctl.api.stand_in import start_runner
from jobctl.api.workspace import Workspace
from jobctl.errors import JobctlError
from jobctl.model.run import Event, Run
from jobctl.store import events, history
from jobctl.store.news import News

_STARTS = 3


class Attendant:
    def __init__(self, space: Workspace, run: Run) -> None:
        self._space, self._run = space, run
        definition = space.local.jobs.get(run.job) if space.has_catalog else None
        self.can_execute = definition is not None and "remote" not in definition
        self._news = News(space.db)
        self._runner: subprocess.Popen[bytes] | None = None
        self._lifeline: socket.socket | None = None
        self._starts = 0

    def watch(self) -> Iterator[Event | Run]:
        """Output, values and failed attempts, and after each look the run as it is."""
        db = self._space.db
        reader = RunReader(db, self._run.id, [*events.OUTPUT, "value", "attempt"])
        while True:
            mark, run = self._news.mark(), history.get(db, self._run.id)
            yield from reader.more()
            yield run
            if run.ended:
                return
            self._see_to_a_runner()
            self._news.wait(mark, 0.25)

    def finish(self) -> None:
        """With no daemon, the run's hooks and children depend on this process too."""
        while self._runner:
            mark = self._news.mark()
            if self._runner.poll() is not None:
                break
            if not history.family_is_busy(self._space.db, self._run.id):
                self.close()
                self._runner.wait()
                break
            self._news.wait(mark, 0.25)

    def _see_to_a_runner(self) -> None:
        if not self.can_execute or (self._runner and self._runner.poll() is None):
            return
        if self._space.daemon() or history.get(self._space.db, self._run.id).ended:
            return
        if self._runner and (self._runner.returncode > 0 or self._starts >= _STARTS):
            raise JobctlError(f"the runner ended with status {self._runner.returncode}")
        places, self._starts = self._space.places, self._starts + 1
        if self._lifeline:
            self._lifeline.close()
        self._runner, self._lifeline = start_runner(places, str(self._run.id))

    def close(self) -> None:
        """The runner sees what it has begun to its end."""
        self._news.close()
        if self._lifeline:
            self._lifeline.close()
