"""How times, states and counts are shown."""

import time
from datetime import datetime
from typing import Any

from jobctl.cli.output import Cell
from jobctl.model.values import format_duration

STYLES = {
    "succeeded": "green",
    "failed": "bold red",
    "running": "cyan",
    "held": "magenta",
    "queued": "blue",
    "cancelled": "yellow",
    "skipped": "yellow",
}


def state(name: str | None) -> Cell:
    return (name, STYLES[name]) if name else ("-", "dim")


def moment(iso: str | None) -> str:
    """The date and time in the zone that the text is in."""
    return iso[:19].replace("T", " ") if iso else "-"


def distance(iso: str) -> str:
    ahead = datetime.fromisoformat(iso).timestamp() - time.time()
    span = format_duration(max(1, round(abs(ahead))))
    return f"in {span}" if ahead > 0 else f"{span} ago"


def long_moment(iso: str) -> str:
    return f"{datetime.fromisoformat(iso):%a %Y-%m-%d %H:%M:%S %z} ({distance(iso)})"


def took(run: dict[str, Any]) -> str:
    if run["state"] == "running":
        began = datetime.fromisoformat(run["started_at"]).timestamp()
        return format_duration(max(0.0, time.time() - began))
    return "-" if run["duration"] is None else format_duration(run["duration"])


def remark(run: dict[str, Any]) -> str:
    """The one thing worth knowing about a run, beyond its state."""
    parts = []
    if run["state"] == "skipped" and run["count"] > 1:
        parts.append(f"{run['reason']}, {run['count']:,} slots")
    elif run["state"] == "failed" and run["error"]:
        parts.append(run["error"].partition("\n")[0])
    elif run["reason"]:
        parts.append(run["reason"])
    elif run["due_at"]:
        parts.append(f"due {distance(run['due_at'])}")
    elif run["state"] == "running" and run["progress"] is not None:
        parts.append(f"{run['progress']:.0%} {run['progress_message'] or ''}".rstrip())
    if run["origin"] == "catch_up":
        parts.append("catch-up")
    if run["attempt"] > 1:
        parts.append(f"attempt {run['attempt']}")
    if run["rerun_as"]:
        parts.append(f"rerun as {run['rerun_as']}")
    return ", ".join(parts)
