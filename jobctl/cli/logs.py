"""logs."""

import codecs
import functools
import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from jobctl.api import runs
from jobctl.api.logs import DROPPED, RunReader, follow_across_runs, runs_to_read
from jobctl.api.workspace import Workspace
from jobctl.cli import output
from jobctl.cli.options import Json, job_argument, option
from jobctl.cli.runs import Since
from jobctl.cli.writer import OutputWriter
from jobctl.model.run import Event
from jobctl.model.values import to_datetime
from jobctl.store import events, history


def logs(
    space: Workspace,
    job_id: Annotated[str | None, job_argument("Default: any job.", "ID")] = None,
    run: Annotated[int | None, option("--run", metavar="RUN", text="This run's output.")] = None,
    follow: Annotated[
        bool, option("--follow", "-f", text="Keep printing, across runs, or until --run ends.")
    ] = False,
    lines: Annotated[
        int | None, option("--lines", "-n", metavar="N", text="Only a run's last lines.", ge=0)
    ] = None,
    since: Since = None,
    timestamps: Annotated[bool, option("--timestamps", "-t", text="Time each line.")] = False,
    stream: Annotated[
        Literal["stdout", "stderr"] | None, option("--stream", text="Only one of the two.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print the latest run's output, of all its attempts. Piped, the bytes are unchanged."""
    db, streams = space.db, [kind for kind in events.OUTPUT if stream in (None, kind)]
    if job_id is not None:
        runs.check_known(space, job_id)
    start = None if since is None else runs.parse_since(space, since)
    newest = events.newest(db)
    only_later = follow and (job_id, run, start) == (None, None, None)
    chosen = [] if only_later else runs_to_read(db, job_id, run, start)
    readers = [RunReader(db, each) for each in chosen]
    for reader in readers if lines is not None else ():
        reader.keep_last(lines or 0, streams)
    found: Iterator[Event] = (event for reader in readers for event in reader.more(newest))
    if follow:
        later = readers[0].follow() if run is not None else follow_across_runs(db, job_id, newest)
        found = itertools.chain(found, later)
    elif not readers:
        output.note(f"{job_id} has not run yet." if job_id and start is None else "No runs.")
    wanted = (e for e in found if e.kind in (*streams, DROPPED) and e.at >= (start or 0))
    if as_json:
        _print_json(space, wanted, follow)
    else:
        is_mixed = job_id is None and run is None and (follow or start is not None)
        _print_text(space, wanted, timestamps, is_mixed)


def _stamp(event: Event, timezone: str) -> str:
    return to_datetime(event.at, timezone).isoformat(timespec="milliseconds")


def _print_text(space: Workspace, found: Iterable[Event], timed: bool, is_mixed: bool) -> None:
    job_of = functools.lru_cache(1024)(functools.partial(history.job_of, space.db))
    writer, previous = OutputWriter(sys.stdout), (0, 0)
    try:
        for event in found:
            prefix = f"{_stamp(event, space.places.timezone)} " if timed else ""
            prefix += f"{output.plain(job_of(event.run))} | " if is_mixed else ""
            if previous != (previous := (event.run, event.attempt)):
                if prefix or sys.stdout.isatty():
                    writer.end_line()
                if event.attempt > 1:
                    output.note((f"[run {event.run}, attempt {event.attempt}]", "dim"))
            writer.write(event.data, prefix)
    finally:
        writer.close()


def _print_json(space: Workspace, found: Iterable[Event], as_lines: bool) -> None:
    """An array or, when following, one object on each line."""
    job_of = functools.lru_cache(1024)(functools.partial(history.job_of, space.db))
    decoder_of = functools.lru_cache(1024)(
        lambda *_: codecs.getincrementaldecoder("utf-8")("replace")
    )
    print(end="" if as_lines else "[")
    for number, event in enumerate(found):
        entry = {"job": job_of(event.run), "run": event.run, "attempt": event.attempt}
        text = decoder_of(event.run, event.attempt, event.kind).decode(event.data)
        line = json.dumps(entry | {"time": space.iso(event.at), "stream": event.kind, "text": text})
        print(f"{line}\n" if as_lines else ",\n" * bool(number) + line, end="", flush=as_lines)
    print(end="" if as_lines else "]\n", flush=True)
