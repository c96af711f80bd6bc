"""check."""

import os
from collections import Counter, defaultdict
from typing import Annotated

import typer

from jobctl.api import checking
from jobctl.cli import output
from jobctl.cli.options import Json
from jobctl.model.values import counted
from jobctl.store.places import Places

_STYLES = {"ignored": "dim", "warning": "yellow", "error": "bold red"}


def _show(findings: list[checking.Finding], jobs_dir: str) -> None:
    """The worst come last, where the eye is. What many files share is said once."""
    for level, style in _STYLES.items():
        subjects = defaultdict(list)
        for _, path, job, message in (each for each in findings if each.level == level):
            name = path.removeprefix(jobs_dir + os.sep)
            is_named = job in (None, os.path.splitext(os.path.basename(name))[0])
            subjects[message].append(name if is_named else f"{name} ({job})")
        for message, names in subjects.items():
            about = f"{', '.join(names)}: ", "bold"
            output.prose((f"{level}: ", style), about, message, stderr=level != "ignored")


def check(
    places: Places,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", description="Or directories. Default: all job files."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Validate job files, and try each job's environment. No job is run.

    Exits with 2 if there is an error. Warnings do not change the exit status.
    """
    findings = checking.check(places, files or ())
    levels = Counter(finding.level for finding in findings)
    if as_json:
        output.print_json([finding._asdict() for finding in findings])
    else:
        _show(findings, places.jobs_dir)
        loaded = counted(len({finding.job for finding in findings} - {None}), "job")
        counts = (counted(levels[level], level) for level in ("error", "warning"))
        output.say(", ".join([loaded, *counts]))
    if levels["error"]:
        raise typer.Exit(2)
