"""The server's password: FAKTORY_PASSWORD, or one that is made once and kept."""

import contextlib
import os
import secrets
from pathlib import Path

from jobctl.errors import InvalidInput
from jobctl.faktory.address import Address
from jobctl.store.places import Places
from jobctl.system.files import write_atomically

VARIABLE = "FAKTORY_PASSWORD"


def _file(places: Places) -> Path:
    return places.private / "faktory-password"


def for_server(places: Places) -> tuple[str, str]:
    """The password, and where it is from."""
    if given := os.environ.get(VARIABLE):
        return given, VARIABLE
    path = _file(places)
    with contextlib.suppress(FileExistsError):
        write_atomically(path, f"{secrets.token_hex(24)}\n".encode(), replace=False)
    if not (kept := path.read_text(errors="surrogateescape").strip()):
        raise InvalidInput(f"{path} is empty; delete it to get a new password")
    return kept, str(path)


def for_client(places: Places, server: Address) -> str | None:
    """The kept password is tried only on this machine."""
    if given := server.password or os.environ.get(VARIABLE):
        return given
    with contextlib.suppress(OSError):
        if server.is_loopback:
            return _file(places).read_text(errors="surrogateescape").strip()
    return None
