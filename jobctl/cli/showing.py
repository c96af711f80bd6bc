"""show."""

import json
import shlex
from collections.abc import Iterator
from typing import Annotated, Any

from jobctl.api import jobs, runs
from jobctl.api.workspace import Workspace
from jobctl.cli import output, wording
from jobctl.cli.options import Json, job_argument, option
from jobctl.errors import InvalidInput
from jobctl.model.arguments import shape_name
from jobctl.model.values import format_duration, format_size

_MARKS = {"succeeded": "✓", "failed": "✗", "cancelled": "○", "skipped": "·"}
_IN_THE_HEADING = ("description", "cron", "every", "at", "timezone")
_DURATIONS = ("jitter", "timeout", "kill_grace", "backoff", "keep", "keep_success")
_LONGEST_VALUE = 2000


def show(
    space: Workspace,
    job_id: Annotated[str | None, job_argument("A job.", "ID")] = None,
    run: Annotated[int | None, option("--run", metavar="RUN", text="Show a run instead.")] = None,
    as_json: Json = False,
) -> None:
    """Show a job with its recent outcomes, or a run with its attempts and children."""
    if run is not None:
        details = runs.details(space, run)
    elif job_id is not None:
        (files := space.for_files()).sync()
        runs.check_known(files, job_id)
        details = jobs.details(files, job_id)
    else:
        raise InvalidInput("name a job, or a run with --run")
    (output.print_json if as_json else _show_job if run is None else _show_run)(details)


def _value(key: str, value: Any) -> str:
    if key == "command" and isinstance(value, list):
        return shlex.join(value)
    if isinstance(value, float) and (key in _DURATIONS or key == "expect_success_every"):
        return format_duration(value)
    if key in ("log_limit", "memory_limit"):
        return format_size(value)
    if isinstance(value, list):
        return ", ".join(_value(key, each) for each in value)
    return value if isinstance(value, str) else _json(value)


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (see --json)"


def _cost(seconds: float | None, cpu: float | None, memory: int | None) -> str:
    parts = [] if seconds is None else [format_duration(seconds)]
    parts += [] if cpu is None else [f"{format_duration(cpu)} of CPU"]
    return ", ".join(parts + ([f"{format_size(memory)} at its peak"] if memory else []))


def _show_job(job: dict[str, Any]) -> None:
    output.say((job["id"], "bold"), f"  {job['description']}" if job["description"] else "")
    written = f"{job['schedule']}: " if job["kind"] == "cron" else ""
    zone = f" ({job['timezone']})" if job["kind"] else ""
    until = f"until {wording.long_moment(job['paused_until'])}" if job["paused_until"] else "yes"
    takes = (job["parameters"] or {}).get("fields", {})
    cost = job["typical_duration"], job["typical_cpu"], job["peak_memory"]
    output.fields(
        [
            ("error", job["error"] and (job["error"], "red")),
            ("schedule", job["keys"] and written + job["in_english"] + zone),
            ("paused", job["paused"] and (until, "yellow")),
            ("next", job["next_run"] and wording.long_moment(job["next_run"])),
            ("source", job["source"]),
            ("takes", ", ".join(f"{name}: {shape_name(shape)}" for name, shape in takes.items())),
            *((k, _value(k, v)) for k, v in job["keys"].items() if k not in _IN_THE_HEADING),
            ("nodes", ", ".join(job["nodes"]) if len(job["nodes"]) > 1 else None),
            ("runs", ", ".join(f"{n:,} {state}" for state, n in job["totals"].items())),
            ("typically", _cost(*cost)),
        ]
    )
    if job["recent"]:
        marks = [(_MARKS[run["state"]], wording.STYLES[run["state"]]) for run in job["recent"]]
        output.say(("Recent, the newest last: ", "dim"), *marks)


def _show_run(run: dict[str, Any]) -> None:
    remark = wording.remark(run)
    heading = (f"Run {run['id']} of {run['job']}", "bold"), "  ", wording.state(run["state"])
    output.prose(*heading, f"  {remark}" if remark else "")
    times = "scheduled_at", "last_slot", "due_at", "expires_at", "started_at", "ended_at"
    output.fields(
        [
            *(
                (key.removesuffix("_at"), run[key] and wording.long_moment(run[key]))
                for key in times
            ),
            ("took", _cost(run["duration"], run["cpu"], run["memory"])),
            ("exit code", None if run["exit_code"] is None else str(run["exit_code"])),
            ("queue", f"{run['queue']}, priority {run['priority']}"),
            ("node", run["node"]),
            ("key", run["key"]),
            ("parent", run["parent"] and f"run {run['parent']}"),
            ("args", run["args"] and _json(run["args"])),
            ("result", None if run["result"] is None else _json(run["result"])),
            *(
                (
                    f"attempt {each['attempt']}",
                    f"{wording.moment(each['ended_at'])}  {each['error']}",
                )
                for each in run["attempts"]
            ),
        ]
    )
    for line in ["", *run["traceback"].splitlines()] if run["traceback"] else ():
        output.say(line)
    if run["children"]:
        output.say()
        for cells in _tree(run, "", ""):
            output.say(*cells)


def _tree(run: dict[str, Any], branch: str, indent: str) -> Iterator[tuple[output.Cell, ...]]:
    hook = " (hook)" if run["origin"] == "hook" else ""
    yield (
        (branch, "dim"),
        f"{run['id']} {run['job']}{hook}  ",
        wording.state(run["state"]),
        f"  {wording.took(run)}  {wording.remark(run)}".rstrip(),
    )
    for child in run["children"]:
        is_last = child is run["children"][-1] and not run["more_children"]
        yield from _tree(child, indent + "├└"[is_last] + "─ ", indent + "│ "[is_last] + "  ")
    if run["more_children"]:
        yield ((f"{indent}└─ and {run['more_children']:,} more", "dim"),)
