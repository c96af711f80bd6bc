"""The real scheduler and ledger under a clock that the test sets, with no processes."""

from jobctl.daemon.scheduler import Scheduler
from jobctl.model.config import Config
from jobctl.model.run import Outcome
from jobctl.store import claims, endings, slots
from jobctl.store.definitions import Definitions


class Simulation:
    def __init__(self, site, now):
        self.site, self.now = site, now
        self.db = site.space.db
        self.db.now = lambda: self.now
        self.started = []  # (job, slot, when)
        self.restart()

    def restart(self, boot="first boot"):
        """As after a crash: nothing is saved on the way out."""
        self.site.space.sync(whole=[path.name for path in self.site.jobs_dir.iterdir()])
        self.scheduler = Scheduler(self.site.space.local, self.db, boot)
        self._definitions = Definitions(self.site.space.local)
        self._node = self.site.space.local.node_name

    def run_until(self, end):
        while True:
            look_at = self.scheduler.tick(self.now)
            if look_at > self.now:
                self._run_what_is_due()
                planned = [due for _, _, due in slots.upcoming(self.db, self.now)]
                if self.now >= end:
                    return
                self.now = min(look_at, end, *planned[:1])

    def _run_what_is_due(self):
        """Every run succeeds in no time."""
        db, find, by = self.db, self._definitions.get, endings.Reporter("runner", self._node)
        claimant = claims.Claimant(*by[:2], Config(), lambda lane: find(lane.job), 8, 1000)
        with db.transaction():
            self._definitions.refresh()
            slots.admit(db, find, self._node, self.now)
            while grants := claims.claim(db, claimant, self.now)[0]:
                for job, _, [claim] in grants:
                    self.started.append((job.id, claim.scheduled_at, self.now))
                    outcome = Outcome(claim.id, claim.attempt, self.now, self.now)
                    endings.succeed(db, by, job, [outcome], 0)

    def slots(self, job):
        return [slot for name, slot, _ in self.started if name == job]

    def skipped(self, job):
        return [(run.reason, run.count) for run in self.site.runs(job, "skipped")]
