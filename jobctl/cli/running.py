"""run, and progress, which a running command calls."""

import contextlib
import json
import signal
import sys
from typing import Annotated, Any

import typer

from jobctl.api import runs, times
from jobctl.api.attending import Attendant
from jobctl.api.triggering import WorkspaceDesk
from jobctl.api.workspace import Workspace
from jobctl.calls import payload, steps
from jobctl.cli import output
from jobctl.cli.live_run import LiveRun
from jobctl.cli.options import Json, job_argument, option
from jobctl.errors import InvalidInput
from jobctl.model.arguments import takes_text
from jobctl.model.job import Job
from jobctl.model.run import Run
from jobctl.model.values import naming


def _argument(job: Job, name: str, text: str) -> object:
    """JSON if it reads as that, unless the job wants text. A command gets what was typed."""
    shape = (job.parameters or {}).get("fields", {}).get(name)
    if shape and takes_text(shape):
        return text
    try:
        value = json.loads(text)
        canonical = payload.encode(value, name)
    except ValueError, RecursionError:
        return text
    return value if job.is_function or (canonical == text and type(value) is not str) else text


def _arguments(job: Job, as_json: str | None, pairs: list[str]) -> dict[str, Any]:
    given = payload.decode(sys.stdin.buffer.read() if as_json == "-" else as_json or "{}", "--args")
    if not isinstance(given, dict):
        raise InvalidInput('--args takes a JSON object, such as {"n": 1}')
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not (name and equals):
            raise InvalidInput(f"--arg takes NAME=VALUE, not {name + equals + text!r}")
        given[name] = _argument(job, name, text)
    return given


def run(
    space: Workspace,
    job_id: Annotated[str, job_argument("The job.")],
    pairs: Annotated[
        list[str] | None, option("--arg", metavar="NAME=VALUE", text="An argument.")
    ] = None,
    args: Annotated[
        str | None, option(metavar="JSON", text="The arguments as an object; - reads stdin.")
    ] = None,
    detach: Annotated[bool, option("--detach", "-d", text="Only queue it; print its id.")] = False,
    delay: Annotated[str | None, option("--in", metavar="DURATION", text="After a delay.")] = None,
    at: Annotated[str | None, option(metavar="TIME", text="As 23:00, in the job's zone.")] = None,
    expires: Annotated[
        str | None, option(metavar="WHEN", text="Skip it if not started by then: 10m, or a date.")
    ] = None,
    priority: Annotated[int | None, option(metavar="N", text="Higher goes first.")] = None,
    key: Annotated[
        str | None, option(metavar="TEXT", text="Join the unfinished run that has this key.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a job now, as its schedule would, and exit with its exit code.

    Ctrl-C cancels the run. If no daemon is running, this command executes it.
    """
    space.sync()
    job = space.job(job_id)
    with naming("at", at):
        at = at and times.spelled_out(at, job.timezone, space.db.now())
    options = steps.Options(delay=delay, at=at, expires=expires, priority=priority, key=key)
    arguments = _arguments(job, args, pairs or [])
    [queued] = runs.named(space, [steps.trigger(WorkspaceDesk(space), job_id, arguments, options)])
    if not detach:
        raise typer.Exit(_attend(space, queued, as_json))
    output.print_json(runs.summary(space, queued) if as_json else queued.id)
    if not (space.daemon() or space.db.clustered):
        output.warn("no daemon is running, so the run waits for one")


def _attend(space: Workspace, run: Run, as_json: bool) -> int:
    signals: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        if signals:
            raise KeyboardInterrupt
        signals.append(number)

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, on_signal)
    is_cancelled = False
    with contextlib.closing(Attendant(space, run)) as attendant:
        if not (attendant.can_execute or space.daemon() or space.db.clustered):
            output.warn(f"no daemon is running, so run {run.id} waits for one")
        with contextlib.closing(LiveRun(space, as_json)) as view:
            for news in attendant.watch():
                if signals and not is_cancelled:
                    is_cancelled = True
                    runs.cancel(space, [run.id])
                    view.note("Cancelling. Press Ctrl-C again to stop waiting.")
                view.show(news)
                run = news if isinstance(news, Run) else run
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        attendant.finish()
    if run.state == "succeeded":
        return 0
    return 128 + signals[0] if signals else run.exit_code or 1


def progress(
    fraction: Annotated[float, typer.Argument(metavar="FRACTION", description="From 0 to 1.")],
    message: Annotated[
        str | None, typer.Argument(metavar="MESSAGE", description="What it is doing.")
    ] = None,
) -> None:
    """Report progress from inside a running job."""
    from jobctl.jobside import channel
    from jobctl.jobside.context import report_progress

    report_progress(fraction, message)
    channel.current().ask("sync")
