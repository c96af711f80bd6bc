"""`Client`. A job in its own interpreter imports this too."""

import os
from typing import TYPE_CHECKING

from jobctl.calls.blocking import Caller
from jobctl.calls.desk import Desk
from jobctl.jobside import channel
from jobctl.jobside.remote import RunnerDesk

if TYPE_CHECKING:
    Given = str | os.PathLike[str] | None


def open_desk(jobs_dir: "Given", state_dir: "Given", database: str | None) -> Desk:
    """Inside a job, and with no places given, calls go through its runner and are its children."""
    if not (jobs_dir or state_dir or database) and os.environ.get(channel.VARIABLE):
        return RunnerDesk()
    import weakref

    from jobctl.api.triggering import WorkspaceDesk
    from jobctl.api.workspace import Workspace
    from jobctl.catalog.locating import locate

    desk = WorkspaceDesk(space := Workspace(locate(jobs_dir, state_dir, None, database)))
    weakref.finalize(desk, space.close).atexit = False  # `Client().run(…)` leaves no connection
    return desk


class Client(Caller):
    """Triggers runs and waits for them. It is safe to share between threads and across a fork.

    What is not given is found as the `jobctl` command finds it.
    """

    def __init__(
        self, jobs_dir: "Given" = None, state_dir: "Given" = None, database: str | None = None
    ) -> None:
        super().__init__(open_desk(jobs_dir, state_dir, database))
