"""history, cancel, rerun and approve."""

from typing import Annotated

import typer

from jobctl.api import runs
from jobctl.api.workspace import Workspace
from jobctl.cli import output, wording
from jobctl.cli.jobs import note_if_unserved
from jobctl.cli.options import Json, RunIds, complete_job, job_argument, option, run_ids
from jobctl.errors import InvalidInput, JobctlError
from jobctl.model.values import counted

State = Annotated[
    str | None,
    option(
        "--state",
        metavar="STATE",
        text="held, queued, running, succeeded, failed, cancelled or skipped.",
        autocompletion=lambda: [*wording.STYLES],
    ),
]
Queue = Annotated[str | None, option("--queue", metavar="NAME", text="Runs in this queue.")]
Since = Annotated[
    str | None, option("--since", metavar="WHEN", text="As 2h, 03:00, yesterday or 2030-06-01.")
]


def history(
    space: Workspace,
    job_id: Annotated[str | None, job_argument("Default: all jobs.", "ID")] = None,
    state: State = None,
    queue: Queue = None,
    since: Since = None,
    limit: Annotated[
        int, option("--limit", "-n", metavar="N", text="At most so many.", ge=0, le=runs.MOST)
    ] = 50,
    as_json: Json = False,
) -> None:
    """List runs, the newest first. Skipped and missed slots are there too."""
    matches = runs.search(space, job_id, state, queue, since, limit)
    found = [runs.summary(space, run) for run in matches]
    if as_json:
        output.print_json(found)
    elif not found:
        output.note("No runs.")
    else:
        cells = [
            (
                str(run["id"]),
                (run["job"], "bold"),
                wording.state(run["state"]),
                wording.moment(run["started_at"] or run["scheduled_at"])[5:],
                wording.took(run),
                wording.remark(run)[:200],
            )
            for run in found
        ]
        output.table(("RUN", "JOB", "STATE", "TIME", "TOOK", ""), cells, cut_last=True)


def cancel(space: Workspace, ids: RunIds, as_json: Json = False) -> None:
    """Cancel runs and the runs that they called. A running one is ended as by a timeout."""
    before = runs.cancel(space, run_ids(ids))
    if as_json:
        output.print_json({"cancelled": [run.id for run in before if not run.ended]})
    for run in () if as_json else (run for run in before if not run.ended):
        output.say(
            f"{'Ending' if run.state == 'running' else 'Cancelled'} run {run.id} of {run.job}"
        )
    if late := [f"run {run.id} had already ended ({run.state})" for run in before if run.ended]:
        raise JobctlError("\n".join(late))


def approve(space: Workspace, ids: RunIds, as_json: Json = False) -> None:
    """Let held runs start."""
    runs.approve(space, numbers := run_ids(ids))
    if as_json:
        output.print_json({"approved": numbers})
    else:
        output.say(f"Approved {counted(len(ids), 'run')}")


def rerun(
    space: Workspace,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="RUN...", description="Runs that have ended.")
    ] = None,
    job_id: Annotated[
        str | None,
        option("--job", metavar="ID", text="Runs of this job.", autocompletion=complete_job),
    ] = None,
    state: State = None,
    queue: Queue = None,
    since: Since = None,
    as_json: Json = False,
) -> None:
    """Queue runs again, as new runs with the same arguments, and print the new ids.

    Name the runs, or choose them with filters. Filters choose failed runs unless --state says
    otherwise, and leave out those that have been rerun before.
    """
    if bool(ids) == any((job_id, state, queue, since)):
        raise InvalidInput("name runs, or else choose them with --job, --state, --queue or --since")
    space.sync()
    if ids:
        originals = runs.named(space, run_ids(ids))
    else:
        originals = runs.not_rerun(space, job_id, state or "failed", queue, since)
    new = runs.rerun(space, originals)
    if as_json:
        pairs = zip(new, originals, strict=True)
        output.print_json([{"id": run, "rerun_of": original.id} for run, original in pairs])
    elif not new:
        output.note("No run matches.")
    for run in () if as_json else new:
        output.say(str(run))
    if new:
        note_if_unserved(space)
