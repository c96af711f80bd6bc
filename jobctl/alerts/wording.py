"""What alerts say."""

import os
import shlex
from typing import Any, NamedTuple

from jobctl.model.job import Job
from jobctl.model.values import counted, format_duration, redact, to_datetime
from jobctl.store import events
from jobctl.store.database import Database
from jobctl.system.text import harmless, printable

_TAIL_LINES, _TAIL_BYTES = 30, 4096
_OUTPUT_BYTES = 64 << 10
_CUT = "[…]\n"

type Ending = dict[str, Any]
"""A runner's event: the fields of an Outcome, with job, state and node."""


class Alert(NamedTuple):
    kind: str  # failure, warning, success or info
    title: str
    text: str
    log: str = ""  # apart from the text, because it is what gives way in a short message


def log_of(db: Database, ending: Ending, is_whole: bool) -> str:
    """The end of the attempt's output. `is_whole` asks for as much as a mail can sensibly hold."""
    most, data, cursor = _OUTPUT_BYTES if is_whole else _TAIL_BYTES, b"", 1 << 62
    while len(data) <= most and (page := events.before(db, ending["run"], events.OUTPUT, cursor)):
        own = [event.data for event in page if event.attempt == ending["attempt"]]
        data, cursor = b"".join(reversed(own)) + data, page[-1].id
        if page[-1].attempt < ending["attempt"]:
            break
    # Redacted before it is cut, which could part a password from its URL.
    text = redact(data[-2 * most :].decode(errors="replace"))
    kept = text[-most:] if is_whole else "".join(text[-most:].splitlines(True)[-_TAIL_LINES:])
    return _CUT * (len(kept) < len(text) or len(data) > 2 * most) + harmless(kept)


def _time(moment: float, job: Job) -> str:
    return f"{to_datetime(moment, job.timezone):%Y-%m-%d %H:%M:%S %Z}"


def _alert(kind: str, title: str, lines: list[str], log: str = "") -> Alert:
    text = "\n".join(printable(redact(line)) for line in lines if line)
    return Alert(kind, printable(f"[jobctl] {title}"), text, log)


def _facts(job: Job, ending: Ending) -> list[str]:
    took = max(0.0, ending["ended_at"] - (ending["started_at"] or ending["ended_at"]))
    attempt = f" in attempt {ending['attempt']}" * (ending["attempt"] > 1)
    error = (ending["error"] or "").partition("\n")[0][:300]
    return [
        job.description[:300],
        f"Run {ending['run']} {_verb(ending)} after {format_duration(took)}{attempt}"
        + (f": {error}" if error else ""),
        f"It ended at {_time(ending['ended_at'], job)} on {ending['node']}.",
        f"Full log: jobctl logs --run {ending['run']}",
    ]


def _verb(ending: Ending) -> str:
    return "was cancelled" if ending["state"] == "cancelled" else str(ending["state"])


def ended(job: Job, ending: Ending, log: str) -> Alert:
    kind = {"failed": "failure", "cancelled": "warning"}.get(ending["state"], "success")
    return _alert(kind, f"{job.id} {_verb(ending)}", _facts(job, ending), log)


def _streak(job: Job, failing: dict[str, Any]) -> str:
    return f"{counted(failing['count'], 'failure')} since {_time(failing['since'], job)}"


def still_failing(job: Job, failing: dict[str, Any], log: str) -> Alert:
    lines = [f"No success after {_streak(job, failing)}.", *_facts(job, failing["last"])]
    return _alert("failure", f"{job.id} is still failing", lines, log)


def recovered(job: Job, ending: Ending, failing: dict[str, Any] | None) -> Alert:
    lines = [f"It works again, after {_streak(job, failing)}." if failing else ""]
    return _alert("success", f"{job.id} recovered", lines + _facts(job, ending))


def overdue(job: Job, since: float, last_success: float | None, now: float) -> Alert:
    lines = [
        job.description[:300],
        f"A success is expected every {format_duration(job.expect_success_every or 0)}.",
        f"The last was at {_time(last_success, job)}." if last_success else "It has had none.",
        f"To see why: {shlex.join(['jobctl', 'why', job.id])}",
    ]
    title = f"{job.id} has not succeeded for {format_duration(now - since)}"
    return _alert("failure", title, lines)


def broken(path: str, node: str, error: str, ids: list[str]) -> Alert:
    kept = f"The last good definition stands for: {', '.join(ids)[:300]}" if ids else ""
    title = f"{os.path.basename(path)} does not load"
    return _alert("failure", title, [f"{path} on {node}: {error[:1000]}", kept])


def mended(name: str) -> Alert:
    return _alert("success", f"{name} loads again", [f"The error in {name} is gone."])
