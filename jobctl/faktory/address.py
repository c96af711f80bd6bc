"""Where a server is."""

import os
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from jobctl.errors import InvalidInput

DEFAULT_PORT = 7419


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    tls: bool = False
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """Without the password."""
        return f"tcp{'+tls' * self.tls}://{self}"


def _parse(url: str) -> Address | None:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", DEFAULT_PORT if parts.port is None else parts.port
        host.encode("idna")
    except ValueError:
        return None
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in ("tcp", "tcp+tls") or not host or has_more:
        return None
    return Address(host, port, parts.scheme == "tcp+tls", unquote(parts.password or "") or None)


def parse_url(url: str | None = None) -> Address:
    """With no URL, that of the variable which Faktory's own clients read."""
    variable = os.environ.get("FAKTORY_PROVIDER") or "FAKTORY_URL"
    if address := _parse(url or os.environ.get(variable) or "tcp://127.0.0.1"):
        return address
    raise InvalidInput(  # it does not quote the URL, which may hold a password
        "the server's URL cannot be read; expected tcp://HOST:PORT or tcp+tls://HOST:PORT,"
        " with any /, ? or # in a password written as %2F, %3F or %23"
    )


def parse_listen(text: str) -> Address:
    if "@" not in text and not text.isdecimal() and (address := _parse(f"tcp://{text}")):
        return address
    raise InvalidInput("--listen takes HOST:PORT, such as 127.0.0.1:7419 or [::]:7419")
