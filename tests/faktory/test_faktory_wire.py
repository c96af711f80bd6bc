"""The codec and addresses."""

import hashlib
import io

import pytest

from jobctl import InvalidInput
from jobctl.faktory import wire
from jobctl.faktory.address import parse_listen, parse_url


@pytest.mark.parametrize("size", [1, 2, 7, 100])
def test_commands_do_not_depend_on_how_the_stream_is_cut(size):
    stream = b"INFO\r\n0123456789\r\n0123456789X\r\n" + b"y" * 40 + b"\r\nEND\n"
    lines, seen = wire.Lines(10), []
    for start in range(0, len(stream), size):
        lines.feed(stream[start : start + size])
        while True:
            try:
                if (line := lines.pop()) is None:
                    break
                seen.append(line)
            except InvalidInput:
                seen.append("too long")
    assert seen == [b"INFO", b"0123456789", "too long", "too long", b"END"]


def test_replies_round_trip():
    stream = io.BytesIO(wire.OK + wire.bulk(["é\r\n"]) + wire.NOTHING + wire.error("a\r\n+OK"))
    assert [wire.read_reply(stream) for _ in range(4)] == [
        *("OK", '["\\u00e9\\r\\n"]', None),
        wire.Error("ERR", "a\\r\\n+OK"),
    ]


@pytest.mark.parametrize("data", [b"", b"+O", b"$5\r\nab", b"$999999999999\r\n", b"HTTP/1.1\r\n"])
def test_a_broken_reply_is_a_broken_connection(data):
    with pytest.raises(ConnectionError):
        wire.read_reply(io.BytesIO(data))


def test_the_password_is_rehashed_as_raw_bytes():
    twice = hashlib.sha256(hashlib.sha256(b"passsalt").digest())
    assert wire.password_hash("pass", "salt", 2) == twice.hexdigest()


def test_addresses():
    address = parse_url("tcp+tls://:p%2Fw@[::1]:9")
    assert (address.url, address.password) == ("tcp+tls://[::1]:9", "p/w")
    assert "p/w" not in repr(address)
    assert str(parse_url()) == "127.0.0.1:7419"
    for url in "http://host", "tcp://:se/cret@host", "tcp://:secret@host:99999", "host:7419":
        with pytest.raises(InvalidInput) as caught:
            parse_url(url)
        assert "cret" not in str(caught.value)
    for text in "7419", ":7419", "host:port":
        with pytest.raises(InvalidInput, match="HOST:PORT"):
            parse_listen(text)
