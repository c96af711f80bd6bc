"""A run in an outside worker's hands, and the ways in which that ends."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from jobctl.model.job import Job
from jobctl.model.run import Outcome, Verdict
from jobctl.store import endings, handouts
from jobctl.store.database import Database
from jobctl.store.handouts import OUTSIDE, Held

RESERVE_FOR = 1800
_MADE_UP_JID = re.compile(r"jobctl-([0-9]{1,18})")

type Ending = tuple[Job, Outcome, Verdict]


class Reservation(NamedTuple):
    held: Held
    job: Job
    fields: dict[str, Any]  # what the producer sent beside the arguments

    @classmethod
    def of(cls, held: Held, job: Job | None) -> Reservation:
        fields = json.loads(held.options or "{}")
        return cls(held, job or undefined(held.job), fields)

    @property
    def jid(self) -> str:
        return self.fields.get("jid") or f"jobctl-{self.held.run}"

    @property
    def worker(self) -> str:
        """Empty for a client that gave no id, and so sends no heartbeats."""
        return self.held.holder.removeprefix(OUTSIDE)

    @property
    def seconds(self) -> float:
        asked = self.fields.get("reserve_for"), self.job.timeout
        return min(filter(None, asked), default=RESERVE_FOR)

    def outcome(self, now: float, *failure: str | None) -> Outcome:
        """`failure` is a reason, an error and a traceback."""
        held = self.held
        ended_at = max(now, held.started_at)
        return Outcome(
            held.run, held.attempt, held.started_at, ended_at, None, None, None, None, *failure
        )


def undefined(job_id: str) -> Job:
    """Stands for a pushed type that no file defines. Like `reuse` runs, these are many."""
    return Job(id=job_id, remote=job_id, isolation="reuse")


def with_jids(
    db: Database, jids: list[str], find: Callable[[str], Job | None]
) -> dict[str, list[Reservation]]:
    ids = [int(match[1]) for jid in jids if (match := _MADE_UP_JID.fullmatch(jid))]
    found = defaultdict(list)
    for held in dict.fromkeys(handouts.matching(db, jids, ids)):
        reservation = Reservation.of(held, find(held.job))
        found[reservation.jid].append(reservation)
    return found


def succeed(
    db: Database, by: endings.Reporter, done: list[Reservation], now: float
) -> list[Ending]:
    groups = defaultdict(list)
    for each in done:
        groups[each.held.holder, each.job.id].append(each)
    for (holder, _), group in groups.items():
        firsts = [each.held for each in group if each.held.attempt == 1]
        late = sum(max(0.0, held.started_at - held.scheduled_at) for held in firsts)
        outcomes = [each.outcome(now) for each in group]
        endings.succeed(db, by._replace(runner=holder), group[0].job, outcomes, late)
    return [(each.job, each.outcome(now), Verdict("succeeded", None, [])) for each in done]


def fail(db: Database, by: endings.Reporter, lost: Reservation, outcome: Outcome) -> list[Ending]:
    job = lost.job
    if not job.source:  # producers expect the protocol's own delays
        n = outcome.attempt - 1
        job = replace(job, backoff=[n**4 + 15 + random.randrange(30) * (n + 1)])
    verdict = endings.finish(db, by._replace(runner=lost.held.holder), job, outcome)
    return [(job, outcome, verdict)] if verdict else []
