"""Cleans up after runners that died: ends what is left of their jobs, then records the runs."""

import contextlib
import os
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

from jobctl.model.job import Job
from jobctl.model.run import Outcome
from jobctl.runner import journal, sheets
from jobctl.runner.host import Host
from jobctl.runner.lease import LEASE, Lease
from jobctl.runner.recorder import log_ending
from jobctl.store import endings, listings, runners
from jobctl.store.database import Database
from jobctl.system.trees import Tree, is_alive

KINDS = ("daemon", "standalone")


@dataclass(slots=True)
class _Remains:
    directory: Path
    lock: int | None
    entries: list[journal.Entry] | None
    trees: set[str] = field(default_factory=set)


class Recovery:
    def __init__(self, host: Host, db: Database, node: str, lease: Lease) -> None:
        self._host, self._db, self._node, self._lease = host, db, node, lease
        self._remains: dict[str, _Remains] = {}
        self.has_company = False

    def __bool__(self) -> bool:
        return bool(self._remains)

    def look(self) -> None:
        db, home = self._db, self._host.journal.directory.parent
        registered = {each.id: each for each in runners.registered(db) if each.kind in KINDS}
        local = {name for name in os.listdir(home) if not name.startswith(".")}
        others = (registered.keys() | local) - {self._host.id}
        self.has_company = bool(others)
        for runner in others - self._remains.keys():
            if runner in local or not db.clustered:
                self._adopt(runner, home / runner)
            elif (
                self._lease.has_watched_long_enough
                and db.now() - registered[runner].seen_at > LEASE
            ):
                self._record(runner, None, "its node stopped answering", by_lease=True)
        for runner, remains in list(self._remains.items()):
            if not remains.trees:
                self._record(runner, remains, "its runner died")
                shutil.rmtree(remains.directory, ignore_errors=True)
                if remains.lock is not None:
                    os.close(remains.lock)
                del self._remains[runner]

    def _adopt(self, runner: str, directory: Path) -> None:
        lock = None
        with contextlib.suppress(FileNotFoundError):
            if (lock := journal.lock(directory)) is None:
                return
        try:
            held = {(run, attempt): job for run, job, attempt in runners.held_by(self._db, runner)}
        except BaseException:
            if lock is not None:
                os.close(lock)
            raise
        remains = self._remains[runner] = _Remains(directory, lock, journal.read(directory))
        for entry in remains.entries or ():
            jobs = [held[attempt] for attempt in entry.attempts if attempt in held]
            # What a finished run left in the background is not ours to end.
            if jobs or is_alive(entry.pid, entry.born_by):
                job = self._host.definitions.get(jobs[0]) if jobs else None
                kill_at = time.monotonic() + (job or Job(id="")).kill_grace
                gone = lambda token=entry.token: self._on_gone(remains, token)  # noqa: E731
                remains.trees.add(entry.token)
                mark = f"{runner}:{entry.token}"
                self._host.terminator.end(Tree(entry.pid, entry.born_by, mark, True, kill_at, gone))

    def _on_gone(self, remains: _Remains, token: str) -> None:
        remains.trees.discard(token)
        self._host.wake(0)

    @property
    def is_ready(self) -> bool:
        return any(not remains.trees for remains in self._remains.values())

    def _record(
        self, runner: str, remains: _Remains | None, why: str, by_lease: bool = False
    ) -> None:
        db, by = self._db, endings.Reporter(runner, self._node, self._host.tracing)
        begun = _begun(remains) if remains and remains.entries is not None else None
        ended = []
        with db.transaction():
            if by_lease and not any(
                each.id == runner and db.now() - each.seen_at > LEASE
                for each in runners.registered(db)
            ):
                return
            unbegun = []
            for run, job_id, attempt in runners.held_by(db, runner):
                if begun is not None and (run, attempt) not in begun:
                    unbegun.append(run)
                    continue
                job = (
                    self._host.definitions.get(job_id)
                    or listings.find(db, job_id)
                    or Job(id=job_id)
                )
                lost = Outcome(run, attempt, None, db.now(), reason="lost", error=why)
                outcome = (begun or {}).get((run, attempt)) or lost
                if verdict := endings.finish(db, by, job, outcome):
                    ended.append((job, outcome, verdict))
            endings.release(db, runner, unbegun)
            runners.check_out(db, runner)
        for ending in ended:
            log_ending(*ending)


def _begun(remains: _Remains) -> dict[tuple[int, int], Outcome | None]:
    """Each attempt that may have begun, with its outcome if a worker left one."""
    begun: dict[tuple[int, int], Outcome | None] = {}
    for entry in remains.entries or ():
        attempts = entry.attempts
        if entry.on_sheet:
            try:
                with open(remains.directory / entry.token, "rb") as sheet:
                    reading = sheets.read(sheet.fileno())
            except FileNotFoundError:  # removed once its results were in the ledger
                continue
            attempts = attempts[: reading.begun]
            for place, started_at, ended_at, result in reading.results:
                if 0 <= place < len(attempts):
                    begun[attempts[place]] = Outcome(
                        *attempts[place], started_at, ended_at, result, 0
                    )
        for attempt in attempts:
            begun.setdefault(attempt, None)
    return begun
