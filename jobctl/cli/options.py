"""Options that several commands share, and the four that say where things are."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer

from jobctl.api.workspace import Workspace
from jobctl.catalog.locating import locate
from jobctl.errors import InvalidInput, JobctlError
from jobctl.store import listings
from jobctl.store.places import Places


class Where(NamedTuple):
    """The places as they were typed."""

    jobs_dir: str | None
    state_dir: str | None
    config: str | None
    database: str | None


def _place(name: str, metavar: str, text: str) -> inspect.Parameter:
    description = f"{text} Variable: JOBCTL_{name.upper()}."
    option = typer.Option(metavar=metavar, description=description, rich_help_panel="Places")
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=None, annotation=Annotated[str | None, option])


_PLACES = [
    _place("jobs_dir", "DIR", "The jobs directory."),
    _place("state_dir", "DIR", "The state directory."),
    _place("config", "FILE", "The config file."),
    _place("database", "URL", "A PostgreSQL database that several machines share."),
]


def with_places(command: Callable[..., None]) -> Callable[..., None]:
    """Swap a first parameter that is a Workspace, Places or Where for the four options."""
    parameters = list(inspect.signature(command).parameters.values())
    wants = parameters[0].annotation if parameters else None
    takes_places = wants in (Workspace, Places, Where)

    def call(**given: Any) -> None:
        where = Where(*(given.pop(name) for name in Where._fields))
        if not takes_places:
            command(**given)
        elif wants is Workspace:
            with contextlib.closing(Workspace(locate(*where))) as space:
                command(space, **given)
        else:
            command(where if wants is Where else locate(*where), **given)

    functools.update_wrapper(call, command, ("__name__", "__doc__"), ())
    parameters = [*parameters[takes_places:], *_PLACES]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def complete_job(ctx: typer.Context, incomplete: str) -> list[str]:
    try:
        places = locate(*map(ctx.params.get, Where._fields))
        with contextlib.closing(Workspace(places)) as space:
            space.sync(patience=0)
            return [job for job in listings.job_ids(space.db) if job.startswith(incomplete)]
    except JobctlError:
        return []


def job_argument(description: str, metavar: str = "ID") -> Any:
    return typer.Argument(metavar=metavar, description=description, autocompletion=complete_job)


def run_ids(typed: list[str]) -> list[int]:
    """People type a job's id here, so the error says where a run's is."""
    for text in typed:
        if not text.isdecimal():
            raise InvalidInput(f"{text!r} is not a run's number; `jobctl history` lists them")
    return [*map(int, typed)]


def option(*names: str, metavar: str | None = None, text: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, description=text, **more)


Json = Annotated[bool, option("--json", text="Print JSON.")]
Tags = Annotated[list[str] | None, option("--tag", metavar="TAG", text="Jobs with this tag.")]
RunIds = Annotated[list[str], typer.Argument(metavar="RUN...", description="Run ids.")]
