"""import."""

import contextlib
import os
import shlex
from collections import defaultdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jobctl.api import schedules
from jobctl.api.workspace import Workspace
from jobctl.catalog.locating import locate
from jobctl.cli import output, wording
from jobctl.cli.jobs import note_if_unserved
from jobctl.cli.options import Json, Where, option
from jobctl.model.values import counted, redact

if TYPE_CHECKING:
    from jobctl.api.importing import Line

_MOST_LINES_NAMED = 3


def _row(line: Line, now: float) -> dict[str, Any]:
    job = line.job
    return {
        "id": job.id,
        "crontab": line.crontab,
        "line_number": line.entry.line_number,
        "line": redact(line.entry.line),
        "new": line.keys is not None,
        "source": job.source,
        "schedule": job.written,
        "in_english": schedules.in_english(job),
        "timezone": job.timezone,
        "next_runs": [at.isoformat() for at in schedules.times(job, schedules.coming(job, now), 3)],
        "warnings": [*map(redact, line.warnings)],
    }


def _show_beside_line(row: dict[str, Any]) -> None:
    place = f"{row['crontab']}:{row['line_number']}  "
    output.say((place, "dim"), row["line"].strip().replace("\t", " "))
    known = "" if row["new"] else " (imported before)"
    output.say("  ", (row["id"], "bold"), f"{known} runs {row['in_english']}")
    if times := [wording.moment(at)[:16] for at in row["next_runs"]]:
        output.say((f"  next: {', '.join(times)} ({row['timezone']})", "dim"))


def _warn(rows: list[dict[str, Any]]) -> None:
    """What is wrong with a whole file, or with this host, is said once."""
    places = defaultdict(list)
    for row in rows:
        for warning in row["warnings"]:
            places[row["crontab"], warning].append(str(row["line_number"]))
    for (name, warning), numbers in places.items():
        named, more = numbers[:_MOST_LINES_NAMED], len(numbers) - _MOST_LINES_NAMED
        lines = f"line{'s' * (len(numbers) > 1)} {', '.join(named)}"
        output.warn(f"{name}, {lines}{f' and {more} more' * (more > 0)}: {warning}")


def _steps(where: Where, resume: list[str], system: bool, user: str | None) -> list[str]:
    if not resume:
        return []
    stop = "Comment out the imported lines in their files"
    if not system:
        stop = shlex.join(["crontab", *(["-u", user] if user else []), "-e"])
        stop += "  # and comment out the imported lines"
    for name, given in where._asdict().items():
        if given:
            place = redact(given) if name == "database" else os.path.abspath(given)
            resume = [*resume, f"--{name.replace('_', '-')}", place]
    return [stop, shlex.join(["jobctl", "resume", *resume])]


def import_crontab(
    where: Where,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", description="- is stdin. Default: `crontab -l`."),
    ] = None,
    system: Annotated[
        bool, option("--system", text="Lines name a user. Default: /etc/crontab and /etc/cron.d.")
    ] = False,
    user: Annotated[
        str | None, option(metavar="NAME", text="It is this user's crontab, and runs as them.")
    ] = None,
    dry_run: Annotated[
        bool, option("--dry-run", text="Show each line beside its job, and write nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Turn a crontab's lines into jobs that do just what cron did.

    The jobs are paused, because cron is still running those lines. The crontab is never changed,
    and importing it again adds only what is new.
    """
    from jobctl.api import importing

    crontabs = importing.read(files or (), system, user)
    with contextlib.closing(Workspace(locate(*where))) as space:
        lines = importing.plan(space.for_files() if dry_run else space, crontabs, system, user)
        steps = []
        if not dry_run:
            importing.save(space, lines)
            steps = _steps(where, importing.to_resume(space, lines), system, user)
        rows = [_row(line, space.db.now()) for line in lines]
        if as_json:
            output.print_json({"dry_run": dry_run, "jobs": rows, "steps": steps})
        else:
            _report(rows, dry_run, space.places.jobs_dir, steps)
        if steps:
            note_if_unserved(space)


def _report(rows: list[dict[str, Any]], dry_run: bool, jobs_dir: str, steps: list[str]) -> None:
    new = [row for row in rows if row["new"]]
    if dry_run:
        for row in rows:
            _show_beside_line(row)
    elif new:
        cells = [(str(r["line_number"]), (r["id"], "bold"), r["schedule"] or "-") for r in new]
        output.table(("LINE", "ID", "SCHEDULE"), cells)
    _warn(rows)
    known = f"; {len(rows) - len(new):,} imported before" * (len(new) < len(rows))
    verb = "Would import" if dry_run else "Imported"
    output.say(f"{verb} {counted(len(new), 'job')} into {jobs_dir}{known}")
    if steps:
        output.say("The jobs are paused, because cron still runs them. To finish the move:")
    for number, step in enumerate(steps, 1):
        output.say(f"  {number}. ", (step, "bold"))
