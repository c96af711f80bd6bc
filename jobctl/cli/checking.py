"""check."""

import os
from collections import Counter
from typing import Annotated

import typer

from jobctl.api import checking
from jobctl.cli import output
from jobctl.cli.options import Json
from jobctl.model.values import counted
from jobctl.store.places import Places

_STYLES = {"ignored": "dim", "warning": "yellow", "error": "bold red"}


def show_findings(findings: list[checking.Finding], jobs_dir: str) -> None:
    """The worst come last, where the eye is."""
    for level, style in _STYLES.items():
        for _, path, job, message in (each for each in findings if each.level == level):
            name = path.removeprefix(jobs_dir + os.sep)
            about = f"{name} ({job})" if job and job != os.path.splitext(name)[0] else name
            (output.say if level == "ignored" else output.note)(
                (f"{level}: ", style), (f"{about}: ", "bold"), message
            )


def check(
    places: Places,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", description="Default: the config and all job files."),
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
        show_findings(findings, places.jobs_dir)
        loaded = counted(len({finding.job for finding in findings} - {None}), "job")
        counts = (counted(levels[level], level) for level in ("error", "warning"))
        output.say(", ".join([loaded, *counts]))
    if levels["error"]:
        raise typer.Exit(2)
