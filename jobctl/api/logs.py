"""Reads and follows output, a page at a time."""

from collections.abc import Iterator

from jobctl.errors import InvalidInput
from jobctl.model.run import Event
from jobctl.store import events, history
from jobctl.store.database import Database
from jobctl.store.news import News

DROPPED = "dropped"  # the kind of the event that stands for output past `log_limit`
_END = 1 << 62
_REMEMBERED = 10_000
_MOST_RUNS = 100_000


def runs_to_read(
    db: Database, job_id: str | None, run: int | None, since: float | None
) -> list[int]:
    """That run, all since a time, or else the latest. The oldest comes first."""
    if run is not None:
        if job_id not in (None, owner := history.get(db, run).job):
            raise InvalidInput(f"run {run} belongs to {owner!r}, not to {job_id!r}")
        return [run]
    if since is not None:
        return [r.id for r in history.search(db, job=job_id, since=since, limit=_MOST_RUNS)][::-1]
    if job_id is not None:
        return [latest.id] if (latest := history.latest_started(db, job_id)) else []
    return events.last_to_write(db)


class Continuity:
    """Marks the gap where output was dropped, and leaves out what a retried commit repeated."""

    def __init__(self, from_the_start: bool) -> None:
        self._from_the_start = from_the_start
        self._reached: dict[tuple[int, int], int] = {}

    def check(self, page: list[Event]) -> Iterator[Event]:
        for event in page:
            if event.kind not in events.OUTPUT:
                yield event
                continue
            key = event.run, event.attempt
            reached = self._reached.pop(key, 0 if self._from_the_start else event.position)
            if (gap := event.position - reached) > 0:
                marker = f"\n[jobctl: {gap} bytes dropped here, past log_limit]\n".encode()
                yield event._replace(kind=DROPPED, position=reached, data=marker)
            if data := event.data[max(0, -gap) :]:
                yield event._replace(data=data)
            self._reached[key] = max(reached, event.position + len(event.data))
            if len(self._reached) > _REMEMBERED:
                del self._reached[next(iter(self._reached))]


class RunReader:
    """Each call of `more` gives what has been written since the last."""

    def __init__(
        self, db: Database, run: int, kinds: list[str] = events.OUTPUT, cursor: int = 0
    ) -> None:
        self._db, self._run, self._kinds, self.cursor = db, run, kinds, cursor
        self._continuity = Continuity(from_the_start=not cursor)
        self._skip = 0

    def keep_last(self, lines: int, streams: list[str] = events.OUTPUT) -> None:
        """Begin at the last so many lines."""
        cursor, is_last = _END, True
        while page := events.before(self._db, self._run, streams, cursor):
            for event in page:
                end = len(event.data) - (is_last and lines > 0 and event.data.endswith(b"\n"))
                is_last, cursor = False, event.id
                if (found := event.data.count(b"\n", 0, end)) >= lines:
                    head = event.data[:end].rsplit(b"\n", lines)[0]
                    self.cursor, self._skip = event.id - 1, len(head) + 1
                    self._continuity = Continuity(from_the_start=False)
                    return
                lines -= found

    def more(self, until: int = _END) -> Iterator[Event]:
        while page := events.after(self._db, self._run, self._kinds, self.cursor):
            if not (page := [event for event in page if event.id <= until]):
                return
            self.cursor = page[-1].id
            for event in self._continuity.check(page):
                skip, self._skip = self._skip, 0
                if len(event.data) > skip:
                    yield event._replace(data=event.data[skip:])

    def follow(self) -> Iterator[Event]:
        """Until the run has ended."""
        news = News(self._db)
        try:
            while True:
                mark, has_ended = news.mark(), history.get(self._db, self._run).ended
                yield from self.more()
                if has_ended:
                    return
                news.wait(mark, 1.0)
        finally:
            news.close()


def follow_across_runs(db: Database, job: str | None, cursor: int) -> Iterator[Event]:
    """One job's output, or every job's, for ever."""
    news, continuity = News(db), Continuity(from_the_start=False)
    try:
        while True:
            mark = news.mark()
            page, cursor = events.across_runs(db, job, cursor)
            yield from continuity.check(page)
            if not page:
                news.wait(mark, 1.0)
    finally:
        news.close()
