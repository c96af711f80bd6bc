"""Starting the daemon, asking after it, and making it reload."""

import gc
import os
import signal
import time
from typing import Any, NoReturn

from jobctl.api.queues import by_kind
from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput, JobctlError, StoreError
from jobctl.store import history, listings, programs, totals
from jobctl.store.places import Places, served
from jobctl.store.status import StatusFile

_RELOAD_WAIT = 80.0  # less than systemd waits for ExecReload


def become(places: Places, options: dict[str, Any]) -> NoReturn:
    """Check and load what can be, with clear errors, then replace this process with the daemon."""
    from jobctl.catalog.refreshing import Refresher, refresh_settings
    from jobctl.catalog.schema import validate
    from jobctl.model.config import Settings
    from jobctl.store.local import LocalState
    from jobctl.store.opening import open_ledger

    # These wait until the daemon has its handlers. Unhandled, they would end it.
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGUSR2))
    options = validate(Settings, {key: value for key, value in options.items() if value})
    if not places.prepare():
        raise JobctlError(f"the state in {places.state_dir} belongs to another account")
    lock = StatusFile(places)
    if (last := served(places.state_dir)) and last.database and not places.database:
        # Running beside the cluster, it would start every slot a second time.
        raise InvalidInput(
            "this state last used PostgreSQL: give --database again, or set it in the config file;"
            f" to leave that database for good, delete {places.private / 'served.json'}"
        )
    local, db = LocalState(places), open_ledger(places)
    refresh_settings(places, local, options)
    if "error" in (settings := local.get("settings")) and settings["good"] != places.config:
        raise InvalidInput(settings["error"])
    places.open_to(local.config.group)
    db.size()  # a wrong URL or a damaged file ends it here
    try:
        os.makedirs(places.jobs_dir, 0o755, exist_ok=True)
    except OSError as error:
        raise JobctlError(f"cannot create {places.jobs_dir}: {error.strerror}") from None
    places.remember()
    gc.disable()  # this process is about to be replaced
    Refresher(places, local, db).refresh(patience=0)
    local.close()
    db.close()
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT))
    programs.replace_with("daemon", places, lock.descriptor)


def health(space: Workspace) -> dict[str, Any]:
    """The daemon's own word. It needs no database, so it can say that there is none."""
    daemon = space.daemon()
    problems = daemon.problems if daemon else [f"no daemon is running on {space.places.state_dir}"]
    if daemon and not daemon.ready and not problems:
        problems = ["the daemon is starting or stopping"]
    return {
        "running": daemon is not None,
        "healthy": not problems,
        "problems": problems,
        "pid": daemon.pid if daemon else None,
        "started_at": space.iso(daemon.started_at) if daemon else None,
    }


def _health_of_cluster(space: Workspace) -> dict[str, Any]:
    """Stands in on a machine that has never run a daemon of its own. Empty on any other."""
    if not (space.db.clustered and space.is_owner) or served(space.places.state_dir):
        return {}
    from jobctl.api.cluster import nodes

    up = [node["name"] for node in nodes(space) if node["up"]]
    return {"healthy": bool(up), "problems": [] if up else ["no node is up"], "nodes": up}


def problems(space: Workspace) -> list[str]:
    found: list[str] = (_health_of_cluster(space) or health(space))["problems"]
    return found


def status(space: Workspace) -> dict[str, Any]:
    report, db = health(space), space.db
    report |= {"jobs_dir": space.serves_instead or space.places.jobs_dir}
    report |= {"state_dir": space.places.state_dir}
    try:
        runs = by_kind(history.open_counts(db))
        last_day: dict[str, int] = {}
        for _, state, number in totals.by_hour(db, db.now() - 86400):
            last_day[state] = last_day.get(state, 0) + number
        report |= _health_of_cluster(space)
        report["jobs"], report["broken"] = listings.counts(db)
        report |= {"runs": runs, "last_day": last_day, "size": db.size()}
    except StoreError as error:
        report["healthy"] = False
        report["problems"] = list(dict.fromkeys([*report["problems"], str(error)]))
    return report


def reload(space: Workspace) -> None:
    """Returns when every file has been looked at, and every module imported again."""
    if not (daemon := space.daemon()):
        space.sync()
        return
    space.local.set("reload", asked := time.monotonic())
    with space.db.transaction():
        space.db.ring("daemon")
    while daemon and daemon.reloads_done < asked:
        if time.monotonic() > asked + _RELOAD_WAIT:
            raise JobctlError("the daemon has not finished reloading; see `jobctl status`")
        time.sleep(0.01)
        daemon = space.daemon()
