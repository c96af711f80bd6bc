"""Move the state between stores."""

from typing import Annotated

from jobctl.api import cluster
from jobctl.api.workspace import Workspace
from jobctl.cli import output, wording
from jobctl.cli.options import Json, option
from jobctl.model.values import counted
from jobctl.store.places import Places


def nodes(
    space: Workspace,
    forget: Annotated[
        str | None, option(metavar="NODE", text="Drop a node that is gone for good, and its jobs.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the nodes with their jobs, load and last heartbeat, and where they disagree."""
    space.sync()
    if forget is not None:
        cluster.forget(space, forget)
    found = cluster.nodes(space)
    if as_json:
        output.print_json(found)
        return
    cells = [
        (
            (node["name"], "bold"),
            ("up", "green") if node["up"] else ("down", "bold red"),
            f"{len(node['jobs']):,}",
            f"{node['running']:,}",
            wording.distance(node["last_heartbeat"]) if node["last_heartbeat"] else "never",
        )
        for node in found
    ]
    output.table(("NODE", "STATE", "JOBS", "RUNNING", "HEARTBEAT"), cells)
    for each in {each["job"]: each for node in found for each in node["disagreements"]}.values():
        output.warn(cluster.in_words(each))


def copy(places: Places) -> None:
    """Copy the embedded store into the empty database given by --database.

    Stop the daemon first. History, output, waiting runs and pauses keep their ids.
    """
    copied = cluster.copy_store(places)
    output.say(f"Copied {counted(copied, 'run')}, with their output and all pauses.")
    output.say(f"Now set `database` in {places.config} and start the daemon.")


STORE = {"copy": copy}
