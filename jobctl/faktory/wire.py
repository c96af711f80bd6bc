"""The codec: commands are lines, and replies are in Redis's RESP."""

import hashlib
import json
from io import BufferedIOBase
from typing import NamedTuple

from jobctl import limits
from jobctl.errors import InvalidInput
from jobctl.model.values import format_size
from jobctl.system.text import printable

VERSION = 2
OK = b"+OK\r\n"
NOTHING = b"$-1\r\n"
_LONGEST_REPLY = 4 * limits.REQUEST_BODY  # escaping to ASCII can triple a job

# Without spaces, because some clients split the greeting at them.
to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Error(NamedTuple):
    code: str
    message: str


def password_hash(password: str, salt: str, rounds: int) -> str:
    digest = (password + salt).encode(errors="surrogateescape")
    for _ in range(max(1, rounds)):
        digest = hashlib.sha256(digest).digest()
    return digest.hex()


def command(verb: str, argument: str = "") -> bytes:
    line = f"{verb} {argument}".rstrip().encode()
    if len(line) > limits.REQUEST_BODY:
        raise InvalidInput(f"{verb} is larger than the limit of 16 MiB")
    return line + b"\r\n"


def greeting(salt: str, rounds: int) -> bytes:
    return f"+HI {to_json({'v': VERSION, 'i': rounds, 's': salt})}\r\n".encode()


def bulk(value: object) -> bytes:
    data = to_json(value).encode()
    return b"$%d\r\n%b\r\n" % (len(data), data)


def error(message: str, code: str = "ERR") -> bytes:
    return f"-{code} {printable(message[:1000])}\r\n".encode("ascii", "backslashreplace")


def read_reply(stream: BufferedIOBase) -> str | Error | None:
    """Raises OSError if the stream ends, or holds something else."""
    line = stream.readline(1 << 16)
    if not line.endswith(b"\r\n"):
        raise ConnectionError("the connection was closed")
    kind, text = line[:1], line[1:-2].decode(errors="replace")
    if kind == b"+":
        return text
    if kind == b"-":
        code, _, message = text.partition(" ")
        return Error(code, message) if code.isupper() else Error("ERR", text)
    if line == NOTHING:
        return None
    if kind != b"$" or not text.isdecimal() or len(text) > 9 or int(text) > _LONGEST_REPLY:
        raise ConnectionError("it does not speak the Faktory protocol")
    if len(data := stream.read(int(text) + 2)) < int(text) + 2:
        raise ConnectionError("the connection was closed")
    return data[:-2].decode(errors="replace")


class Lines:
    """Cuts a stream into commands, however it was cut into reads."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._buffer, self._searched, self._is_skipping = bytearray(), 0, False

    def feed(self, data: bytes) -> None:
        if self._is_skipping:
            _, newline, data = data.partition(b"\n")
            self._is_skipping = not newline
        self._buffer += data

    def pop(self) -> bytes | None:
        """Raises InvalidInput as soon as a line is too long, and skips the rest of it."""
        buffer = self._buffer
        end = buffer.find(b"\n", self._searched)
        self._searched = size = len(buffer) if end < 0 else end
        is_too_long = size - buffer.endswith(b"\r", 0, size) > self.limit
        if end < 0 and not is_too_long:
            return None
        line = b"" if is_too_long else bytes(buffer[:end])
        del buffer[: size + 1]
        self._searched, self._is_skipping = 0, end < 0
        if is_too_long:
            raise InvalidInput(f"the command is larger than the limit of {format_size(self.limit)}")
        return line.removesuffix(b"\r")
