"""Turns the runners' events into letters.

One transaction takes an event, changes the job's note and stores the letters. So each event counts
once, whichever node gets to it and whatever crashes.
"""

from collections.abc import Iterator

from jobctl.alerts import wording
from jobctl.alerts.delivering import LIFETIMES
from jobctl.alerts.office import Office, subject
from jobctl.alerts.wording import Ending
from jobctl.model.job import Job
from jobctl.store import alerts
from jobctl.store.alerts import Posted

_SIGNALS = {"succeeded": "", "failed": "fail", "cancelled": "fail"}


def decide(office: Office) -> Iterator[None]:
    """Yields after each page, so that a flood of events holds up no letter."""
    for page in alerts.events(office.db):
        ours = [(e, office.definitions.get(e.data["job"])) for e in page]
        if ours := [(event, job) for event, job in ours if _is_ours(office, event, job)]:
            logs = [_log(office, event, job) for event, job in ours]  # not under the write lock
            with office.db.transaction():
                taken = alerts.consume(office.db, [event.id for event, _ in ours])
                for (event, job), log in zip(ours, logs, strict=True):
                    if job and event.id in taken:
                        _handle(office, event, job, log)
            yield


def _is_ours(office: Office, event: Posted, job: Job | None) -> bool:
    """Every node takes a shared job's events, which keeps them in order when one node is down."""
    if not (job and job.alerts):
        return event.node == office.node or not office.db.clustered
    return not job.every_node or office.stands_in_for(event.node)


def _log(office: Office, event: Posted, job: Job | None) -> str:
    state = event.data.get("state")
    if not (job and (job.notify or job.mail_to) and state in _SIGNALS):
        return ""
    if job.notify_on == "failure" and state != "failed":
        return ""
    return wording.log_of(office.db, event.data, is_whole=job.notify_on == "output")


def _handle(office: Office, event: Posted, job: Job, log: str) -> None:
    signal = "start" if event.data["event"] == "start" else _SIGNALS.get(event.data["state"])
    if signal is None:  # it will be retried
        return
    if office.db.now() - event.at < LIFETIMES["ping_url"]:
        office.ping(job, event.node, signal)
    if signal != "start":
        _on_end(office, job, event.data | {"node": event.node}, log)


def _on_end(office: Office, job: Job, ending: Ending, log: str) -> None:
    db, node = office.db, ending["node"]
    about = subject(job, node)
    failing = alerts.note(db, "failing", about)
    if job.notify_on == "always" or (job.notify_on == "output" and log):
        office.tell([job], wording.ended(job, ending, log), node)
    if ending["state"] == "failed" and job.notify_on == "failure":
        if not failing:
            office.tell([job], wording.ended(job, ending, log), node)
            failing = {"since": ending["ended_at"], "count": 0, "told_at": db.now()}
        last = ending | {"error": (ending["error"] or "")[:300]}
        alerts.set_note(
            db, "failing", about, failing | {"count": failing["count"] + 1, "last": last}
        )
    elif ending["state"] == "succeeded":
        watch = alerts.note(db, "expected", job.id) or {}
        was_overdue = "told_at" in watch and ending["ended_at"] > watch["since"]
        if was_overdue:
            alerts.set_note(db, "expected", job.id, {"since": ending["ended_at"]})
        if failing:
            alerts.set_note(db, "failing", about, None)
        if (failing or was_overdue) and job.notify_on != "always":
            office.tell([job], wording.recovered(job, ending, failing), node)
