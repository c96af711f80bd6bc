"""queues and purge."""

from typing import Annotated

import typer

from jobctl.api import queues
from jobctl.api.workspace import Workspace
from jobctl.cli import output
from jobctl.cli.options import Json
from jobctl.model.values import counted


def list_queues(space: Workspace, as_json: Json = False) -> None:
    """List the queues, with their limits and their unfinished runs."""
    space.sync()
    found = queues.overview(space)
    if as_json:
        output.print_json(found)
        return
    cells = [
        (
            (queue["name"], "bold"),
            *(f"{queue[kind]:,}" for kind in queues.KINDS),
            str(queue["concurrency"] or "-"),
            queue["rate_limit"] or "-",
            ("paused" * queue["paused"], "yellow"),
        )
        for queue in found
    ]
    output.table(("QUEUE", *map(str.upper, queues.KINDS), "AT ONCE", "RATE", ""), cells)


def purge(
    space: Workspace,
    queue: Annotated[str, typer.Argument(metavar="QUEUE", description="A queue's name.")],
    as_json: Json = False,
) -> None:
    """Cancel all of a queue's waiting runs. Those that are running go on."""
    space.sync()
    cancelled = queues.purge(space, queue)
    if as_json:
        output.print_json({"cancelled": cancelled})
    else:
        output.say(f"Cancelled {counted(cancelled, 'run')}")
