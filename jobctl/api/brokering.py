"""Stands between outside producers, the ledger and outside workers."""

import contextlib
import functools
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jobctl.api import pushing, reservations
from jobctl.api.freshness import Freshener
from jobctl.api.pushing import Push
from jobctl.api.reservations import Ending, Reservation
from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput
from jobctl.model.job import Job
from jobctl.model.run import Claim, Lane
from jobctl.model.values import format_duration
from jobctl.runner.recorder import log_ending
from jobctl.store import claims, endings, handouts, listings, programs, runners
from jobctl.store.definitions import Definitions
from jobctl.store.handouts import OUTSIDE

SILENCE = 60.0
_KIND = "outside"
_LONGEST_BLINK = 15.0  # between two sweeps; after a longer one, it was we who were away


class Report(NamedTuple):
    """A worker's word on a job. No error means success."""

    worker: str
    jid: str
    error: str | None = None
    traceback: str | None = None


class Want(NamedTuple):
    """A worker's request for one run, from the first of these queues that has one."""

    worker: str
    queues: tuple[str, ...]


class Handout(NamedTuple):
    reservation: Reservation
    args: list[Any]


class Answers(NamedTuple):
    """In the order of the questions."""

    refusals: list[str | None]
    were_held: list[bool]
    handouts: list[Handout | None]
    look_again_in: float  # when a want that got nothing may get something, with no bell rung


class Broker:
    """Not for use by two threads at once."""

    def __init__(self, space: Workspace, silence: float = SILENCE) -> None:
        self.space, self.silence, self._db = space, silence, space.db
        self._freshener = Freshener(space)
        space.sync()
        self._definitions = Definitions(space.local)
        self._by = endings.Reporter(OUTSIDE, space.local.node_name, programs.tracing_is_on())
        self._find: Callable[[str], Job | None] = lambda _: None
        self._ended: list[Ending] = []
        self._swept_at = self._watching_since = -math.inf

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        self._find, self._ended = functools.cache(functools.partial(listings.find, self._db)), []
        with self._db.transaction():
            yield
        for ending in self._ended:
            log_ending(*ending)

    def exchange(
        self,
        pushes: Sequence[Push] = (),
        reports: Sequence[Report] = (),
        wants: Sequence[Want] = (),
    ) -> Answers:
        """Do it all in one commit. A push that is refused leaves the others alone."""
        self._freshener.refresh()
        self._definitions.refresh()
        with self._transaction():
            refusals = self._accept(pushes)
            now = self._db.now()
            were_held = self._settle(reports, now) if reports else []
            given, opens_at = self._hand_out(wants, now) if wants else ([], math.inf)
        return Answers(refusals, were_held, given, opens_at - now)

    def _accept(self, pushes: Sequence[Push]) -> list[str | None]:
        jobs: dict[str, Job | None] = {}
        refusals: list[str | None] = []
        for push in pushes:
            try:
                if push.jobtype not in jobs:
                    jobs[push.jobtype] = pushing.defined(self._db, push.jobtype)
                pushing.queue(self._db, push, jobs[push.jobtype])
            except InvalidInput as error:
                refusals.append(str(error))
            else:
                refusals.append(None)
        return refusals

    def _settle(self, reports: Sequence[Report], now: float) -> list[bool]:
        db, were_held, done = self._db, [], []
        found = reservations.with_jids(db, [report.jid for report in reports], self._find)
        for report in reports:
            # A failure that another worker reports of a retry is that of an earlier attempt.
            fitting = [
                each
                for each in found.get(report.jid, ())
                if report.error is None or each.worker == report.worker or each.held.attempt == 1
            ]
            were_held.append(bool(fitting))
            if not fitting:
                continue
            mine = max(fitting, key=lambda each: each.worker == report.worker)
            found[report.jid].remove(mine)
            if report.error is None:
                done.append(mine)
            else:
                outcome = mine.outcome(now, "exception", report.error, report.traceback)
                self._ended += reservations.fail(db, self._by, mine, outcome)
        self._ended += reservations.succeed(db, self._by, done, now)
        if any(e.job.at_once or e.held.queue in self._definitions.config.queues for e in done):
            db.ring("work")  # a runner may be waiting for the place
        return were_held

    def _hand_out(self, wants: Sequence[Want], now: float) -> tuple[list[Handout | None], float]:
        db = self._db
        opens_at = claims.advance(db, now)
        stocked = {lane.queue for lane in claims.lanes(db)}
        alike = defaultdict(list)
        for place, want in enumerate(wants):
            alike[want.queues].append(place)
        claimed: dict[int, Claim] = {}
        for queues, places in alike.items():
            for queue in queues:
                if places and queue in stocked:
                    got, blocked_until = self._claim(queue, len(places), now)
                    if len(got) < len(places):
                        stocked.remove(queue)
                    claimed |= zip(places, got, strict=False)
                    places, opens_at = places[len(got) :], min(opens_at, blocked_until)
        given: list[Handout | None] = [None] * len(wants)
        if claimed:
            handouts.assign(db, [(c.id, OUTSIDE + wants[p].worker) for p, c in claimed.items()])
            held = {each.run: each for each in handouts.by_id(db, [c.id for c in claimed.values()])}
            for place, claim in claimed.items():
                taken = Reservation.of(held[claim.id], self._find(held[claim.id].job))
                if taken.fields or taken.job.source:
                    given[place] = Handout(taken, [*json.loads(claim.args).values()])
                else:
                    endings.release(db, taken.held.holder, [claim.id])
        return given, opens_at

    def _claim(self, queue: str, most: int, now: float) -> tuple[list[Claim], float]:
        def job_for(lane: Lane) -> Job | None:
            if lane.queue != queue:
                return None
            if job := self._find(lane.job):
                return job if job.remote else None
            # A run that was not pushed waits for its job's file, and is nobody else's business.
            is_pushed = handouts.head_has_options(self._db, lane)
            return reservations.undefined(lane.job) if is_pushed else None

        config = self._definitions.config
        claimant = claims.Claimant(OUTSIDE, self._by.node, config, job_for, most, most)
        grants, opens_at = claims.claim(self._db, claimant, now)
        return [claim for grant in grants for claim in grant.claims], opens_at

    def take_back(self, undelivered: Sequence[Handout]) -> None:
        """These never reached their worker, so the attempt is not spent."""
        with self._transaction():
            for held in (each.reservation.held for each in undelivered):
                endings.release(self._db, held.holder, [held.run])

    def sweep(self, silent_for: Mapping[str, float], now: float | None = None) -> None:
        """Fail the attempts that are overdue, or whose worker is gone. Call it every few seconds.

        `silent_for` has the seconds since this server last heard each of its workers.
        """
        db = self._db
        with self._transaction():
            now = db.now() if now is None else now
            if now - self._swept_at > _LONGEST_BLINK:
                self._watching_since = now
            heard = self._note_heartbeats(silent_for, now)
            for held in handouts.every(db):
                each = Reservation.of(held, self._find(held.job))
                sign_of_life = max(heard.get(held.holder, 0), held.started_at, self._watching_since)
                if now - held.started_at > each.seconds:
                    why = "timeout", f"no word from the worker in {format_duration(each.seconds)}"
                elif each.worker and now - sign_of_life > self.silence:
                    why = "lost", f"the worker {each.worker} stopped answering"
                else:
                    continue
                self._ended += reservations.fail(db, self._by, each, each.outcome(now, *why))
            claims.advance(db, now)
        self._swept_at = now

    def _note_heartbeats(self, silent_for: Mapping[str, float], now: float) -> dict[str, float]:
        """Other servers on this ledger learn from it that our workers are alive."""
        db = self._db
        heard = {each.id: each.seen_at for each in runners.registered(db) if each.kind == _KIND}
        for holder, seen_at in heard.items():
            if now - seen_at > 2 * self.silence:
                runners.check_out(db, holder)
        for worker, seconds in silent_for.items():
            if now - seconds - heard.get(OUTSIDE + worker, 0) > self.silence / 4:
                runners.check_in(db, OUTSIDE + worker, self._by.node, _KIND)
            heard[OUTSIDE + worker] = max(now - seconds, heard.get(OUTSIDE + worker, 0))
        return heard
