"""Starts the server. The web libraries are imported late, since they are an extra."""

import contextlib
from importlib.util import find_spec

from jobctl.api.companion import Companion
from jobctl.api.workspace import Workspace
from jobctl.errors import JobctlError
from jobctl.store.places import Places
from jobctl.system.log import start_logging
from jobctl.web import address, tokens


def serve(
    places: Places,
    listen: str | None = None,
    public_url: str | None = None,
    tls_cert: str | None = None,
    tls_key: str | None = None,
    companion: Companion | None = None,
) -> None:
    """Until a signal, or until the daemon retires the companion."""
    with contextlib.closing(Workspace(places)) as space:
        if not companion and space.has_catalog:
            space.sync(patience=0)  # with no daemon, nobody has read the config file yet
        config = space.config
    start_logging(config.log_level, config.log_format)
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise JobctlError("the dashboard needs the web extra: install jobctl[web]")
    where = address.parse(listen or config.web_listen, public_url, tls_cert, tls_key)
    known = tokens.load(places)
    with where.bind() as listener:
        from jobctl.web import server

        server.run(places, where, known, listener, companion)
