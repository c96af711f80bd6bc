"""The server's password: FAKTORY_PASSWORD, or one that is made once and kept."""

import contextlib
import os
from pathlib import Path

from jobctl.faktory.address import Address
from jobctl.store.places import Places
from jobctl.system.serving import is_loopback, kept_secret

VARIABLE = "FAKTORY_PASSWORD"


def _file(places: Places) -> Path:
    return places.private / "faktory-password"


def for_server(places: Places) -> tuple[str, str]:
    """The password, and where it is from."""
    if given := os.environ.get(VARIABLE):
        return given, VARIABLE
    path = _file(places)
    return kept_secret(path), str(path)


def for_client(places: Places, server: Address) -> str | None:
    """The kept password is tried only on this machine."""
    if given := server.password or os.environ.get(VARIABLE):
        return given
    with contextlib.suppress(OSError):
        if is_loopback(server.host):
            return _file(places).read_text(errors="surrogateescape").strip()
    return None
