"""top."""

import contextlib
import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from jobctl.api.overview import Overview
from jobctl.api.workspace import Workspace
from jobctl.cli import output, wording
from jobctl.cli.options import Json, option
from jobctl.cli.output import Cell
from jobctl.errors import StoreError
from jobctl.model.values import counted, format_duration

if TYPE_CHECKING:
    from rich.console import RenderableType

_BAR = 12
_ROWS_WHEN_PRINTED = 50
_WIDEST_ID = 24


class _Section(NamedTuple):
    title: str
    rows: list[tuple[Cell, Cell, Cell, Cell]]  # run, job, a time or a number, remark
    total: int


def _progress(run: dict[str, Any], is_cluster: bool) -> Cell:
    parts = []
    if run["progress"] is not None:
        done = round(run["progress"] * _BAR)
        parts.append(f"{'█' * done}{'░' * (_BAR - done)} {run['progress']:4.0%}")
    parts += [run["progress_message"], f"attempt {run['attempt']}" * (run["attempt"] > 1)]
    parts += [f"on {run['node']}" * is_cluster]
    return " ".join(filter(None, parts)), "cyan"


def _sections(view: dict[str, Any]) -> list[_Section]:
    running = _Section("Running", [], view["counts"]["running"])
    for run in view["running"]:
        took = format_duration(round(run["duration"]))
        remark = _progress(run, view["nodes_up"] is not None)
        running.rows.append((str(run["id"]), (run["job"], "bold"), took, remark))
    waiting = _Section("Waiting", [], view["counts"]["waiting_jobs"])
    for row in view["waiting"]:
        number = counted(row["runs"], "run")
        waiting.rows.append((str(row["next_run"]), (row["job"], "bold"), number, row["why"]))
    upcoming = _Section("Upcoming", [], 0)
    for row in view["upcoming"]:
        at = wording.moment(row["time"]), "dim"
        upcoming.rows.append(("", (row["job"], "bold"), wording.distance(row["time"]), at))
    failed = _Section("Failed in the last day", [], 0)
    for run in view["failed"]:
        ago, error = wording.distance(run["ended_at"]), (run["error"] or "").partition("\n")[0]
        failed.rows.append((str(run["id"]), (run["job"], "bold"), ago, (error[:200], "red")))
    return [running, waiting, upcoming, failed]


def _heading(view: dict[str, Any]) -> list[Cell]:
    daemon, counts = view["daemon"], view["counts"]
    health: Cell = ("daemon healthy", "green")
    if daemon["running"] and not daemon["healthy"]:
        health = daemon["problems"][0], "bold red"
    elif view["nodes_up"]:
        health = f"{counted(len(view['nodes_up']), 'node')} up", "green"
    elif not daemon["running"]:
        health = "no daemon", "bold red"
    kinds = [kind for kind in ("running", "ready", "delayed", "held") if counts[kind]]
    numbers = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds)
    return [(view["time"][11:19], "bold"), "  ", health, f"  {numbers}".rstrip()]


def _shares(wanted: list[int], room: int) -> list[int]:
    """Deals the screen's lines out in turn, so that a long section hides no other."""
    shares = [0] * len(wanted)
    for _ in range(room):
        if short := [place for place, most in enumerate(wanted) if shares[place] < most]:
            shares[min(short, key=shares.__getitem__)] += 1
    return shares


def _screen(view: dict[str, Any], height: int) -> RenderableType:
    from rich.console import Group

    sections = _sections(view)
    shares = _shares([len(each.rows) for each in sections], height - 1 - 2 * len(sections))
    shown = [each.rows[:share] for each, share in zip(sections, shares, strict=True)]
    cells = [[output.styled(cell).cell_len for cell in row[:3]] for rows in shown for row in rows]
    widths = [min(_WIDEST_ID, max(column)) for column in zip(*cells, strict=True)]
    lines = [output.styled(*_heading(view), ("  q quits", "dim"))]
    for section, rows in zip(sections, shown, strict=True):
        hidden = max(section.total, len(rows)) - len(rows)
        note = f" ({hidden:,} more)" if hidden else "" if section.rows else ": none"
        note = note or " (more)" * (len(rows) < len(section.rows))  # these are not counted
        lines += [output.styled(), output.styled((section.title, "bold underline"), (note, "dim"))]
        for row in rows:
            lines.append(line := output.styled())
            for cell, width in zip(row[:3], widths, strict=True):
                (text := output.styled(cell)).truncate(width, overflow="ellipsis", pad=True)
                line.append_text(text).append("  ")
            line.append_text(output.styled(row[3]))
    for line in lines:
        line.no_wrap, line.overflow = True, "ellipsis"
    return Group(*lines)


@contextlib.contextmanager
def _single_keys() -> Iterator[None]:
    """TERM must leave the terminal as it was, too."""
    before = tty.setcbreak(sys.stdin)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _watch(overview: Overview) -> None:
    console = output.console()
    with _single_keys(), console.screen() as screen:
        while True:
            try:
                screen.update(_screen(overview.look(console.height), console.height))
            except StoreError as error:  # an outage is when people are watching
                screen.update(output.styled((str(error), "bold red"), "; trying again"))
            if select.select([sys.stdin], [], [], 1.0)[0]:
                keys = os.read(sys.stdin.fileno(), 1024).lower()
                if not keys or b"q" in keys:
                    return


def top(
    space: Workspace,
    once: Annotated[bool, option("--once", text="Print it once, as when piped.")] = False,
    as_json: Json = False,
) -> None:
    """Watch the running, waiting, upcoming and recently failed runs. q quits."""
    space.sync()
    overview = Overview(space)
    if as_json:
        output.print_json(overview.look(_ROWS_WHEN_PRINTED))
    elif not once and sys.stdin.isatty() and sys.stdout.isatty():
        _watch(overview)
    else:
        output.say(*_heading(view := overview.look(_ROWS_WHEN_PRINTED)))
        for title, rows, total in _sections(view):
            more = f" ({total - len(rows):,} more)" * (total > len(rows))
            output.say()
            output.say((title, "bold underline"), more if rows else ": none")
            if rows:
                output.table(None, rows)
