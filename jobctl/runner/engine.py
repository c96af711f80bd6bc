"""The runner's rounds. Each is one transaction that records what ended and claims what is next."""

import contextlib
import math
import os
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from jobctl.errors import StoreBusy, StoreError
from jobctl.jobside.channel import VARIABLE
from jobctl.model.job import Job
from jobctl.model.planning import CLAIM_AHEAD, WRITE_AHEAD
from jobctl.model.run import Lane
from jobctl.model.values import counted
from jobctl.runner import deadlocks
from jobctl.runner.host import Host
from jobctl.runner.journal import Journal
from jobctl.runner.launcher import Launcher
from jobctl.runner.lease import LAST_GRACE, Lease
from jobctl.runner.process import JobProcess
from jobctl.runner.recorder import Recorder, log_ending
from jobctl.runner.recovery import Recovery
from jobctl.runner.requests import Requests
from jobctl.store import claims, endings, history, programs, runners, slots
from jobctl.store.bell_watch import BellWatch
from jobctl.store.definitions import Definitions
from jobctl.store.local import LocalState
from jobctl.store.opening import open_ledger
from jobctl.store.places import Places
from jobctl.system.children import Children
from jobctl.system.link import Link
from jobctl.system.log import logger, start_logging
from jobctl.system.loop import Loop, Timer
from jobctl.system.trees import Terminator

_PATIENCE = 0.25  # for the write lock, while jobs' pipes and time limits go unattended
_LOCKED_TOO_LONG = 10.0


class Engine:
    def __init__(self, loop: Loop, places: Places, family: int | None) -> None:
        """With a family, it runs only that run and its descendants, and then is done."""
        self._loop, self._family = loop, family
        local = LocalState(places, _PATIENCE)
        self._db = open_ledger(places, _PATIENCE)
        self._definitions = Definitions(local)
        self._node = local.node_name
        runner, tracing = os.urandom(8).hex(), programs.tracing_is_on()
        self._recorder = Recorder(endings.Reporter(runner, self._node, tracing), self._wake)
        self._host = Host(
            *(runner, tracing, loop, Children(loop), Terminator(loop, VARIABLE)),
            *(Journal(places.runners, runner), self._recorder, self._definitions),
            *(self._on_message, self._on_trouble, self._wake),
        )
        self._requests = Requests(self._host, self._db)
        self._launcher = Launcher(self._host, self._db)
        self._lease = Lease()
        self._recovery = Recovery(self._host, self._db, self._node, self._lease)
        self._bell = BellWatch(loop, self._db, "work", self._on_bell)
        self._timer: Timer | None = None
        self._is_rung = self._is_claiming = True
        self._is_registered = self._is_in_doubt = False
        self._due_at = self._chores_at = self._resume_at = 0.0
        self._locked_since = math.inf
        self.problem: str | None = None
        self.on_health: Callable[[], object] = lambda: None
        self._configure()
        self._wake(0)

    @property
    def is_done(self) -> bool:
        if not (self._is_registered or self.problem):
            return False  # it has yet to look for what a dead runner left
        return not (self._is_claiming or self._host.busy or self._recorder or self._recovery)

    def retire(self) -> None:
        """Claim nothing more, and see the running jobs to their end."""
        self._is_claiming = False
        self._wake(0)

    def interrupt(self) -> None:
        self.retire()
        self._stop("interrupted")

    def close(self) -> None:
        self._bell.close()
        self._launcher.workers.tidy(self._definitions.get, 0)
        self._launcher.templates.tidy(0)
        with contextlib.suppress(StoreError):  # then the next runner clears up
            if not runners.held_by(self._db, self._host.id):
                runners.check_out(self._db, self._host.id)
                self._host.journal.remove()
        self._db.close()

    def _configure(self) -> None:
        config = self._definitions.config
        start_logging(config.log_level if self._family is None else "error", config.log_format)

    def _on_message(self, process: JobProcess, link: Link, message: list[Any]) -> None:
        self._requests.handle(process, link, message)

    def _stop(self, reason: str, runs: set[int] | None = None) -> None:
        for process in list(self._host.busy):
            process.stop(reason, runs)

    def _wake(self, within: float) -> None:
        if self._timer is None or time.monotonic() + within < self._timer[0]:
            self._loop.cancel(self._timer)
            self._timer = self._loop.later(within, self._round)

    def _on_bell(self) -> None:
        self._is_rung = True
        self._wake(0)

    def _on_trouble(self, problem: str) -> None:
        self._resume_at = time.monotonic() + 1
        self._set_problem(problem)

    def _set_problem(self, problem: str | None) -> None:
        if problem != self.problem:
            self.problem = problem
            if problem:
                logger.error("no run can start or be recorded: %s", problem)
            else:
                logger.info("runs can be recorded again")
            self.on_health()

    def _round(self) -> None:
        self._timer = None
        # Runs that were claimed early are about to start, and nothing may hold them up.
        if 0 < (wait := self._launcher.last_due - time.monotonic()) < 0.01:
            self._wake(wait + 0.002)
            return
        try:
            if time.monotonic() >= self._chores_at or self._recovery.is_ready:
                self._do_chores()
            self._transact()
        except (StoreError, OSError) as error:
            self._after_failure(error)
        else:
            self._locked_since = math.inf
            if self.problem and time.monotonic() > self._resume_at + 1:
                self._set_problem(None)

    def _after_failure(self, error: Exception) -> None:
        self._is_rung = True
        if isinstance(error, StoreBusy):
            self._locked_since = min(self._locked_since, time.monotonic())
            if time.monotonic() - self._locked_since > _LOCKED_TOO_LONG:
                self._set_problem(str(error))
        else:
            self._is_in_doubt = True
            self._set_problem(str(error))
        if self._db.clustered and self._lease.is_in_danger:
            self._give_up_locks(None)
        self.on_health()
        self._loop.cancel(self._timer)
        self._timer = self._loop.later(0.02 if isinstance(error, StoreBusy) else 0.5, self._round)

    def _give_up_locks(self, runs: set[int] | None) -> None:
        for process in list(self._host.busy):
            if process.job.lock:
                process.stop("lost", runs, LAST_GRACE)

    def _do_chores(self) -> None:
        db = self._db
        if not self._is_registered or (db.clustered and self._lease.is_due):
            self._is_in_doubt |= db.clustered and self._lease.is_in_danger
            began, kind = self._lease.begin_renewal(), "standalone" if self._family else "daemon"
            runners.check_in(db, self._host.id, self._node, kind)
            self._lease.renewed(began)
            self._is_registered = True
        self._recovery.look()
        self._bell.renew()
        self._launcher.workers.tidy(self._definitions.get)
        self._launcher.templates.tidy()
        self._is_rung = True
        self._chores_at = time.monotonic() + (1.0 if self._recovery.has_company else db.poll)
        self.on_health()

    def _transact(self) -> None:
        db, host = self._db, self._host
        grants: list[claims.Grant] = []
        stops, skipped, disowned, due_at = [], [], set(), self._due_at
        with db.transaction():
            if self._definitions.refresh():
                self._configure()
            now, opens_at = db.now(), math.inf
            if self._is_in_doubt:
                disowned = self._settle_doubt()
            self._recorder.write(db, self._definitions.config)
            may_claim = self._is_claiming and time.monotonic() >= self._resume_at
            if self._is_rung or now >= due_at:
                stops, due_at = endings.stop_requests(db, host.id), math.inf
                if may_claim:
                    due_at = claims.advance(db, now)
                if may_claim and self._family is None:
                    skipped = slots.admit(db, self._definitions.get, self._node, now)
                    due_at = min(due_at, self._next_slot(now))
            if may_claim:
                grants, opens_at = claims.claim(db, self._claimant(), now)
            if self._family and not history.family_is_open(db, self._family):
                self._is_claiming = False
        self._is_rung = self._is_in_doubt = False
        self._due_at = due_at
        ended = self._recorder.committed()
        if not self._recorder:
            self._launcher.workers.remove_spent_sheets()
        if grants:
            self._launcher.launch(grants)
        self._requests.committed()
        if stops:
            self._stop("cancelled", set(stops))
        if disowned:
            self._give_up_locks(disowned)
        for attempt, verdict in ended:
            if attempt.outcome:
                log_ending(attempt.job, attempt.outcome, verdict)
        for (job_id, reason), count in Counter(skipped).items():
            fields = {"job": job_id, "state": "skipped", "reason": reason}
            log = logger.debug if reason == "paused" else logger.info
            log(
                "%s: skipped %s (%s)",
                job_id,
                counted(count, "slot"),
                reason,
                extra={"fields": fields},
            )
        if host.journal.is_large and not self._recorder:
            host.journal.rewrite(p.entry for p in host.processes.values() if p.entry)
        wait = min(min(due_at, opens_at) - db.now(), self._chores_at - time.monotonic())
        self._wake(max(0.0, wait if may_claim or not self._is_claiming else min(wait, 1.0)))

    def _settle_doubt(self) -> set[int]:
        """A commit can succeed and its answer be lost, and a lease can run out unnoticed.

        Gives back the runs that the ledger wrongly has as ours, and returns the opposite kind.
        """
        ours = {claim.id for process in self._host.busy for claim in process.claims}
        theirs = {held.run for held in runners.held_by(self._db, self._host.id)}
        if unknown := theirs - ours - self._recorder.run_ids():
            endings.release(self._db, self._host.id, list(unknown))
        return ours - theirs

    def _next_slot(self, now: float) -> float:
        """When to admit next. It also gets ready the jobs whose slots are near."""
        soonest = math.inf
        for job_id, node, due in slots.upcoming(self._db, now):
            if due > now + 2 * WRITE_AHEAD and soonest < math.inf:
                break
            if node in (None, self._node) and (job := self._definitions.get(job_id)):
                self._launcher.expect(job)
                soonest = min(
                    soonest, due if due <= now + CLAIM_AHEAD else due - 0.95 * CLAIM_AHEAD
                )
        return soonest

    def _claimant(self) -> claims.Claimant:
        config, host = self._definitions.config, self._host
        return claims.Claimant(
            *(host.id, self._node, config, self._job_for),
            places=config.workers - len(host.placed),
            room=config.max_running - len(host.busy),
            batch_size=self._launcher.workers.batch_size,
            family=self._family,
            crowd=deadlocks.crowd(host),
        )

    def _job_for(self, lane: Lane) -> Job | None:
        job, queues = self._definitions.get(lane.job), self._definitions.config.only_queues
        if job is None or job.remote is not None:
            return None
        return job if self._family or not queues or lane.queue in queues else None
