"""daemon, status and reload."""

from typing import Annotated

import typer

from jobctl.api import daemon as api
from jobctl.api.workspace import Workspace
from jobctl.catalog.locating import locate
from jobctl.cli import output, wording
from jobctl.cli.options import Json, Where, option
from jobctl.model.values import counted, format_size
from jobctl.store import listings


def daemon(
    where: Where,
    log_level: Annotated[
        str | None, option(metavar="LEVEL", text="debug, info (the default), warning or error.")
    ] = None,
    log_format: Annotated[
        str | None, option(metavar="FORMAT", text="text (the default) or json.")
    ] = None,
    echo_output: Annotated[
        bool, option("--echo-output", text="Copy jobs' output into this log, for containers.")
    ] = False,
    workers: Annotated[
        int | None, option(metavar="N", text="On-demand runs at once.", ge=1)
    ] = None,
    queues: Annotated[
        list[str] | None, option(metavar="NAMES", text="Run only these queues, as a,b.")
    ] = None,
    node: Annotated[str | None, option(metavar="NAME", text="This node's name.")] = None,
    web: Annotated[bool, option("--web", text="Run the dashboard alongside.")] = False,
    web_listen: Annotated[
        str | None, option(metavar="HOST:PORT", text="Where it listens. Implies --web.")
    ] = None,
) -> None:
    """Run the scheduler in the foreground.

    TERM or Ctrl-C ends the jobs and stops. USR2 exits and leaves them running. HUP reloads.
    """
    only_queues = [name.strip() for names in queues or () for name in names.split(",")]
    options = {"log_level": log_level, "log_format": log_format, "echo_output": echo_output}
    options |= {"web": web or bool(web_listen), "web_listen": web_listen}
    api.become(
        locate(*where, for_daemon=True),
        options | {"workers": workers, "only_queues": only_queues, "node": node},
    )


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number) or "none"


def status(space: Workspace, as_json: Json = False) -> None:
    """Say whether a daemon is up and healthy. Exits with 1 if it is not."""
    report = api.status(space)
    if as_json:
        output.print_json(report)
    else:
        verdict = ("healthy", "green") if report["healthy"] else ("unhealthy", "bold red")
        facts: list[tuple[str, output.Cell | None]] = [("daemon", ("not running", "bold red"))]
        if report["running"]:
            started = f"{wording.long_moment(report['started_at'])}, pid {report['pid']}"
            facts = [("daemon", verdict), ("started", started)]
        elif report.get("nodes"):
            facts = [("nodes up", (", ".join(report["nodes"]), "green"))]
        facts += [
            ("problem", (text, "red")) for text in report["problems"][not report["running"] :]
        ]
        if "runs" in report:
            broken = f"; {counted(report['broken'], 'file')} with errors" * bool(report["broken"])
            facts += [
                ("jobs", f"{report['jobs']:,} in {report['jobs_dir']}{broken}"),
                ("runs now", _counts(report["runs"])),
                ("last day", _counts(report["last_day"])),
                ("state", f"{report['state_dir']}, {format_size(report['size'])} of history"),
            ]
        output.fields(facts)
    if not report["healthy"]:
        raise typer.Exit(1)


def reload(space: Workspace) -> None:
    """Load every changed file now, import the modules again, and wait until that is done."""
    api.reload(space)
    if space.config_error:
        output.warn(space.config_error)
    broken = listings.with_errors(space.db, space.local.node_name) if space.is_owner else []
    for source, error in {each.source: each.error for each in broken}.items():
        output.warn(f"{source}: {error}")
    output.say("Reloaded" if space.daemon() else "Reloaded, though no daemon is running")
