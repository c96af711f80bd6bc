"""What keeps a waiting run from starting. It mirrors the checks that a claim makes."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from jobctl.api.reservations import undefined
from jobctl.api.workspace import Workspace
from jobctl.model.job import Job
from jobctl.model.planning import FOREVER, Pause
from jobctl.model.run import Lane
from jobctl.model.values import counted, format_duration
from jobctl.store import history, inquiries, listings, pauses, rates, runners
from jobctl.store.inquiries import Brief

_SILENT_AFTER = 10.0


class Obstacle(NamedTuple):
    cause: str
    text: str  # completes "it is waiting: …"
    advice: tuple[str, ...] = ()  # the arguments of a jobctl command that helps
    blocked_by: int | None = None


class Scene:
    """The ledger at one moment, for any number of questions."""

    def __init__(self, space: Workspace) -> None:
        self._space, self._db, self._config = space, space.db, space.config
        self.now = space.db.now()
        self.paused = pauses.in_force(space.db, self.now)

    @cached_property
    def running(self) -> list[Brief]:
        return inquiries.running(self._db)

    @cached_property
    def nodes_up(self) -> set[str]:
        """Of a cluster."""
        daemons = (each for each in runners.registered(self._db) if each.kind == "daemon")
        return {each.node for each in daemons if self.now - each.seen_at < _SILENT_AFTER}

    def _job(self, job_id: str) -> Job | None:
        db = self._db
        if job := listings.find(db, job_id):
            return job
        is_pushed = not listings.of_job(db, job_id) and inquiries.is_pushed_type(db, job_id)
        return undefined(job_id) if is_pushed else None

    def outage(self, job_id: str, node: str = "") -> Obstacle | None:
        """Why no daemon would start this job now."""
        if self._db.clustered:
            listed = listings.of_job(self._db, job_id)
            nodes = {node} if node else {each.node for each in listed if each.definition}
            if nodes.isdisjoint(self.nodes_up):
                names = ", ".join(sorted(nodes))
                return Obstacle("daemon_down", f"no daemon is running on {names}", ("nodes",))
        elif not self._space.daemon():
            return Obstacle("daemon_down", "no daemon is running", ("daemon",))
        return None

    def trouble(self) -> Obstacle | None:
        if (daemon := self._space.daemon()) and daemon.problems:
            return Obstacle("unhealthy", daemon.problems[0], ("status",))
        return None

    def pause_text(self, pause: Pause) -> str:
        left = format_duration(max(1, round(pause.until - self.now)))
        return "paused" if pause.until >= FOREVER else f"paused for another {left}"

    def obstacle(self, run: Brief) -> Obstacle:
        return next(self._obstacles(run, run.lane))

    def _obstacles(self, run: Brief, lane: Lane) -> Iterator[Obstacle]:
        if run.state == "held":
            yield Obstacle("approval", "it needs approval", ("approve", str(run.id)))
        if not (job := self._job(run.job)):
            yield Obstacle("undefined", "no file defines its job", ("check",))
            return
        if pause := self.paused.get(pauses.queue_gate(lane.queue)):
            text = f"the queue {lane.queue} is {self.pause_text(pause)}"
            yield Obstacle("queue_paused", text, ("resume", "--queue", lane.queue))
        if (pause := self.paused.get(job.id)) and lane.kind != "call":
            yield Obstacle("paused", f"the job is {self.pause_text(pause)}", ("resume", job.id))
        if run.due_at and run.due_at > self.now:
            span = format_duration(max(1, round(run.due_at - self.now)))
            if run.attempt > 1:
                text = f"attempt {run.attempt - 1} failed, and the next is due in {span}"
                yield Obstacle("retry", text, ("logs", "--run", str(run.id)))
            yield Obstacle("delayed", f"it is due in {span}")
        if not job.remote and (outage := self.outage(job.id, lane.node)):
            yield outage
        yield from self._limits(job, lane)
        if job.remote:
            yield Obstacle("remote", f"no outside worker has fetched from the queue {lane.queue}")
        yield from self._capacity(lane)
        yield self.trouble() or Obstacle("ready", "nothing holds it back, and its turn is coming")

    def _limits(self, job: Job, lane: Lane) -> Iterator[Obstacle]:
        holders = history.lock_holders(self._db) if job.lock else {}
        for name in job.lock:
            if holder := holders.get(name):
                text = f"the lock {name} is held by run {holder}"
                owner = history.job_of(self._db, holder)
                yield Obstacle("lock", f"{text} of {owner}", ("show", "--run", str(holder)), holder)
        own = [run for run in self.running if run.job == job.id and lane.node in ("", run.node)]
        if job.at_once and len(own) >= job.at_once:
            others = f" with {counted(len(own) - 1, 'other')}" * (len(own) > 1)
            text = f"run {own[0].id} is still running{others}, and concurrency is {job.at_once}"
            yield Obstacle("concurrency", text, ("show", "--run", str(own[0].id)), own[0].id)
        for run in own if lane.kind == "catch_up" else ():
            if run.lane == lane:
                text = f"catch-up runs take turns, and run {run.id} is still running"
                yield Obstacle("concurrency", text, (), run.id)
        most = self._config.queue(lane.queue).concurrency
        if most and sum(run.lane.queue == lane.queue for run in self.running) >= most:
            text = f"the queue {lane.queue} is full, at {counted(most, 'run')} at once"
            yield Obstacle("queue_full", text, ("top",))
        for name, rate in self._config.rates(job.id, job.rate_limit, lane.queue).items():
            allowed, grows_at = rates.allowance(self._db, name, rate, self.now)
            if not allowed:
                span = format_duration(max(1, round(grows_at - self.now)))
                yield Obstacle("rate_limit", f"the rate limit {rate} ({name}) opens in {span}")

    def _capacity(self, lane: Lane) -> Iterator[Obstacle]:
        """Only this node's settings are known here."""
        if not self._space.is_owner:
            return
        config, node = self._config, self._space.local.node_name
        if self._db.clustered and self.nodes_up != {node}:
            text = "no node that serves its queue has had a free worker yet"
            yield Obstacle("workers", text, ("nodes",))
        if config.only_queues and lane.queue not in config.only_queues:
            served = ", ".join(config.only_queues)
            yield Obstacle("queue_unserved", f"the daemon serves {served}, and not {lane.queue}")
        here = [run for run in self.running if run.node == node]
        if not lane.scheduled and sum(not run.lane.scheduled for run in here) >= config.workers:
            text = f"every worker is busy (workers = {config.workers})"
            yield Obstacle("workers", text, ("top",))
        if len(here) >= config.max_running:
            text = f"the node is full (max_running = {config.max_running})"
            yield Obstacle("max_running", text, ("top",))
