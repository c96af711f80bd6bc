"""What the server does for each command of a client that has been let in."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from jobctl import limits
from jobctl.api import outside_queues, queues
from jobctl.api.brokering import Report, Want
from jobctl.api.workspace import Workspace
from jobctl.calls import payload
from jobctl.errors import InvalidInput, JobctlError
from jobctl.faktory import messages, wire
from jobctl.faktory.rounds import FETCH_WAIT, Rounds

_PUSHES_A_ROUND = 1000  # of one PUSHB, so that a huge one keeps nobody waiting
_MOST_QUEUES = 1000
_QUEUE_ACTIONS = {
    "PAUSE": outside_queues.pause,
    "RESUME": outside_queues.resume,
    "REMOVE": outside_queues.remove,
}


@dataclass(slots=True, eq=False)
class Peer:
    """One connection. A worker may have several."""

    is_gone: Callable[[], bool]
    hang_up: Callable[[], object]
    worker: str = ""
    is_idle: bool = True


def _words(argument: bytes) -> list[str]:
    if len(words := argument.split(maxsplit=_MOST_QUEUES)) > _MOST_QUEUES:
        raise InvalidInput(f"a command can name up to {_MOST_QUEUES} queues")
    return [word.decode(errors="replace") for word in words]


class Commands:
    def __init__(self, space: Workspace, rounds: Rounds, allow_flush: bool) -> None:
        self._space, self._rounds, self._allow_flush = space, rounds, allow_flush
        self._started_at, self._count = time.monotonic(), 0
        self.peers: set[Peer] = set()
        self.quiet: set[str] = set()
        self._handlers: dict[bytes, Callable[[Peer, bytes], Awaitable[bytes]]] = {
            b"PUSH": self._push,
            b"PUSHB": self._push_bulk,
            b"FETCH": self._fetch,
            b"ACK": self._ack,
            b"FAIL": self._fail,
            b"BEAT": self._beat,
            b"QUEUE": self._queue,
            b"INFO": self._info,
            b"FLUSH": self._flush,
        }

    async def answer(self, peer: Peer, line: bytes) -> bytes:
        verb, _, argument = line.partition(b" ")
        self._count += 1
        if not (handler := self._handlers.get(verb)):
            known = b", ".join(self._handlers).decode()
            shown = verb[:40].decode(errors="replace")
            return wire.error(f"unknown command {shown!r}; this server has {known} and END")
        try:
            return await handler(peer, argument)
        except InvalidInput as error:
            return wire.error(str(error))
        except RecursionError:  # what could just be parsed can still be too deep to show
            return wire.error(f"nested deeper than the limit of {limits.NESTING}")
        except JobctlError as error:
            return wire.error(str(error), "UNAVAILABLE")

    async def _push(self, _: Peer, argument: bytes) -> bytes:
        [refusal] = await self._rounds.push([messages.to_push(payload.decode(argument, "PUSH"))])
        return wire.error(refusal) if refusal else wire.OK

    async def _push_bulk(self, _: Peer, argument: bytes) -> bytes:
        jobs = payload.decode(argument, "PUSHB")
        if not isinstance(jobs, list) or not all(isinstance(job, dict) for job in jobs):
            raise InvalidInput("PUSHB takes a JSON array of objects")
        refused = {}
        for batch in itertools.batched(jobs, _PUSHES_A_ROUND, strict=False):
            pushes = []
            for job in batch:
                try:
                    pushes.append(messages.to_push(job))
                except InvalidInput as error:
                    refused[str(job.get("jid") or "")] = str(error)
            refusals = await self._rounds.push(pushes)
            refused |= {p.jid: why for p, why in zip(pushes, refusals, strict=True) if why}
        return wire.bulk(refused)

    async def _fetch(self, peer: Peer, argument: bytes) -> bytes:
        if not (names := _words(argument)):
            raise InvalidInput("FETCH needs at least one queue")
        if peer.worker in self.quiet:
            await asyncio.sleep(FETCH_WAIT)
            return wire.NOTHING
        handout = await self._rounds.fetch(Want(peer.worker, tuple(names)), peer.is_gone)
        return wire.bulk(messages.from_handout(handout)) if handout else wire.NOTHING

    async def _ack(self, peer: Peer, argument: bytes) -> bytes:
        jid = messages.text(messages.parse_object(argument, "ACK"), "jid")
        await self._rounds.report(Report(peer.worker, jid))
        return wire.OK

    async def _fail(self, peer: Peer, argument: bytes) -> bytes:
        report = messages.to_failure(peer.worker, messages.parse_object(argument, "FAIL"))
        if not await self._rounds.report(report):
            raise InvalidInput(f"job {report.jid} is not reserved by this worker")
        return wire.OK

    async def _beat(self, peer: Peer, argument: bytes) -> bytes:
        beat = messages.parse_object(argument, "BEAT")
        if (worker := messages.text(beat, "wid")) != peer.worker:
            raise InvalidInput(f"unknown worker {worker}: BEAT needs the wid given in HELLO")
        if beat.get("current_state") in ("quiet", "terminate"):
            self.quiet.add(worker)
        return wire.OK

    async def _queue(self, _: Peer, argument: bytes) -> bytes:
        match _words(argument):
            case [action, *names] if names and action.upper() in _QUEUE_ACTIONS:
                await asyncio.to_thread(_QUEUE_ACTIONS[action.upper()], self._space, names)
                return wire.OK
            case [action, *names] if names and action.upper() == "LATENCY":
                waits = await asyncio.to_thread(outside_queues.latencies, self._space, names)
                return wire.bulk(waits)
        raise InvalidInput("QUEUE takes PAUSE, RESUME, REMOVE or LATENCY, then queues or *")

    async def _flush(self, _: Peer, _argument: bytes) -> bytes:
        if not self._allow_flush:
            raise InvalidInput("FLUSH is switched off; start the server with --allow-flush")
        await asyncio.to_thread(outside_queues.flush, self._space)
        return wire.OK

    async def _info(self, _: Peer, _argument: bytes) -> bytes:
        found = await asyncio.to_thread(queues.overview, self._space)
        ended = await asyncio.to_thread(outside_queues.ended, self._space)
        total = {kind: sum(queue[kind] for queue in found) for kind in queues.KINDS}
        sizes = {
            "Scheduled": total["delayed"],
            "Busy": total["running"],
            "Workers": len(self._rounds.heard),
        }
        work: dict[str, Any] = {
            "queues": {queue["name"]: queue["ready"] for queue in found},
            "paused": [queue["name"] for queue in found if queue["paused"]],
            "total_queues": len(found),
            "total_enqueued": total["ready"],
            "total_processed": ended["succeeded"] + ended["failed"],
            "total_failures": ended["failed"],
            "tasks": {name: {"size": size} for name, size in sizes.items()},
        }
        server = {
            "description": "jobctl",
            "uptime": round(time.monotonic() - self._started_at),
            "connections": len(self.peers),
            "command_count": self._count,
        }
        now, clock = messages.timestamp(time.time()), time.strftime("%T UTC", time.gmtime())
        return wire.bulk({"now": now, "server_utc_time": clock, "faktory": work, "server": server})
