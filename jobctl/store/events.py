"""Each run's ordered stream: output, yielded values, streamed input and earlier attempts.

Events are written in exclusive transactions, so their ids become visible in order.
"""

from collections.abc import Sequence

from jobctl import limits
from jobctl.model.run import Event
from jobctl.store.database import Database, Row

OUTPUT = ["stdout", "stderr"]
_COLUMNS = "run, attempt, at, kind, position, data"
_PAGE_ROWS = 1000
_PAGE_BYTES = limits.MIB


def append(db: Database, events: Sequence[Row]) -> None:
    """Each row is an `Event` without its id."""
    with db.transaction():
        db.insert_many("events", _COLUMNS, events)
        db.ring("news")


def drop_middle(db: Database, run: int, attempt: int, start: int, end: int) -> None:
    """Delete the output that lies wholly between two positions."""
    db.execute(
        "DELETE FROM events WHERE run = ? AND attempt = ? AND kind IN ('stdout', 'stderr')"
        " AND position >= ? AND position + length(data) <= ?",
        *(run, attempt, start, end),
    )


def set_progress(db: Database, run: int, runner: str, fraction: float, message: str | None) -> None:
    sql = "UPDATE runs SET progress = ?, progress_message = ? WHERE id = ? AND runner = ?"
    db.execute(sql, fraction, message, run, runner)
    db.ring("news")


def _page(db: Database, where: str, order: str, *values: object) -> list[Event]:
    """Bounded in rows and bytes. Sizes are read first, which costs no reading of the data."""
    sql = f"SELECT id, length(data) FROM events WHERE {where} ORDER BY id {order} LIMIT ?"
    ids, size = [], 0
    for event, length in db.rows(sql, *values, _PAGE_ROWS):
        ids.append(event)
        if (size := size + length) > _PAGE_BYTES:
            break
    sql = f"SELECT id, {_COLUMNS} FROM events WHERE id = ANY(?) ORDER BY id {order}"
    return [*map(Event._make, db.rows(sql, ids))] if ids else []


def after(db: Database, run: int, kinds: list[str], cursor: int = 0) -> list[Event]:
    """The next page of a run's events. Empty when there are no more yet."""
    return _page(db, "run = ? AND id > ? AND kind = ANY(?)", "", run, cursor, kinds)


def before(db: Database, run: int, kinds: list[str], cursor: int) -> list[Event]:
    """The page before a cursor, the newest first."""
    return _page(db, "run = ? AND id < ? AND kind = ANY(?)", "DESC", run, cursor, kinds)


def newest(db: Database) -> int:
    return int(db.value("SELECT max(id) FROM events") or 0)


def last_to_write(db: Database) -> list[int]:
    """The run that the newest output belongs to, if there is any."""
    sql = "SELECT run FROM events WHERE kind IN ('stdout', 'stderr') ORDER BY id DESC LIMIT 1"
    return [run for (run,) in db.rows(sql)]


def across_runs(db: Database, job: str | None, cursor: int) -> tuple[list[Event], int]:
    """The next page of one job's output, or of every job's, and the cursor to go on from."""
    end = newest(db)
    where = "id > ? AND id <= ? AND kind IN ('stdout', 'stderr')"
    if job is None:
        page = _page(db, where, "", cursor, end)
    else:
        of_job = "(SELECT job FROM runs WHERE runs.id = events.run) = ?"
        page = _page(db, f"{where} AND {of_job}", "", cursor, end, job)
    return page, page[-1].id if page else max(cursor, end)


def copy_input(db: Database, source: int, target: int) -> None:
    db.execute(
        f"INSERT INTO events ({_COLUMNS}) SELECT ?, attempt, at, kind, position, data FROM events"
        " WHERE run = ? AND kind LIKE 'input:%' ORDER BY id",
        *(target, source),
    )
