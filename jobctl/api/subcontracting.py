"""Runs jobs for another server, and remembers each until that server has its outcome."""

import os
import threading
from pathlib import Path

from jobctl.api import pushing
from jobctl.api.freshness import Freshener
from jobctl.api.pushing import Push
from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput
from jobctl.model.run import Run
from jobctl.store import debts, endings, history, listings
from jobctl.store.debts import Debt
from jobctl.system.files import is_locked, try_lock


class Subcontractor:
    """Threads may share it. It takes over what a dead one left for the same server."""

    def __init__(self, space: Workspace, server: str) -> None:
        self._space, self._db = space, space.db
        self._freshener = Freshener(space)
        space.sync()
        self._account = f"{space.local.node_name}/{server}"
        self._open: dict[int, str] = {}
        self._changing = threading.Lock()
        self.id = os.urandom(8).hex()
        self._alive = os.open(self._lock_of(self.id), os.O_RDWR | os.O_CREAT, 0o600)
        try_lock(self._alive)
        with self._db.transaction():
            for debt in debts.of_account(self._db, self._account):
                if not is_locked(lock := self._lock_of(debt.debtor)):
                    lock.unlink(missing_ok=True)
                    debts.record(self._db, self._account, debt._replace(debtor=self.id))
                    self._open[debt.run] = debt.jid

    def _lock_of(self, debtor: str) -> Path:
        return self._space.places.private / f"worker-{debtor}.lock"

    def __len__(self) -> int:
        return len(self._open)

    def take(self, jid: str, jobtype: str, args: list[object], reserved_for: float) -> int:
        """Queue a run with one attempt. Raises InvalidInput if no job here can do it."""
        db = self._db
        self._freshener.refresh()
        with self._changing:
            with db.transaction():
                if (job := pushing.defined(db, jobtype)) is None:
                    raise listings.unknown(db, jobtype)
                if job.remote:
                    raise InvalidInput(f"job {job.id!r} is itself for an outside worker")
                # Once the reservation is over, the job is another worker's.
                start_by = db.now() + 0.9 * reserved_for
                run = pushing.queue(db, Push(jid, jobtype, args, retries=0), job, start_by)
                debts.record(db, self._account, Debt(run, jid, self.id))
            self._open[run] = jid
        return run

    def to_report(self, unfinished_too: bool = False) -> list[tuple[int, str, Run | None]]:
        """(run id, jid, run) of those that have ended. A run that was pruned is None."""
        with self._changing:
            jids = dict(self._open)
        if not jids:
            return []
        states = {row[0]: row[1] for row in history.outcomes(self._db, list(jids))}
        busy = () if unfinished_too else ("held", "queued", "running")
        ids = [run for run in jids if states.get(run) not in busy]
        runs = {run.id: run for run in history.many(self._db, ids)} if ids else {}
        return [(run, jids[run], runs.get(run)) for run in ids]

    def reported(self, runs: list[int]) -> None:
        with self._changing:
            debts.clear(self._db, self._account, runs)
            for run in runs:
                self._open.pop(run, None)

    def cancel(self) -> None:
        endings.cancel(self._db, list(self._open))

    def close(self) -> None:
        self._lock_of(self.id).unlink(missing_ok=True)
        os.close(self._alive)
