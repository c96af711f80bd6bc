"""One plain answer to "why did it not run then?" and "why is it waiting?"."""

import math
import os
import shlex
from typing import Any, NamedTuple

from jobctl.api import runs, schedules, times
from jobctl.api.times import Window
from jobctl.api.waiting import Obstacle, Scene
from jobctl.api.workspace import Workspace
from jobctl.model import values
from jobctl.model.job import Job
from jobctl.model.planning import GRACE
from jobctl.model.schedule import runs_at_boot, schedule_of
from jobctl.model.values import format_duration
from jobctl.store import history, inquiries, listings, slots
from jobctl.store.inquiries import Brief

_LATE = 5.0


class Answer(NamedTuple):
    cause: str
    text: str
    advice: tuple[str, ...] = ()
    run: int | None = None
    blocked_by: int | None = None


class _Inquiry:
    def __init__(self, space: Workspace, job_id: str) -> None:
        self._space, self._db, self._scene = space, space.db, Scene(space)
        self.now = self._scene.now
        self._listed = listings.of_job(space.db, job_id)
        found = listings.find(space.db, job_id)
        self._is_defined = found is not None
        self.job = found or Job(id=job_id, timezone=space.places.timezone)
        self._schedule = schedule_of(self.job)

    def _at(self, moment: float) -> str:
        then, today = (values.to_datetime(each, self.job.timezone) for each in (moment, self.now))
        clock = f"{then:%H:%M:%S}" if then.second else f"{then:%H:%M}"
        return clock if then.date() == today.date() else f"{then:%Y-%m-%d} {clock}"

    def _waiting(self, run: Brief) -> Answer:
        cause, text, advice, holder = self._scene.obstacle(run)
        return Answer(cause, f"Run {run.id} is waiting: {text}.", advice, run.id, holder)

    def about_run(self, run: Brief, slot: float | None = None) -> Answer:
        if run.state in ("held", "queued"):
            return self._waiting(run)
        if run.state == "skipped":
            return self._skipped(run, slot or run.scheduled_at)
        logs = "logs", "--run", str(run.id)
        if run.started_at is None:
            why = f" ({run.reason})" if run.reason else ""
            text = f"Run {run.id} was cancelled{why} at {self._at(run.ended_at or 0)}"
            return Answer("cancelled", f"{text}, while it was waiting.", (), run.id)
        text = f"Run {run.id} started at {self._at(run.started_at)}"
        if run.attempt > 1:
            text += f" (attempt {run.attempt})"
        elif (late := run.started_at - run.scheduled_at) > _LATE:
            because = ", to catch up after downtime" * (run.origin == "catch_up")
            because = because or ", with jitter" * bool(self.job.jitter and run.slot)
            text += f" ({format_duration(late)} late{because})"
        took = format_duration(max(0.0, (run.ended_at or self.now) - run.started_at))
        if run.state == "running":
            return Answer("running", f"{text} and is still running, after {took}.", logs, run.id)
        detail = (run.error or run.reason or "").partition("\n")[0][:200].rstrip(".")
        ending = f"{'was ' * (run.state == 'cancelled')}{run.state} after {took}"
        text = f"{text} and {ending}{f': {detail}' * bool(detail)}."
        return Answer(run.state, text, () if run.state == "succeeded" else logs, run.id)

    def _skipped(self, run: Brief, slot: float) -> Answer:
        job, holder = self.job, None
        because = f"it was skipped ({run.reason})"
        if run.reason == "paused":
            because = "the job was paused"
        elif run.reason == "expired":
            because = "it expired while it was waiting"
        elif run.reason == "missed":
            because = "the daemon was down, or the machine slept or its clock jumped"
            because += f'; catch_up = "{job.catch_up}" passed over this slot'
        elif run.reason == "overlap":
            due = self._schedule.due(slot) if self._schedule else slot
            other = inquiries.unfinished_at(self._db, run, due)
            holder = other.id if other else None
            was = "unfinished"
            if other and other.attempt == 1 and (other.started_at or math.inf) > due:
                was = "waiting to start"
            elif other and (other.started_at or math.inf) <= due:
                was = "running"
            because = f"{f'run {holder}' if holder else 'an earlier run'} was still {was}"
            because += f', and overlap is "{job.overlap}"'
        text = f"It did not run at {self._at(slot)}: {because}."
        if run.slots > 1 and run.slot:
            span = f"{self._at(run.scheduled_at)} to {self._at(run.slot)}"
            text += f" In all, {run.slots:,} slots were skipped, from {span}."
        if run.reason == "paused" and job.id in self._scene.paused:
            return Answer("paused", f"{text} It still is paused.", ("resume", job.id), run.id)
        return Answer(run.reason or "skipped", text, (), run.id, holder)

    def _never(self) -> Answer | None:
        """Why no slot of it runs, whatever the time."""
        if self._is_defined and self.job.enabled:
            return None
        if self._is_defined:
            return Answer("disabled", "It has enabled = false.", ("edit", self.job.id))
        for each in self._listed:
            is_here = self._space.has_catalog and each.node == self._space.local.node_name
            if is_here and not os.path.lexists(each.source):
                return Answer("broken", f"Its file {each.source} is gone.", ("remove", self.job.id))
            text = f"Its file {each.source} does not load: {each.error}"
            return Answer("broken", text, ("edit", self.job.id))
        if inquiries.is_pushed_type(self._db, self.job.id):
            text = "No file defines it: producers push it, for outside workers."
            return Answer("not_scheduled", text, ("history", self.job.id))
        return Answer("removed", "The job has been removed.", ("history", self.job.id))

    def _unscheduled(self) -> Answer:
        if runs_at_boot(self.job):
            return Answer("not_scheduled", "It runs once after each boot, from the next boot on.")
        text = "It has no schedule, and runs only on demand."
        return Answer("not_scheduled", text, ("run", self.job.id))

    def _used_up(self) -> Answer | None:
        job = self.job
        if slots.standings(self._db, [job.id]).get(job.id, slots.NEW).exhausts(job):
            return Answer("ended", f"Its schedule has ended, with max_runs = {job.max_runs}.")
        return None

    def _stopped(self, moment: float) -> Obstacle | None:
        """What would keep a slot at that moment from running, as things stand."""
        if (pause := self._scene.paused.get(self.job.id)) and pause.holds(moment):
            text = f"the job is {self._scene.pause_text(pause)}"
            return Obstacle("paused", text, ("resume", self.job.id))
        return self._scene.outage(self.job.id)

    def at_present(self) -> Answer:
        db, job = self._db, self.job
        if waiting := inquiries.ready_heads(db, job.id) or inquiries.first_not_ready(db, job.id):
            return self._waiting(min(waiting))
        if running := [run for run in self._scene.running if run.job == job.id]:
            return self.about_run(running[0])
        if never := self._never() or self._used_up():
            return never
        if not job.scheduled:
            return self._unscheduled()
        if stopped := self._stopped(self.now):
            return Answer(stopped.cause, f"It does not run: {stopped.text}.", stopped.advice)
        if self._schedule is None:
            return self._unscheduled()
        if (slot := self._schedule.after(self.now)) is None:
            return Answer("ended", "Its schedule has no time left.", ("history", job.id))
        return Answer("idle", f"Nothing is waiting. Its next run is at {self._at(slot)}.")

    def at(self, window: Window) -> Answer:
        start, schedule = window.start, self._schedule
        if window.gap and schedule:
            moved = schedule.last(start - window.gap, start, 1) if schedule.fixed_time else []
            answer = self.at(Window(moved[0], 1) if moved else Window(start, window.length))
            return answer._replace(text=f"Daylight saving skipped that time. {answer.text}")
        end = start + window.length
        slot = schedule.after(math.nextafter(start, 0)) if schedule else None
        slot = slot if slot is not None and slot < end else None
        answers = []
        for scope in inquiries.scopes(self._db, self.job.id):
            run = inquiries.slot_from(self._db, self.job.id, scope, start)
            if run is None or run.state == "planned" or run.scheduled_at >= end:
                continue
            # A stretch of skipped slots also spans the times between them.
            if recorded := (run.scheduled_at if run.scheduled_at >= start else slot):
                answer = self.about_run(run, recorded)
                node = f"On {scope.partition('/')[0]}: " * self.job.every_node
                answers.append(answer._replace(text=node + answer.text))
        if answers:
            answers.sort(key=lambda answer: answer.cause == "succeeded")
            return answers[0]._replace(text=" ".join(answer.text for answer in answers))
        return self._never() or (self._unrecorded(slot) if slot else self._no_slot(start))

    def _no_slot(self, moment: float) -> Answer:
        if (schedule := self._schedule) is None:
            return self._unscheduled()
        job = self.job
        text = f"It {'was' if moment < self.now else 'is'} not scheduled at {self._at(moment)}: "
        text += f"it runs {schedules.in_english(job)} ({job.timezone})."
        if job.start and moment < job.start:
            text += f" Its schedule starts at {self._at(job.start)}."
        elif job.end and moment > job.end:
            text += f" Its schedule ends at {self._at(job.end)}."
        elif near := [
            *schedule.last(moment - 366 * 86400, moment, 1),
            *schedule.upcoming(moment, 1),
        ]:
            text += f" The nearest time is {self._at(min(near, key=lambda t: abs(t - moment)))}."
        return Answer("not_scheduled", text)

    def _unrecorded(self, slot: float) -> Answer:
        """A slot of today's schedule, of which the ledger knows nothing."""
        db, job, when = self._db, self.job, self._at(slot)
        own = self._space.local.jobs.get(job.id) if self._space.has_catalog else None
        if own and slot <= (since := own.get("since", 0.0)):
            text = f"It was added, enabled or given this schedule only at {self._at(since)}"
            return Answer("added_later", f"{text}, so {when} did not count.")
        later = [inquiries.slot_from(db, job.id, e, slot) for e in inquiries.scopes(db, job.id)]
        if any(run and run.state != "planned" for run in later):
            text = f"No record of {when} is left: it has been pruned, or the job is newer."
            return Answer("no_record", text, ("history", job.id))
        if ended := self._used_up():
            return ended
        due = self._schedule.due(slot) if self._schedule else slot
        if stopped := self._stopped(slot) or (due < self.now - GRACE and self._scene.trouble()):
            verb = "did not run" if due < self.now else "will not run"
            return Answer(stopped.cause, f"It {verb} at {when}: {stopped.text}.", stopped.advice)
        if due > self.now - GRACE:
            jitter = f" With its jitter, it starts at {self._at(due)}." * (due > slot)
            return Answer("due", f"Its run at {when} is still to come.{jitter}")
        return Answer("no_record", f"No daemon has accounted for {when} yet.", ("status",))

    def report(self, answer: Answer, moment: float | None) -> dict[str, Any]:
        broken = next((each for each in self._listed if each.error and each.definition), None)
        return {
            "job": self.job.id,
            "time": self._space.iso(moment, self.job.timezone),
            "cause": answer.cause,
            "answer": values.redact(answer.text),
            "run": answer.run,
            "blocked_by": answer.blocked_by,
            "advice": shlex.join(["jobctl", *answer.advice]) if answer.advice else None,
            "file_error": broken and f"{broken.source}: {broken.error}",
        }


def about_job(space: Workspace, job_id: str, when: str | None = None) -> dict[str, Any]:
    """What is holding the job up now, or what became of the slot at a time in the job's zone."""
    runs.check_known(space, job_id)
    inquiry = _Inquiry(space, job_id)
    if when is None:
        return inquiry.report(inquiry.at_present(), None)
    with values.naming("time", when):
        window = times.parse(when, inquiry.job.timezone, inquiry.now)
    return inquiry.report(inquiry.at(window), window.start)


def about_run(space: Workspace, run_id: int) -> dict[str, Any]:
    [run] = inquiries.by_id(space.db, [history.get(space.db, run_id).id])
    inquiry = _Inquiry(space, run.job)
    return inquiry.report(inquiry.about_run(run), run.scheduled_at)
