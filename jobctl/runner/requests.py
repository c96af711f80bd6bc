"""Answers what running jobs say and ask: results, progress, values, and calls to other jobs."""

import json
import os
import socket
import struct
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from jobctl import limits
from jobctl.errors import InvalidInput, JobctlError, StoreBusy, StoreError
from jobctl.jobside.channel import address
from jobctl.model.values import storable
from jobctl.runner import deadlocks
from jobctl.runner.host import Host
from jobctl.runner.process import JobProcess
from jobctl.runner.worker import Worker
from jobctl.store import events, history
from jobctl.store.database import Database
from jobctl.store.desk import LedgerDesk
from jobctl.system.link import Link

_LONGEST_WAIT = 0.1  # a change that another runner commits is seen after this at the latest
_WITHOUT_THE_LEDGER = ("sync", "ended", "wait")
_TRIES = 3  # of a request that fails although the ledger works in between


def parent_facts(db: Database, run: int) -> dict[str, object] | None:
    parents = history.many(db, [history.get(db, run).parent or 0])
    if not parents:
        return None
    parent = parents[0]
    names = "id", "job", "state", "reason", "exit_code", "error", "traceback"
    facts = {name: getattr(parent, name) for name in names}
    if parent.state != "succeeded" and parent.error is None:  # `on_retry`: the failed attempt
        for event in events.before(db, parent.id, ["attempt"], 1 << 62)[:1]:
            facts |= {k: v for k, v in json.loads(event.data).items() if k in names}
    return facts | {"args": json.loads(parent.args), "result": json.loads(parent.result or "null")}


class Requests:
    def __init__(self, host: Host, db: Database) -> None:
        self._host, self._db = host, db
        self._desk = LedgerDesk(db)
        self._news = 0
        self._sleepers: list[tuple[Link, int]] = []
        self._throttled: set[Link] = set()
        self._deferred: list[Callable[[], None]] = []
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        self._listener.bind(address(host.id))
        self._listener.listen(128)
        self._listen()

    def _listen(self) -> None:
        self._host.loop.watch(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except OSError:  # out of descriptors
            self._host.loop.forget(self._listener.fileno())
            self._host.loop.later(0.2, self._listen)
            return
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        uid = struct.unpack("iII", peer)[1]
        if uid in (0, os.geteuid()) or any(uid == process.uid for process in self._host.busy):
            Link(self._host.loop, connection, self._greet)
        else:
            connection.close()

    def _greet(self, link: Link, message: list[Any]) -> None:
        match message:
            case ["hello", str(token)] if process := self._host.processes.get(token):
                process.links[1:] = [each for each in process.links[1:] if not each.closed]
                process.links.append(link)
                link.on_message = partial(self.handle, process)
            case _:
                link.close()

    def committed(self) -> None:
        self._news += 1
        self._wake_sleepers()
        while self._throttled:
            self._throttled.pop().set_reading(True)
        deferred, self._deferred = self._deferred, []
        for answer in deferred:
            answer()

    def _wake_sleepers(self) -> None:
        sleepers, self._sleepers = self._sleepers, []
        for link, number in sleepers:
            link.send((number, self._news, None, None))

    def handle(self, process: JobProcess, link: Link, message: list[Any]) -> None:
        attempt, recorder = process.current(), self._host.recorder
        match message:
            case ["ask", int(number), "wait", [mark, _]] if mark == self._news:
                if not self._sleepers:
                    self._host.loop.later(_LONGEST_WAIT, self._wake_sleepers)
                self._sleepers.append((link, number))
            case ["ask", int(number), str(method), list(arguments)]:
                self._answer(process, link, (number, method, arguments))
            case ["awake", job] if job in process.awaited:
                process.awaited.remove(job)
                process.set_awaited(process.awaited)
            case _ if attempt is None:
                pass
            case ["result", str(text)] if text.isascii():
                attempt.result = text
            case ["error", str(error), str(traceback)]:
                attempt.exception = storable(error), storable(traceback)
            case ["progress", float(fraction), None | str() as text] if 0 <= fraction <= 1:
                attempt.progress = fraction, text and storable(text, 1000)
                recorder.changed(attempt, 0.05)
            case ["value", str(text)] if text.isascii():
                attempt.values.append((time.time(), attempt.yielded, text.encode()))
                attempt.yielded += 1
                attempt.unwritten_bytes += len(text) + 200
                recorder.changed(attempt, 0.002)
                if attempt.unwritten_bytes > limits.MIB // 2:
                    link.set_reading(False)
                    self._throttled.add(link)

    def _answer(
        self, process: JobProcess, link: Link, ask: tuple[int, str, list[Any]], tries: int = 1
    ) -> None:
        """While the ledger is away, requests wait for the next commit.

        Each try could stall the runner for seconds, in which it may have lock holders to end.
        """
        number, method, arguments = ask
        if link.closed:
            return
        if self._deferred and method not in _WITHOUT_THE_LEDGER:
            self._deferred.append(partial(self._answer, process, link, ask, tries))
            return
        failure, commits = None, self._db.commits_sent
        try:
            value = self._call(process, method, arguments)
        except StoreError as error:
            is_busy, may_be_done = isinstance(error, StoreBusy), self._db.commits_sent != commits
            if is_busy or (tries < _TRIES and not may_be_done):
                tries += not is_busy
                self._deferred.append(partial(self._answer, process, link, ask, tries))
                self._host.wake(0.05)
                return
            failure, value = "StoreError", str(error)
        except JobctlError as error:
            failure, value = type(error).__name__, str(error)
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError) as error:
            failure, value = "InvalidInput", f"{method}: {error}"
        link.send((number, self._news, failure, value))

    def _call(self, process: JobProcess, method: str, arguments: list[Any]) -> object:
        if method == "sync":
            process.drain()
        elif method == "ended" and isinstance(process, Worker):
            process.end_current(*arguments)
        elif method != "wait":
            return self._call_within_run(process, method, arguments)
        return None

    def _call_within_run(self, process: JobProcess, method: str, arguments: list[Any]) -> object:
        if (attempt := process.current()) is None:
            raise InvalidInput("this run has ended")
        match method, arguments:
            case "submit", [str(job), list(texts), dict(options)]:
                ids = self._desk.submit(job, texts, options, attempt.claim.id)
                attempt.children.update(ids)
                if ids and ids[0] <= attempt.claim.id:
                    attempt.rejoined.add(ids[0])
                return ids
            case "waiting", [str(job)]:
                if job:
                    deadlocks.refuse(self._host, self._db, attempt, job)
                process.set_awaited([*process.awaited, job])
                self._host.wake(0)
                return None
            case "parent", []:
                return parent_facts(self._db, attempt.claim.id)
            case "count", _:
                return self._desk.count(*arguments)
            case "outcomes" | "cancel" | "read" | "feed" | "job_of", [runs, *_]:
                strangers = set(runs if type(runs) is list else [runs]) - attempt.children
                if strangers - {attempt.claim.id} and process.uid != os.geteuid():
                    raise InvalidInput("a job under another user reaches only runs that it made")
                return getattr(self._desk, method)(*arguments)
        raise InvalidInput(f"unknown request {method!r}")
