"""why."""

from typing import Annotated

import typer

from jobctl.api import why as api
from jobctl.api.workspace import Workspace
from jobctl.cli import output
from jobctl.cli.options import Json, job_argument, option
from jobctl.errors import InvalidInput


def why(
    space: Workspace,
    job_id: Annotated[str | None, job_argument("A job.")] = None,
    when: Annotated[
        list[str] | None,
        typer.Argument(metavar="TIME", description="As 03:00, friday 3pm or a date, in its zone."),
    ] = None,
    run: Annotated[int | None, option("--run", metavar="RUN", text="Ask about one run.")] = None,
    as_json: Json = False,
) -> None:
    """Say why a job is waiting, or what became of its run at a given time.

    Example: jobctl why backup yesterday 03:00
    """
    if (job_id is None) == (run is None):
        raise InvalidInput("name either a job, or a run with --run")
    space.sync()
    if run is not None:
        report = api.about_run(space, run)
    else:
        report = api.about_job(space, job_id or "", " ".join(when) if when else None)
    if as_json:
        output.print_json(report)
        return
    output.prose(report["answer"])
    if report["advice"]:
        output.say(("Try: ", "dim"), report["advice"])
    if report["file_error"]:
        output.warn(f"{report['file_error']}; its last good definition stands")
