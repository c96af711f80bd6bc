"""What the dashboard and the Faktory server both need in order to keep strangers out."""

import contextlib
import secrets
import ssl
from ipaddress import ip_address
from pathlib import Path

from jobctl.errors import InvalidInput
from jobctl.system.files import write_atomically


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def kept_secret(path: Path) -> str:
    """Made on first use."""
    if not path.exists():
        with contextlib.suppress(FileExistsError):
            write_atomically(path, f"{secrets.token_hex(32)}\n".encode(), replace=False)
    if not (kept := path.read_text(errors="surrogateescape").strip()):
        raise InvalidInput(f"{path} is empty; delete it to get a new one")
    return kept


def tls_context(certificate: str | None, key: str | None) -> ssl.SSLContext | None:
    if not certificate:
        if key:
            raise InvalidInput("a TLS key needs its certificate: give --tls-cert too")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # never ask on a terminal
    except OSError as error:
        is_unfit = isinstance(error, ssl.SSLError)
        reason = (
            "expected a PEM certificate and its unencrypted key" if is_unfit else error.strerror
        )
        files = " and ".join(filter(None, (certificate, key)))
        raise InvalidInput(f"cannot use {files}: {reason}") from None
    return context
