"""The tokens that open the dashboard and the API."""

import os
import re
import secrets
from typing import Literal, NamedTuple

from jobctl.errors import InvalidInput, JobctlError
from jobctl.store.places import Places
from jobctl.system.serving import kept_secret

type Role = Literal["full", "read"]

UNGUESSABLE = 32  # characters


class Tokens(NamedTuple):
    full: str
    read: str | None
    source: str  # of the full token

    def role_of(self, given: str) -> Role | None:
        def matches(token: str | None) -> bool:
            offered = given.encode(errors="backslashreplace")
            return token is not None and secrets.compare_digest(token.encode(), offered)

        return "full" if matches(self.full) else "read" if matches(self.read) else None


def _checked(token: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise InvalidInput(f"{source}: a token is printable ASCII without spaces")
    return token


def _generated(places: Places) -> tuple[str, str]:
    path = places.private / "web-token"
    if not places.prepare():
        raise JobctlError(f"{path} belongs to another account; set JOBCTL_WEB_TOKEN")
    return kept_secret(path), str(path)


def load(places: Places) -> Tokens:
    given, read = os.environ.get("JOBCTL_WEB_TOKEN"), os.environ.get("JOBCTL_WEB_READ_TOKEN")
    full, source = (given, "JOBCTL_WEB_TOKEN") if given else _generated(places)
    read = _checked(read, "JOBCTL_WEB_READ_TOKEN") if read else None
    if (full := _checked(full, source)) == read:
        raise InvalidInput("JOBCTL_WEB_READ_TOKEN must differ from the full token")
    return Tokens(full, read, source)
