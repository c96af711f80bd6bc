"""Gets stored letters to their targets, each in a process with a time limit, with retries."""

import contextlib
import math
import os
import re
import signal
import socket
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

from jobctl.alerts.office import Office, addresses, mark
from jobctl.api import alerting
from jobctl.model.values import counted, format_duration
from jobctl.store import alerts, outbox
from jobctl.store.alerts import Posted
from jobctl.system.children import Children, Exit
from jobctl.system.environment import inherited
from jobctl.system.link import Link
from jobctl.system.log import logger
from jobctl.system.loop import Callback, Loop, Timer

TIME_LIMIT = 30.0
LIFETIMES = {"notify": 86400.0, "mail_to": 86400.0, "ping_url": 3600.0}
_LEASE = TIME_LIMIT + 15
_LONGEST_DELAY = 300.0
_UNHEALTHY_AFTER = 900.0
_AT_ONCE, _AT_ONCE_A_SERVER = 32, 2  # so a dead server with many jobs leaves room for the others


@dataclass(slots=True)
class _Flight:
    lane: str
    letter: Posted
    name: str  # for the log, so without a secret
    server: str
    answer: dict[str, Any] | None = None
    pid: int = 0
    timer: Timer | None = None
    status: int | None = None
    is_recalled: bool = False


def _name(letter: dict[str, Any], address: str = "") -> str:
    scheme = (
        re.match(r"[a-z][a-z0-9+]{0,19}(?=://)", address) if letter["key"] == "notify" else None
    )
    number = f" {letter['place'] + 1}" * (letter["of"] > 1)
    kind = f" ({scheme[0]})" if scheme else ""
    return f"{letter['job'] or '[defaults]'}: {letter['key']}{number}{kind}"


def _server(key: str, address: str) -> str:
    match = re.match(r"(\w+://)(?:[^/]*@)?([^/?]*)", address)
    return match[1] + match[2] if match else key


class Courier:
    def __init__(self, office: Office, loop: Loop, on_landing: Callback) -> None:
        self._office, self._db, self._loop = office, office.db, loop
        self._children, self._on_landing = Children(loop), on_landing
        self.flights: dict[str, _Flight] = {}
        self._servers: dict[str, str] = {}  # by lane, which spares reading those that must wait
        self.problem: str | None = None

    def dispatch(self) -> float:
        """Start what can be sent now. Returns when a retry is next due."""
        db, soonest = self._db, math.inf
        standings, lanes = alerts.all_notes(db, "lane"), alerts.lanes(db)
        self._servers = {lane: self._servers[lane] for lane in self._servers.keys() & lanes}
        for lane in standings.keys() - lanes:
            with db.transaction():
                if not alerts.head(db, lane):
                    alerts.set_note(db, "lane", lane, None)
        self.problem = next(filter(None, (self._complaint(standings.get(e)) for e in lanes)), None)
        busy = Counter(flight.server for flight in self.flights.values())
        # Those that have not failed go first.
        for lane in sorted(lanes, key=lambda lane: standings.get(lane, {}).get("until", 0.0)):
            if lane in self.flights or len(self.flights) >= _AT_ONCE:
                continue
            if self._must_wait(standings.get(lane)):
                soonest = min(soonest, standings[lane]["until"])
            elif busy[self._servers.get(lane, "")] < _AT_ONCE_A_SERVER:
                self._try(lane, busy)
        return soonest

    def _must_wait(self, standing: dict[str, Any] | None) -> bool:
        """A time further off than any delay is from before the clock went back."""
        return standing is not None and 0 < standing["until"] - self._db.now() <= _LONGEST_DELAY

    def _complaint(self, standing: dict[str, Any] | None) -> str | None:
        """A target that is briefly away must not get a container restarted."""
        if not standing or standing.get("node") != self._office.node:
            return None
        is_lasting = standing["is_local"] or self._db.now() - standing["since"] > _UNHEALTHY_AFTER
        return f"alerts are not getting through: {standing['error']}" if is_lasting else None

    def _address(self, posted: Posted) -> str | None:
        """None if the letter is another node's to send, and empty if its target is gone."""
        office, letter = self._office, posted.data
        job = office.definitions.get(letter["job"]) if letter["job"] else office.everyone
        is_own = posted.node == office.node or not self._db.clustered
        if not is_own and alerting.lack(letter["key"], office.places.path):
            return None
        known = addresses(job or office.everyone, letter["key"])
        for address in known:
            if mark(address) == letter["mark"]:
                return address
        if job and len(known) == letter["of"] and office.stands_in_for(posted.node):
            return str(known[letter["place"]])  # it has been corrected, or differs on this node
        return "" if is_own else None

    def _try(self, lane: str, busy: Counter[str]) -> None:
        db = self._db
        if not (posted := alerts.head(db, lane)) or (address := self._address(posted)) is None:
            return
        letter, name = posted.data, _name(posted.data, address)
        server = self._servers[lane] = _server(letter["key"], address)
        if busy[server] >= _AT_ONCE_A_SERVER:
            return
        lifetime = LIFETIMES[letter["key"]]
        with db.transaction():
            standing = alerts.note(db, "lane", lane)
            if self._must_wait(standing) or alerts.head(db, lane) != posted:
                return
            if not address:
                outbox.done(db, [posted.id])
                why = "dropped an alert, because the job no longer has this target"
            elif expired := alerts.expire(db, lane, db.now() - lifetime):
                why = f"gave up on {counted(expired, 'alert')} after {format_duration(lifetime)}"
            else:
                alerts.set_note(db, "lane", lane, (standing or {}) | {"until": db.now() + _LEASE})
                why = None
        if why:
            logger.error("%s: %s", name, why)
            self._on_landing()
        else:
            self._launch(_Flight(lane, posted, name, server), address)
            busy[server] += 1

    def _launch(self, flight: _Flight, address: str) -> None:
        def answered(_: Link, message: list[Any]) -> None:
            [flight.answer] = message

        def landed(end: Exit) -> None:
            link.read()
            link.close()
            self._loop.cancel(flight.timer)
            flight.status = end.code
            self._on_landing()

        ours, theirs = socket.socketpair()
        with theirs:
            flight.pid = self._children.start(
                [sys.executable, "-P", "-m", "jobctl.alerts.sending"],
                landed,
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # a library's warning may quote the URL
                env=inherited(),
            )
        order = {"key": flight.letter.data["key"], "address": address, "seconds": TIME_LIMIT}
        order |= {"path": self._office.places.path, "content": flight.letter.data["content"]}
        (link := Link(self._loop, ours, answered)).send([order])
        flight.timer = self._loop.later(TIME_LIMIT, lambda: self._kill(flight))
        self.flights[flight.lane] = flight

    def _kill(self, flight: _Flight) -> None:
        if flight.status is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(flight.pid, signal.SIGKILL)

    def recall(self) -> None:
        """End what is under way, and leave it to the next process."""
        for flight in self.flights.values():
            flight.is_recalled = True
            self._kill(flight)

    def record(self) -> None:
        """Write down how the sendings ended. After an error, just call it again."""
        for flight in [each for each in self.flights.values() if each.status is not None]:
            with self._db.transaction():
                self._record(flight)
            del self.flights[flight.lane]

    def _record(self, flight: _Flight) -> None:
        db, now = self._db, self._db.now()
        standing = alerts.note(db, "lane", flight.lane) or {}
        if (answer := flight.answer) is None:
            answer = {"error": f"no answer within {format_duration(TIME_LIMIT)}"}
            if flight.status != -signal.SIGKILL:
                answer = {"error": f"the sender ended with status {flight.status}"}
            if flight.is_recalled:
                alerts.set_note(db, "lane", flight.lane, standing | {"until": now})
                return
        if not (error := answer.get("error")) or answer.get("is_final"):
            outbox.done(db, [flight.letter.id])
            alerts.set_note(db, "lane", flight.lane, None)
            title = flight.letter.data["content"].get("title")
            if error:
                logger.warning("%s: %s; not trying again", flight.name, error)
            else:
                (logger.info if title else logger.debug)("%s: sent %s", flight.name, title or "")
            return
        tries = standing.get("tries", 0) + 1
        delay = min(2.0 ** min(tries - 1, 20), _LONGEST_DELAY)
        standing = {"since": standing.get("since", now), "tries": tries, "until": now + delay}
        standing |= {"node": self._office.node, "is_local": answer.get("is_local", False)}
        alerts.set_note(db, "lane", flight.lane, standing | {"error": f"{flight.name}: {error}"})
        logger.warning("%s: %s; trying again in %s", flight.name, error, format_duration(delay))
