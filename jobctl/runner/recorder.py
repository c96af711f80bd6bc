"""Holds what must be written until a commit has made it safe, however long that takes."""

import logging
import time
from collections.abc import Callable

from jobctl import limits
from jobctl.model.config import Config
from jobctl.model.job import Job
from jobctl.model.run import Claim, Outcome, Verdict
from jobctl.model.values import format_duration
from jobctl.runner.attempt import Attempt
from jobctl.store import endings, events
from jobctl.store.database import Database, Row
from jobctl.system.log import logger

_BYTES_A_ROUND = limits.MIB // 2  # keeps a commit short while a job floods its log
_SUCCEEDED = Verdict("succeeded", None, [])
_REJECTED = Verdict("ended too late to be recorded", None, [])


class Recorder:
    def __init__(self, by: endings.Reporter, wake: Callable[[float], None]) -> None:
        self._by, self._wake = by, wake
        self._attempts: dict[Attempt, None] = {}
        self._batches: list[tuple[Job, list[Outcome], float]] = []
        self._released: list[int] = []
        self._written: list[tuple[Attempt, int, Verdict | None]] = []

    def __bool__(self) -> bool:
        return bool(self._attempts or self._batches or self._released)

    def run_ids(self) -> set[int]:
        ids = {attempt.claim.id for attempt in self._attempts}.union(self._released)
        return ids.union(outcome.run for _, outcomes, _ in self._batches for outcome in outcomes)

    def changed(self, attempt: Attempt, within: float = 0.02) -> None:
        """An attempt has new output, values or progress."""
        self._attempts[attempt] = None
        self._wake(within)

    def ended(self, attempt: Attempt, outcome: Outcome) -> None:
        attempt.outcome = outcome
        self.changed(attempt, 0)

    def succeeded(self, job: Job, outcomes: list[Outcome], late: float) -> None:
        """Runs of a batch that had nothing to record but their result."""
        self._batches.append((job, outcomes, late))
        self._wake(0)

    def release(self, claims: list[Claim]) -> None:
        if claims:
            self._released += [claim.id for claim in claims]
            self._wake(0)

    def write(self, db: Database, config: Config) -> None:
        """Changes nothing here, so that a failed transaction can simply be tried again."""
        rows: list[Row] = []
        budget = _BYTES_A_ROUND
        skew = round(db.now() - time.time(), 1) if db.clustered else 0.0  # of this node's clock
        self._written, ending = [], []
        # The least output first, so that a flood holds up no other job's outcome.
        for attempt in sorted(self._attempts, key=lambda attempt: attempt.output.size):
            key, output = attempt.claim[:2], attempt.output
            chunks = output.peek(budget, attempt.outcome is not None) if output else []
            budget -= sum([len(chunk.data) for chunk in chunks])
            rows += [(*key, c.at + skew, c.kind, c.position, c.data) for c in chunks]
            rows += [(*key, at, "value", position, data) for at, position, data in attempt.values]
            reached = chunks[-1].position + len(chunks[-1].data) if chunks else 0
            if reached > 2 * output.half:
                events.drop_middle(db, *key, output.half, reached - output.half)
            if attempt.progress:
                events.set_progress(db, key[0], self._by.runner, *attempt.progress)
            if attempt.outcome and (not output or reached == output.size):
                ending.append((attempt, attempt.outcome, len(chunks)))
            else:
                self._written.append((attempt, len(chunks), None))
        if rows:
            events.append(db, rows)
        self._write_endings(db, config, ending, skew)
        if self._released:
            endings.release(db, self._by.runner, self._released)

    def _write_endings(
        self, db: Database, config: Config, ending: list[tuple[Attempt, Outcome, int]], skew: float
    ) -> None:
        successes: dict[int, tuple[Job, list[Outcome], list[float]]] = {}
        batches = self._batches
        if skew:
            batches = [
                (j, [o.shifted(skew) for o in each], late + skew * len(each))
                for j, each, late in batches
            ]
            ending = [(attempt, outcome.shifted(skew), n) for attempt, outcome, n in ending]
        for job, outcomes, late in batches:
            group = successes.setdefault(id(job), (job, [], []))
            group[1].extend(outcomes)
            group[2].append(late)
        verdicts: dict[int, Verdict] = {}
        for attempt, outcome, _ in ending:
            job = attempt.job
            if outcome.reason is None:
                group = successes.setdefault(id(job), (job, [], []))
                group[1].append(outcome)
                if outcome.attempt == 1 and outcome.started_at:
                    group[2].append(max(0.0, outcome.started_at - attempt.claim.scheduled_at))
            else:
                verdicts[outcome.run] = endings.finish(db, self._by, job, outcome) or _REJECTED
        for job, outcomes, lateness in successes.values():
            rejected = endings.succeed(db, self._by, job, outcomes, max(0.0, sum(lateness)))
            verdicts |= dict.fromkeys(rejected, _REJECTED)
            if job.at_once or job.queue in config.queues:
                db.ring("work")  # another runner may be waiting for the place
        for attempt, outcome, chunks in ending:
            self._written.append((attempt, chunks, verdicts.get(outcome.run, _SUCCEEDED)))

    def committed(self) -> list[tuple[Attempt, Verdict]]:
        """Forget what was written. Returns the attempts whose ending was."""
        ended = []
        for attempt, chunks, verdict in self._written:
            attempt.output.written(chunks)
            attempt.values, attempt.unwritten_bytes, attempt.progress = [], 0, None
            if verdict:
                ended.append((attempt, verdict))
            if verdict or not attempt.output:
                del self._attempts[attempt]
            else:
                self._wake(0.002 if chunks or attempt.outcome else 0.25)
        self._written, self._batches, self._released = [], [], []
        return ended


def log_ending(job: Job, outcome: Outcome, verdict: Verdict) -> None:
    level = logging.INFO if verdict.state in ("succeeded", "cancelled") else logging.WARNING
    if job.isolation == "reuse" and level == logging.INFO and not job.scheduled:
        level = logging.DEBUG  # there can be tens of thousands a second
    if not logger.isEnabledFor(level):
        return
    took = format_duration(max(0.0, outcome.ended_at - (outcome.started_at or outcome.ended_at)))
    what = f"{verdict.state} after {took}"
    if verdict.state == "queued":
        what = f"failed attempt {outcome.attempt}, next in {format_duration(verdict.delay)}"
    # An exception's text stays in the run's own log: it may quote a secret.
    error = (
        outcome.error and outcome.error.partition(":")[0] if outcome.traceback else outcome.error
    )
    fields = {"job": job.id, "run": outcome.run, "attempt": outcome.attempt}
    fields |= {"state": verdict.state, "reason": verdict.reason, "exit_code": outcome.exit_code}
    message = f"{job.id}: run {outcome.run} {what}" + (f": {error}" if error else "")
    logger.log(level, message, extra={"fields": fields})
