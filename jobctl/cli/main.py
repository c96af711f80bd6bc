"""Builds the command line. Only the command that was typed is imported, which keeps it quick."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from jobctl.cli import helping, output
from jobctl.cli.options import Where, with_places
from jobctl.errors import InvalidInput, JobctlError

# Each command is "module:function". A group of commands is a dict of functions there.
COMMANDS = {
    "Jobs": {
        "add": "adding:add",
        "list": "jobs:list_jobs",
        "show": "showing:show",
        "edit": "editing:edit",
        "remove": "adding:remove",
        "pause": "jobs:pause",
        "resume": "jobs:resume",
        "next": "schedules:next_times",
        "check": "checking:check",
        "import": "importing:import_crontab",
    },
    "Runs": {
        "run": "running:run",
        "logs": "logs:logs",
        "history": "runs:history",
        "why": "why:why",
        "top": "top:top",
        "cancel": "runs:cancel",
        "rerun": "runs:rerun",
        "approve": "runs:approve",
        "queues": "queues:list_queues",
        "purge": "queues:purge",
        "progress": "running:progress",
    },
    "Service": {
        "daemon": "daemon:daemon",
        "status": "daemon:status",
        "reload": "daemon:reload",
        "service": "service:SERVICE",
        "web": "web:web",
        "faktory": "faktory:FAKTORY",
        "nodes": "cluster:nodes",
        "store": "cluster:STORE",
    },
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("jobctl", version("jobctl"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, description="Print the version."
        ),
    ] = False,
) -> None:
    """A scheduler daemon and job queue that never loses, doubles or hides a run."""


def _register(app: typer.Typer, name: str, target: Any, panel: str | None, doc: str | None) -> None:
    if isinstance(target, dict):
        group = typer.Typer(cls=helping.Group, no_args_is_help=True, description=doc)
        for inner, function in target.items():
            _register(group, inner, function, None, None)
        app.add_typer(group, name=name, rich_help_panel=panel)
    else:
        kind = getattr(target, "command_class", helping.Command)
        app.command(name, rich_help_panel=panel, cls=kind)(with_places(target))


def build(typed: Iterable[str] = ()) -> typer.Typer:
    """With the typed command alone, if there is one, and else with all."""
    every = {
        name: (panel, home) for panel, names in COMMANDS.items() for name, home in names.items()
    }
    wanted = [name for name in typed if name in every]
    app = typer.Typer(
        name="jobctl",
        cls=helping.Group,
        no_args_is_help=True,
        add_completion=not wanted,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in wanted or every:
        panel, home = every[name]
        module = importlib.import_module(f"jobctl.cli.{home.partition(':')[0]}")
        _register(app, name, getattr(module, home.partition(":")[2]), panel, module.__doc__)
    return app


def _arguments() -> list[str]:
    """Answers two habits that other programs teach."""
    first, *rest = sys.argv[1:] or [""]
    if first == "help":
        return [*rest, "--help"]
    name = first.partition("=")[0]
    if name.startswith("--") and name[2:].replace("-", "_") in Where._fields:
        raise InvalidInput(f"{name} goes after the command's name, as in: jobctl list {name} ...")
    return sys.argv[1:]


def main() -> None:
    gc.set_threshold(100_000)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        arguments = _arguments()
        build(arguments[:1])(arguments, prog_name="jobctl")
    except JobctlError as error:
        output.fail(str(error))
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            os._exit(128 + signal.SIGPIPE)
        output.fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # spares the shutdown a last collection
