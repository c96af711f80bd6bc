"""add and remove."""

import os
from typing import Annotated, Any

import typer

from jobctl.api import checking, saved, schedules
from jobctl.api.workspace import Workspace
from jobctl.catalog import toml
from jobctl.cli import helping, output, wording
from jobctl.cli.jobs import note_if_unserved
from jobctl.cli.options import Json, job_argument, option
from jobctl.errors import InvalidInput
from jobctl.model.job import TARGETS, Keys

_TEXT_KEYS = ("command", "description", "stdin")


class _WithCommand(helping.Command):
    """The id is optional, so only the `--` tells it from the command's first word."""

    allow_extra_args = True  # so that `add` can say what was meant

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def _key(metavar: str, text: str, *names: str) -> Any:
    return option(*names, metavar=metavar, text=text, rich_help_panel="Keys (see man 5 jobctl)")


def _assignments(name: str, given: list[str] | None) -> dict[str, str]:
    if not all("=" in each for each in given or ()):
        raise InvalidInput(f"{name} takes NAME=VALUE")
    return dict(each.split("=", 1) for each in given or ())


def _value(key: str, text: str) -> object:
    """As TOML if it reads so, unless that would turn text into a number or a boolean."""
    try:
        value = toml.parse(f"value = {text}")["value"]
    except InvalidInput:
        return text
    return text if key in _TEXT_KEYS and not isinstance(value, str | list) else value


def add(
    space: Workspace,
    ctx: typer.Context,
    job_id: Annotated[
        str | None, typer.Argument(metavar="ID", description="Made up if omitted.")
    ] = None,
    cron: Annotated[str | None, option(metavar="EXPR", text="A cron expression.")] = None,
    every: Annotated[str | None, option(metavar="DURATION", text="An interval, as 5m.")] = None,
    at: Annotated[str | None, option(metavar="TIME", text="Once, as 03:00 or in ISO 8601.")] = None,
    script: Annotated[str | None, option(metavar="FILE", text="Run this Python file.")] = None,
    call: Annotated[str | None, option(metavar="MOD:FUNC", text="Call this function.")] = None,
    replace: Annotated[bool, option("--replace", text="Overwrite a job with this id.")] = False,
    description: Annotated[str | None, _key("TEXT", "What the job is for.")] = None,
    timezone: Annotated[str | None, _key("ZONE", "An IANA name. Default: the host's.")] = None,
    timeout: Annotated[str | None, _key("DURATION", "End a run after this long.")] = None,
    retries: Annotated[int | None, _key("N", "Further attempts after a failure.")] = None,
    backoff: Annotated[str | None, _key("DURATION", "The first delay between attempts.")] = None,
    overlap: Annotated[str | None, _key("RULE", "skip, queue, replace or allow.")] = None,
    catch_up: Annotated[str | None, _key("RULE", "latest, none or all.")] = None,
    jitter: Annotated[str | None, _key("DURATION", "Delay each slot by up to this.")] = None,
    max_runs: Annotated[int | None, _key("N", "End the schedule after so many runs.")] = None,
    lock: Annotated[list[str] | None, _key("NAME", "Take turns with its other jobs.")] = None,
    concurrency: Annotated[int | None, _key("N", "Runs of this job at once.")] = None,
    queue: Annotated[str | None, _key("NAME", "The queue of its runs.")] = None,
    priority: Annotated[int | None, _key("N", "Higher goes first.")] = None,
    cwd: Annotated[str, _key("DIR", "Where it runs.")] = ".",
    env: Annotated[list[str] | None, _key("NAME=VALUE", "Set a variable.")] = None,
    env_file: Annotated[str | None, _key("FILE", "Read variables from this file.")] = None,
    user: Annotated[str | None, _key("NAME", "Run as this user.")] = None,
    python: Annotated[str | None, _key("PATH", "An interpreter or a virtualenv.")] = None,
    notify: Annotated[list[str] | None, _key("URL", "Send alerts to an Apprise URL.")] = None,
    mail_to: Annotated[list[str] | None, _key("ADDRESS", "Send alerts by sendmail.")] = None,
    tags: Annotated[list[str] | None, _key("TAG", "Give it a tag.", "--tag")] = None,
    others: Annotated[list[str] | None, _key("KEY=VALUE", "Set any other key.", "--set")] = None,
    as_json: Json = False,
) -> None:
    """Save a job as ID.toml in the jobs directory.

    One word after -- is a shell string. Several are a program and its arguments.

    Example: jobctl add backup --cron '30 2 * * *' -- 'pg_dump shop > shop.sql'
    """
    if ctx.args:
        raise InvalidInput(
            f"unexpected {ctx.args[0]!r}: put -- before the command, and quote a value that has"
            " spaces or stars\nExample: jobctl add backup --cron '30 2 * * *' -- pg_dump shop"
        )
    words = ctx.meta["command"]
    keys: dict[str, Any] = {"command": words[0] if len(words) == 1 else words}
    keys |= {k: v for k, v in ctx.params.items() if k in Keys.__dataclass_fields__}
    keys |= {"env": _assignments("--env", env)}
    for key in "script", "cwd", "env_file", "python":
        if keys[key] and (key != "python" or "/" in keys[key] or os.path.isdir(keys[key])):
            keys[key] = os.path.abspath(os.path.expanduser(keys[key]))
    keys = {key: value for key, value in keys.items() if value not in (None, [], (), {})}
    keys |= {key: _value(key, text) for key, text in _assignments("--set", others).items()}
    if keys.keys().isdisjoint(TARGETS):
        raise InvalidInput("give a command after --, or --script or --call")
    job = saved.add(space, job_id, keys, replace)
    coming = schedules.times(job, schedules.coming_of(space, job, space.db.now()), 3)
    times = [moment.isoformat() for moment in coming]
    if as_json:
        output.print_json({"id": job.id, "source": job.source, "next_runs": times})
    else:
        output.say("Added ", (job.id, "bold"), f" as {job.source}")
        output.say(f"It runs {schedules.in_english(job)}", f" ({job.timezone}):" if times else ".")
        for moment in times:
            output.say(f"  {wording.long_moment(moment)}")
    for doubt in checking.warnings(job, space.places):
        output.warn(doubt)
    note_if_unserved(space)


add.command_class = _WithCommand  # type: ignore[attr-defined]


def remove(
    space: Workspace,
    ids: Annotated[list[str], job_argument("Job ids.", "ID...")],
    force: Annotated[bool, option("--force", text="Delete a file not written by jobctl.")] = False,
    as_json: Json = False,
) -> None:
    """Delete jobs' files, and cancel their waiting runs. Their history stays."""
    paths = saved.remove(space, ids, force)
    if as_json:
        output.print_json([{"id": job_id, "source": path} for job_id, path in paths.items()])
        return
    for job_id, path in paths.items():
        output.say("Removed ", (job_id, "bold"), f" ({path})")
