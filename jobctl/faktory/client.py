"""A client for any server that speaks the protocol."""

import contextlib
import json
import os
import select
import socket
import ssl
import threading
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Self

from jobctl.calls import payload
from jobctl.errors import InvalidInput, JobctlError
from jobctl.faktory import wire
from jobctl.faktory.address import parse_url

_MOST_ROUNDS = 1_000_000


class Refused(JobctlError):
    """The server answered with an error."""


class Denied(JobctlError):
    """The password or the certificate is wrong, so trying again will not help."""


class Unavailable(JobctlError):
    """The server cannot be reached. A command that was under way may have been carried out."""


def new_job(jobtype: str, *args: object, **fields: object) -> dict[str, Any]:
    """The fields are `queue`, `at`, `retry`, `reserve_for`, `custom` and `jid`."""
    if isinstance(at := fields.get("at"), datetime):
        fields["at"] = at.astimezone(UTC).isoformat()
    job = {"jid": os.urandom(12).hex(), "jobtype": jobtype, "args": args, "queue": "default"}
    return job | {name: value for name, value in fields.items() if value is not None}


def _names(queues: Sequence[str]) -> str:
    for name in queues or [""]:
        if not name or " " in name or not name.isprintable():
            raise InvalidInput(f"queue = {name!r}: expected a name without spaces")
    return " ".join(queues)


class FaktoryClient:
    """Connects on first use, and again after a failure. Threads take turns on it."""

    def __init__(
        self,
        url: str | None = None,
        *,
        password: str | None = None,
        ca_file: str | None = None,
        timeout: float = 30.0,
        worker_id: str | None = None,
    ) -> None:
        self.address = parse_url(url)
        self._password = password or self.address.password or os.environ.get("FAKTORY_PASSWORD")
        self._timeout, self._worker_id = timeout, worker_id
        if ca_file and not self.address.tls:
            raise InvalidInput("a CA file needs a URL that starts with tcp+tls://")
        try:
            self._tls = ssl.create_default_context(cafile=ca_file) if self.address.tls else None
        except OSError as error:
            raise InvalidInput(f"cannot use the CA file {ca_file}: {error.strerror}") from None
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def push(self, jobtype: str, *args: object, **fields: object) -> str:
        """Returns the job's id. The fields are those of `new_job`."""
        job = new_job(jobtype, *args, **fields)
        self._send("PUSH", payload.encode(job, "the job"))
        return str(job["jid"])

    def push_bulk(self, jobs: Iterable[Mapping[str, Any]]) -> dict[str, str]:
        """Push what `new_job` made, up to 16 MiB. Returns the reason for each jid refused."""
        texts = [payload.encode(dict(job), "a job") for job in jobs]
        return self._object(self._send("PUSHB", f"[{','.join(texts)}]"))

    def info(self) -> dict[str, Any]:
        return self._object(self._send("INFO"))

    def pause(self, *queues: str) -> None:
        """Here, as in `resume` and `remove`, `"*"` is every queue."""
        self._send("QUEUE PAUSE", _names(queues))

    def resume(self, *queues: str) -> None:
        self._send("QUEUE RESUME", _names(queues))

    def remove(self, *queues: str) -> None:
        self._send("QUEUE REMOVE", _names(queues))

    def fetch(self, *queues: str) -> dict[str, Any] | None:
        """None if no job comes within two seconds."""
        reply = self._send("FETCH", _names(queues))
        return self._object(reply) if reply else None

    def ack(self, jid: str) -> None:
        self._send("ACK", wire.to_json({"jid": jid}))

    def fail(self, jid: str, errtype: str, message: str, backtrace: Sequence[str] = ()) -> None:
        failure = {"jid": jid, "errtype": errtype, "message": message, "backtrace": backtrace}
        self._send("FAIL", wire.to_json(failure))

    def beat(self, current_state: str | None = None) -> str | None:
        """Returns "quiet" or "terminate" if the server asks for that."""
        state = {"current_state": current_state} if current_state else {}
        reply = self._send("BEAT", wire.to_json({"wid": self._worker_id} | state)) or "OK"
        wish = self._object(reply).get("state") if reply.startswith("{") else reply
        return wish if wish in ("quiet", "terminate") else None

    def close(self) -> None:
        with self._lock:
            if self._socket:
                with contextlib.suppress(OSError):
                    self._socket.sendall(wire.command("END"))
            self._drop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _object(self, reply: str | None) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(reply or ""), dict):
                return value
        raise Unavailable(f"{self.address} does not speak the Faktory protocol")

    def _send(self, verb: str, argument: str = "") -> str | None:
        line = wire.command(verb, argument)
        with self._lock:
            try:
                if self._socket and _has_hung_up(self._socket):
                    self._drop()
                (self._socket or self._connect()).sendall(line)
                reply = wire.read_reply(self._stream)
            except BaseException as error:  # an interrupt too: its reply must not answer the next
                self._drop()
                if isinstance(error, ssl.SSLCertVerificationError):
                    raise Denied(f"cannot trust {self.address}: {error.verify_message}") from None
                if isinstance(error, OSError):
                    reason = error.strerror or error
                    raise Unavailable(f"cannot reach {self.address}: {reason}") from None
                raise
        if isinstance(reply, wire.Error):
            kind = Unavailable if reply.code in ("UNAVAILABLE", "SHUTDOWN") else Refused
            raise kind(f"{self.address} refused {verb}: {reply.message}")
        return reply

    def _connect(self) -> socket.socket:
        address = self.address
        link = socket.create_connection((address.host, address.port), self._timeout)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            link = self._tls.wrap_socket(link, server_hostname=address.host)
        self._socket, self._stream = link, link.makefile("rb")
        reply = wire.read_reply(self._stream)
        if not isinstance(reply, wire.Error):
            hello = self._hello(self._object((reply or "").removeprefix("HI ")))
            link.sendall(wire.command("HELLO", wire.to_json(hello)))
            reply = wire.read_reply(self._stream)
        if isinstance(reply, wire.Error):
            kind = Denied if "password" in reply.message.lower() else Unavailable
            raise kind(f"{address} refused the connection: {reply.message}")
        return link

    def _hello(self, greeting: dict[str, Any]) -> dict[str, Any]:
        hello: dict[str, Any] = {"v": wire.VERSION, "hostname": socket.gethostname()}
        if self._worker_id:
            hello |= {"wid": self._worker_id, "pid": os.getpid(), "labels": ["jobctl"]}
        if salt := greeting.get("s"):
            if not self._password:
                raise Denied(f"{self.address} needs a password: set FAKTORY_PASSWORD")
            if type(rounds := greeting.get("i", 1)) is not int or rounds > _MOST_ROUNDS:
                raise Denied(f"{self.address} asks for {rounds!r:.40} rounds of hashing")
            hello["pwdhash"] = wire.password_hash(self._password, str(salt), rounds)
        return hello

    def _drop(self) -> None:
        if self._socket:
            self._stream.close()
            self._socket.close()
            self._socket = None


def _has_hung_up(link: socket.socket) -> bool:
    """A server says nothing unasked, so anything to read means the end."""
    poll = select.poll()
    poll.register(link, select.POLLIN)
    return bool(poll.poll(0))
