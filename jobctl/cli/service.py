"""Run the daemon under systemd."""

import os
from typing import Annotated

from jobctl.api import service
from jobctl.catalog.locating import locate
from jobctl.cli import output
from jobctl.cli.options import Json, Where, option


def install(
    where: Where,
    user: Annotated[bool, option("--user", text="A service of your own account.")] = False,
    unit_dir: Annotated[
        str | None, option(metavar="DIR", text="Write it here, not in systemd's directory.")
    ] = None,
    replace: Annotated[bool, option("--replace", text="Overwrite a unit that differs.")] = False,
    dry_run: Annotated[bool, option("--dry-run", text="Only print the unit.")] = False,
    as_json: Json = False,
) -> None:
    """Write a unit with this installation's paths, and say what to run next.

    Places that you give by an option or a variable go into the unit. Nothing is started.
    """
    places = locate(*where, for_daemon=True)
    unit = service.prepare(places, where._asdict(), user, unit_dir)
    steps = [] if dry_run else service.install(unit, replace)
    if as_json:
        output.print_json({"path": str(unit.path), "unit": unit.text, "steps": steps})
    elif dry_run:
        print(unit.text, end="")
    else:
        output.say("Wrote ", (str(unit.path), "bold"))
        if user or os.geteuid() == 0:  # another account's defaults are not ours
            output.say(f"It serves the jobs in {places.jobs_dir}")
        output.say("To start it, now and at every boot:")
        for step in steps:
            output.say(f"  {step}")


SERVICE = {"install": install}
