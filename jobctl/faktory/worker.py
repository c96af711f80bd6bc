"""Works for another server. Fetching, reporting and beating each have a thread and a connection."""

import contextlib
import random
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from jobctl.api.stand_in import StandIn
from jobctl.api.subcontracting import Subcontractor
from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput, StoreError
from jobctl.faktory import messages
from jobctl.faktory.address import Address
from jobctl.faktory.client import FaktoryClient, Refused, Unavailable
from jobctl.model.values import counted
from jobctl.store.news import News
from jobctl.system.log import logger

_TIMEOUT = 10.0
_FIRST_DELAY, _LONGEST_DELAY = 0.1, 10.0
_CANCEL_WAIT = 11.0  # the default `kill_grace`, and a moment to record the end
_REPORT_WAIT = 3.0


class Settings(NamedTuple):
    server: Address
    password: str | None
    ca_file: str | None
    queues: list[str]
    concurrency: int
    heartbeat: float
    shutdown_wait: float


class Worker:
    def __init__(self, space: Workspace, settings: Settings) -> None:
        self._settings = settings
        self._runs = Subcontractor(space, str(settings.server))
        self._stand_in, self._news = StandIn(space), News(space.db)
        self._in_hand: dict[str, Any] | None = None  # fetched, and neither queued nor refused yet
        self._has_room, self._is_over = threading.Event(), threading.Event()
        self._is_quiet = self._gives_up = False
        self._stops = 0  # how often it was told to
        self._fatal: Exception | None = None
        self._problems: set[str] = set()

    def run(self) -> None:
        """Until a signal, or the server, ends it."""
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGQUIT:
            signal.signal(number, self._on_signal)
        settings = self._settings
        try:
            fetcher, *_ = [self._start(step) for step in (self._fetch, self._report, self._beat)]
            where = settings.server.url, ", ".join(settings.queues), settings.concurrency
            logger.info("working for %s on %s, %d at once", *where)
            self._wait(lambda: self._stops > 0 or self._fatal is not None, float("inf"))
            self._is_quiet = True
            if self._fatal:
                raise self._fatal
            self._wind_down(fetcher)
        finally:
            self._is_over.set()
            if left := len(self._runs):
                logger.warning("%s left for the next start to report", counted(left, "job"))
            self._stand_in.close()
            self._runs.close()
        logger.info("stopped")

    def _on_signal(self, *_: object) -> None:
        self._stops += 1

    def _wind_down(self, fetcher: threading.Thread) -> None:
        def is_done() -> bool:
            return not (fetcher.is_alive() or self._runs)

        def have_ended() -> bool:
            return is_done() or 0 < len(self._runs) == len(self._runs.to_report())

        logger.info("stopping, with %s to finish", counted(len(self._runs), "job"))
        self._wait(lambda: have_ended() or self._stops > 1, self._settings.shutdown_wait)
        self._wait(lambda: not fetcher.is_alive(), _REPORT_WAIT)
        self._runs.cancel()
        self._wait(lambda: have_ended() or not self._runs, _CANCEL_WAIT)
        self._gives_up = True
        self._wait(lambda: not self._runs, _REPORT_WAIT)

    def _wait(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._stand_in.tend(is_needed=bool(self._runs))
            time.sleep(0.2 if not self._stops else 0.05)

    def _start(self, step: Callable[[FaktoryClient], bool]) -> threading.Thread:
        settings = self._settings
        client = FaktoryClient(
            settings.server.url,
            password=settings.password,
            ca_file=settings.ca_file,
            timeout=_TIMEOUT,
            worker_id=self._runs.id,
        )
        thread = threading.Thread(target=self._repeat, args=(step, client), daemon=True)
        thread.start()
        return thread

    def _repeat(self, step: Callable[[FaktoryClient], bool], client: FaktoryClient) -> None:
        """Until the step returns False, with a growing delay while it fails."""
        delay = _FIRST_DELAY
        with client:
            while not self._is_over.is_set():
                try:
                    if not step(client):
                        return
                    delay = _FIRST_DELAY
                except (Unavailable, Refused, StoreError) as error:
                    if str(error) not in self._problems:
                        logger.warning("%s; trying again", error)
                    self._problems.add(str(error))
                    self._back_off(delay * random.uniform(0.5, 1))
                    delay = min(2 * delay, _LONGEST_DELAY)
                except Exception as error:
                    self._fatal = error
                    return

    def _back_off(self, seconds: float) -> None:
        """A stop cuts it short: there is little time left for one more try."""
        deadline = time.monotonic() + seconds
        while not self._is_over.wait(_FIRST_DELAY):
            if self._stops or time.monotonic() >= deadline:
                return

    def _beat(self, client: FaktoryClient) -> bool:
        wish = client.beat("quiet" if self._is_quiet else None)
        if self._problems:
            self._problems.clear()
            logger.info("connected to %s", client.address)
        if wish and not (self._is_quiet and wish == "quiet") and not self._stops:
            logger.info("the server says %s", wish)
            self._is_quiet, self._stops = True, self._stops or int(wish == "terminate")
        return not self._is_over.wait(self._settings.heartbeat)

    def _fetch(self, client: FaktoryClient) -> bool:
        if self._in_hand is None:
            if self._is_quiet or self._stops:
                return False
            self._has_room.clear()
            if len(self._runs) >= self._settings.concurrency:
                self._has_room.wait(0.2)
                return True
            self._in_hand = client.fetch(*self._settings.queues)
        if (job := self._in_hand) is not None:
            self._take(client, job)
            self._in_hand = None
        return True

    def _take(self, client: FaktoryClient, job: dict[str, Any]) -> None:
        try:
            jid, jobtype = messages.text(job, "jid"), messages.text(job, "jobtype")
            run = self._runs.take(jid, jobtype, messages.arguments(job), messages.reservation(job))
        except InvalidInput as error:
            with contextlib.suppress(Refused):
                client.fail(str(job.get("jid")), type(error).__name__, str(error))
            logger.warning("refused the job %.80s: %s", job.get("jid"), error)
        else:
            logger.debug("%s: job %s is run %d", jobtype, jid, run)

    def _report(self, client: FaktoryClient) -> bool:
        mark, told = self._news.mark(), []
        try:
            for run_id, jid, run in self._runs.to_report(self._gives_up):
                if run and run.state == "succeeded":
                    client.ack(jid)
                else:
                    with contextlib.suppress(Refused):  # it has taken the job back already
                        client.fail(jid, *messages.from_failed_run(run))
                told.append(run_id)
        finally:
            if told:
                self._runs.reported(told)
                self._has_room.set()
        self._news.wait(mark, 1.0)
        return True
