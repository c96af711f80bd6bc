"""Where the server listens, and by which names browsers may reach it."""

import os
import re
import socket
import ssl
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import SplitResult, urlsplit

from jobctl.errors import InvalidInput, JobctlError
from jobctl.system.serving import is_loopback, tls_context

_HOST = r"\[(?P<six>[\da-fA-F:.]+)\]|(?P<name>[\w.-]+)"


def _as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    public: SplitResult | None
    tls: ssl.SSLContext | None

    @property
    def prefix(self) -> str:
        return self.public.path.rstrip("/") if self.public else ""

    @property
    def public_origin(self) -> str | None:
        if not self.public:
            return None
        usual_port = ":443" if self.public.scheme == "https" else ":80"
        return f"{self.public.scheme}://{self.public.netloc.lower().removesuffix(usual_port)}"

    @property
    def is_encrypted(self) -> bool:
        return bool(self.tls or (self.public and self.public.scheme == "https"))

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    def url(self, port: int) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http{'s' * bool(self.tls)}://{host}:{port}{self.prefix}/"

    def answers_to(self, host_header: str) -> bool:
        """A foreign name that resolves to this server would let its pages pass for ours."""
        if not (match := re.fullmatch(rf"(?:{_HOST})(?::\d+)?", host_header.lower())):
            return False
        name = match["six"] or match["name"]
        if is_loopback(name) or name in (self.host, self.public and self.public.hostname):
            return True
        return not self.is_local and bool(_as_ip(name) or name == socket.gethostname().lower())

    def bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=1024)
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
            raise JobctlError(f"cannot listen on {self.host}:{self.port}: {reason}") from None
        # Connections inherit this. Without it, each reply on a kept connection takes 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def parse(listen: str, public_url: str | None, cert: str | None, key: str | None) -> Address:
    """What is not given comes from the JOBCTL_WEB_* variables."""
    match = re.fullmatch(rf"(?:(?:{_HOST})?:)?(?P<port>\d{{1,5}})", listen.lower(), re.ASCII)
    if not match or int(match["port"]) > 65535:
        raise InvalidInput(f"listen = {listen!r}: expected HOST:PORT, such as 127.0.0.1:7420")
    url = public_url or os.environ.get("JOBCTL_WEB_PUBLIC_URL")
    if url and not re.fullmatch(rf"https?://(?:{_HOST})(:\d+)?(/[\w.~-]+)*/?", url, re.ASCII):
        raise InvalidInput(f"public URL {url!r}: expected one like https://example.org/jobctl")
    cert = cert or os.environ.get("JOBCTL_WEB_TLS_CERT")
    tls = tls_context(cert, key or os.environ.get("JOBCTL_WEB_TLS_KEY") or None)
    host = match["six"] or match["name"] or "127.0.0.1"
    return Address(host, int(match["port"]), urlsplit(url) if url else None, tls)
