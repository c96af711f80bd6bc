"""Listens, lets in those who know the password, and reads their commands."""

import asyncio
import contextlib
import hmac
import resource
import secrets
import signal
import ssl
import time
from typing import NamedTuple

from jobctl import limits
from jobctl.api.brokering import Broker
from jobctl.errors import InvalidInput, JobctlError
from jobctl.faktory import messages, password, wire
from jobctl.faktory.address import Address
from jobctl.faktory.commands import Commands, Peer
from jobctl.faktory.rounds import Rounds
from jobctl.system.log import logger
from jobctl.system.serving import is_loopback

_HASH_ROUNDS = 4096
_HELLO_WAIT = 5.0
_LONGEST_HELLO = 64 << 10
_SPARE_DESCRIPTORS = 200  # for the ledger, and for connections that are being turned away
_SHUTDOWN_WAIT = 5.0


class Settings(NamedTuple):
    listen: Address
    tls: ssl.SSLContext | None = None
    allow_flush: bool = False


class _Reader(asyncio.StreamReader):
    """Knows of a hang-up even while there is still something to read."""

    has_ended = False

    def feed_eof(self) -> None:
        self.has_ended = True
        super().feed_eof()


class _Server:
    def __init__(self, broker: Broker, settings: Settings) -> None:
        self._space, self._settings = broker.space, settings
        self._password, self._password_source = password.for_server(broker.space.places)
        self._rounds = Rounds(broker)
        self._rounds.on_silent = self._on_silent
        self._commands = Commands(broker.space, self._rounds, settings.allow_flush)
        self._peers = self._commands.peers
        self._stopping = asyncio.Event()
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft := max(soft, min(hard, 65536)), hard))
        self._most_peers = max(soft - _SPARE_DESCRIPTORS, soft // 2)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGQUIT:
            loop.add_signal_handler(number, self._stopping.set)
        rounds = asyncio.create_task(self._rounds.run())
        rounds.add_done_callback(lambda _: self._stopping.set())
        listener = await self._listen()
        await self._stopping.wait()
        listener.close()
        # A command under way gets its answer, or a job that it fetched would be stranded.
        self._rounds.drain()
        deadline = time.monotonic() + _SHUTDOWN_WAIT
        while self._peers and time.monotonic() < deadline:
            for peer in [peer for peer in self._peers if peer.is_idle]:
                peer.hang_up()
            await asyncio.sleep(0.01)
        rounds.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await rounds
        logger.info("stopped")

    async def _listen(self) -> asyncio.Server:
        address, tls, _ = self._settings
        try:
            listener = await asyncio.get_running_loop().create_server(
                lambda: asyncio.StreamReaderProtocol(_Reader(), self._serve),
                *(address.host, address.port),
                backlog=1024,
                ssl=tls,
                ssl_handshake_timeout=_HELLO_WAIT if tls else None,
            )
        except OSError as error:
            reason = str(error.strerror or error).rpartition("] ")[2]
            raise JobctlError(f"cannot listen on {address}: {reason}") from None
        if not (tls or is_loopback(address.host)):
            logger.warning("without --tls-cert, jobs cross the network unencrypted")
        if not (self._space.daemon() or self._space.db.clustered):
            logger.warning("no daemon is running; schedules and the jobs of jobs.d wait for one")
        url = Address(address.host, listener.sockets[0].getsockname()[1], bool(tls)).url
        logger.info("listening on %s with the password in %s", url, self._password_source)
        return listener

    def _on_silent(self, worker: str) -> None:
        self._commands.quiet.discard(worker)
        for peer in self._peers:
            if peer.worker == worker and peer.is_idle:
                peer.hang_up()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        assert isinstance(reader, _Reader)
        peer = Peer(lambda: reader.has_ended or writer.is_closing(), writer.close)
        lines = wire.Lines(_LONGEST_HELLO)
        self._peers.add(peer)
        try:
            if len(self._peers) > self._most_peers:
                writer.write(wire.error("too many connections", "UNAVAILABLE"))
            elif await self._admit(peer, reader, lines, writer):
                lines.limit = limits.REQUEST_BODY
                await self._converse(peer, reader, lines, writer)
        except OSError, EOFError:
            pass
        finally:
            self._peers.discard(peer)
            writer.close()

    async def _admit(
        self, peer: Peer, reader: _Reader, lines: wire.Lines, writer: asyncio.StreamWriter
    ) -> bool:
        salt = secrets.token_hex(16)
        writer.write(wire.greeting(salt, _HASH_ROUNDS))
        try:
            async with asyncio.timeout(_HELLO_WAIT):
                peer.worker = self._check_hello(await _next_line(reader, lines), salt)
        except (InvalidInput, TimeoutError) as error:
            reason = str(error) or f"no HELLO within {_HELLO_WAIT:g} s"
            host = (writer.get_extra_info("peername") or "?")[0]
            logger.warning("refused a connection from %s: %s", host, reason)
            writer.write(wire.error(reason))
            return False
        writer.write(wire.OK)
        return True

    def _check_hello(self, line: bytes, salt: str) -> str:
        """Returns the worker's id, which is empty for a producer."""
        verb, _, argument = line.partition(b" ")
        if verb != b"HELLO":
            raise InvalidInput("the first command must be HELLO")
        hello = messages.parse_object(argument, "HELLO")
        is_current = type(hello.get("v")) is int and hello["v"] >= wire.VERSION
        expected = wire.password_hash(self._password, salt, _HASH_ROUNDS if is_current else 1)
        given = hello.get("pwdhash")
        if not (type(given) is str and given.isascii() and hmac.compare_digest(given, expected)):
            raise InvalidInput("Invalid password")
        return messages.text(hello, "wid") if hello.get("wid") else ""

    async def _converse(
        self, peer: Peer, reader: _Reader, lines: wire.Lines, writer: asyncio.StreamWriter
    ) -> None:
        while not self._stopping.is_set():
            self._hear(peer)
            try:
                line = await _next_line(reader, lines)
            except InvalidInput as error:
                writer.write(wire.error(str(error)))
            else:
                if line.rstrip() == b"END":
                    return
                self._hear(peer)
                peer.is_idle = False
                writer.write(await self._commands.answer(peer, line))
                peer.is_idle = True
            await writer.drain()

    def _hear(self, peer: Peer) -> None:
        if peer.worker:
            self._rounds.heard[peer.worker] = time.monotonic()


async def _next_line(reader: asyncio.StreamReader, lines: wire.Lines) -> bytes:
    if (line := lines.pop()) is not None:
        await asyncio.sleep(0)  # a client that sends far ahead must not keep the loop to itself
    while line is None:
        if not (data := await reader.read(limits.MIB)):
            raise EOFError
        lines.feed(data)
        line = lines.pop()
    return line


def serve(broker: Broker, settings: Settings) -> None:
    """Until TERM, INT or QUIT."""

    async def main() -> None:
        await _Server(broker, settings).run()

    asyncio.run(main())
