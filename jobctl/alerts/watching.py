"""Alerts that no run sets off: reminders, successes that fail to come, and files that break.

Each check reads without a lock, and reads its note again in the transaction that acts on it.
"""

import math
import os

from jobctl.alerts import wording
from jobctl.alerts.office import Office
from jobctl.api import alerting
from jobctl.model.job import Job
from jobctl.model.planning import NEVER_PAUSED
from jobctl.store import alerts, listings, notes, pauses

REMIND_EVERY = 86400.0
_LOOK_EVERY = 60.0  # for what other nodes have changed


class Watcher:
    def __init__(self, office: Office) -> None:
        self._office, self._db = office, office.db
        self._revision: object = ""
        self._expecting: dict[str, float] = {}
        self._look_at = self._looked_at = 0.0
        self.problem: str | None = None

    def look(self) -> float:
        """Returns when there is next something to do."""
        # The revision in the ledger, which changes only once the listings have.
        now, revision = self._db.now(), notes.get(self._db, f"catalog/{self._office.node}")
        if revision != self._revision or not self._looked_at <= now < self._look_at:
            if revision != self._revision:
                self._survey()
            self._check_files(now)
            self._remind(now)
            self._look_at = min(now + _LOOK_EVERY, self._check_successes(now))
            self._revision, self._looked_at = revision, now
        return self._look_at

    def _survey(self) -> None:
        office, self._expecting = self._office, {}
        office.definitions.refresh()
        needs_apprise = bool(office.everyone.notify)
        for job_id, keys in office.local.jobs.items():
            needs_apprise |= bool(keys.get("notify"))
            is_heard = keys.get("notify") or keys.get("mail_to")
            if is_heard and "expect_success_every" in keys and keys.get("enabled", True):
                self._expecting[job_id] = keys["expect_success_every"]
        self.problem = alerting.lack("notify", office.places.path) if needs_apprise else None

    def _swap(self, kind: str, about: str, old: object, new: object) -> bool:
        """In a transaction. False if another node has changed the note first."""
        if is_same := alerts.note(self._db, kind, about) == old:
            alerts.set_note(self._db, kind, about, new)
        return bool(is_same)

    def _on_any_node(self, job_id: str) -> list[Job]:
        listed = listings.of_job(self._db, job_id)
        return [listings.parse(each.definition) for each in listed if each.definition]

    def _remind(self, now: float) -> None:
        db, office = self._db, self._office
        for about, failing in alerts.all_notes(db, "failing").items():
            job_id, _, node = about.partition("/")
            job = office.definitions.get(job_id)
            if not (job and job.alerts) and not any(e.alerts for e in self._on_any_node(job_id)):
                alerts.set_note(db, "failing", about, None)
            is_due = now - failing["told_at"] >= REMIND_EVERY
            if not (job and is_due and self._wants_reminders(job, node, now)):
                continue
            alert = wording.still_failing(job, failing, wording.log_of(db, failing["last"], False))
            with db.transaction():
                if self._swap("failing", about, failing, failing | {"told_at": now}):
                    office.tell([job], alert, node)

    def _wants_reminders(self, job: Job, node: str, now: float) -> bool:
        if not (job.enabled and job.notify_on == "failure" and (job.notify or job.mail_to)):
            return False
        pause = pauses.read(self._db, [job.id]).get(job.id, NEVER_PAUSED)
        return not pause.holds(now) and self._office.stands_in_for(node)

    def _check_successes(self, now: float) -> float:
        db, ids, soonest = self._db, list(self._expecting), math.inf
        watches = alerts.all_notes(db, "expected")
        for job_id in watches.keys() - ids:
            if not any(e.enabled and e.expect_success_every for e in self._on_any_node(job_id)):
                alerts.set_note(db, "expected", job_id, None)
        if new := set(ids) - watches.keys():
            with db.transaction():
                for job_id in new:
                    self._swap("expected", job_id, None, {"since": now})
            watches = alerts.all_notes(db, "expected")
        successes, paused = alerts.last_successes(db, ids), pauses.read(db, ids)
        for job_id, period in self._expecting.items():
            watch, success = watches.get(job_id, {"since": now}), successes.get(job_id)
            since = max(watch["since"], success or 0, paused.get(job_id, NEVER_PAUSED).until)
            is_told = "told_at" in watch and since == watch["since"]
            due = watch["told_at"] + REMIND_EVERY if is_told else since + period
            if due <= now and (job := self._office.definitions.get(job_id)):
                with db.transaction():
                    is_still_so = alerts.last_successes(db, [job_id]).get(job_id) == success
                    told = {"since": since, "told_at": now}
                    if is_still_so and self._swap("expected", job_id, watch, told):
                        self._office.tell([job], wording.overdue(job, since, success, now))
            # A success or a resume starts the period anew, and neither is seen from here.
            soonest = min(soonest, now + max(period, 1.0), due if due > now else math.inf)
        return soonest

    def _readers(self, ids: list[str]) -> list[Job]:
        jobs = (self._office.definitions.get(job_id) for job_id in ids)
        heard = [job for job in jobs if job and (job.notify or job.mail_to)]
        return heard or [self._office.everyone]

    def _check_files(self, now: float) -> None:
        """By the file's name, so that one bad file on ten nodes is one alert."""
        db, office = self._db, self._office
        known = alerts.all_notes(db, "broken")
        errors = {each.source: each.error for each in listings.with_errors(db, office.node)}
        for path, error in errors.items():
            old = known.get(name := os.path.basename(path))
            ids = (office.local.files.get(name) or {"ids": []})["ids"]
            readers = self._readers(ids)
            if not (readers[0].notify or readers[0].mail_to):
                continue
            if not old or now - old["told_at"] >= REMIND_EVERY:
                new = {"told_at": now, "ids": ids, "node": office.node}
                with db.transaction():
                    if self._swap("broken", name, old, new):
                        office.tell(readers, wording.broken(path, office.node, error or "", ids))
        broken = {*map(os.path.basename, alerts.broken_sources(db) if known else ())}
        for name in known.keys() - broken:
            old, exists = known[name], office.local.files.get(name) is not None
            if exists or old["node"] == office.node or not db.clustered:
                with db.transaction():
                    if self._swap("broken", name, old, None) and exists:
                        office.tell(self._readers(old["ids"]), wording.mended(name))
