"""Printing. Users' text stays text, and rich is loaded only for a terminal."""

import functools
import json
import sys
from collections.abc import Iterable, Sequence
from typing import IO, TYPE_CHECKING

from jobctl.model.values import redact
from jobctl.system.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

type Cell = str | tuple[str, str]
"""Text, or text and its style."""

_MOST_RICH_ROWS = 300  # rich needs seconds for thousands
_LEAST_CUT_WIDTH = 20


@functools.cache
def console(stderr: bool = False) -> Console:
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(cell: Cell) -> str:
    return printable(cell if isinstance(cell, str) else cell[0])


def styled(*cells: Cell) -> Text:
    from rich.text import Text

    return Text.assemble(*[(plain(c), "" if isinstance(c, str) else c[1]) for c in cells])


def _line(stream: IO[str], cells: Sequence[Cell], fold: bool = False) -> None:
    if stream.isatty() and (fold or not all(isinstance(cell, str) for cell in cells)):
        console(stream is sys.stderr).print(styled(*cells), soft_wrap=not fold)
    else:
        print("".join(map(plain, cells)), file=stream, flush=True)


def say(*cells: Cell) -> None:
    _line(sys.stdout, cells)


def note(*cells: Cell) -> None:
    """On stderr, so that it stays out of piped data."""
    _line(sys.stderr, cells)


def prose(*cells: Cell, stderr: bool = False) -> None:
    """A terminal breaks it between words. That would spoil a command that is to be copied."""
    _line(sys.stderr if stderr else sys.stdout, cells, fold=True)


def warn(text: str) -> None:
    prose(("warning: ", "yellow"), redact(text), stderr=True)


def fail(text: str) -> None:
    first, *rest = redact(text).split("\n")
    prose(("error: ", "bold red"), first, stderr=True)
    for line in rest:
        prose("  ", line, stderr=True)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2 if sys.stdout.isatty() else None), flush=True)


def table(
    headings: Sequence[str] | None, rows: Sequence[Sequence[Cell]], cut_last: bool = False
) -> None:
    """Folded to fit a terminal, or cut in the last column. Piped, each row is one whole line."""
    if not sys.stdout.isatty() or len(rows) > _MOST_RICH_ROWS:
        sys.stdout.write("".join(_aligned([headings, *rows] if headings else rows)))
        sys.stdout.flush()
        return
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, show_header=bool(headings), header_style="bold dim")
    for number, heading in enumerate(headings or [""] * max(map(len, rows), default=0)):
        longest = max((len(plain(row[number])) for row in rows), default=0)
        grid.add_column(heading, overflow="fold", no_wrap=longest <= 16)
    if cut_last and longest > _LEAST_CUT_WIDTH:
        last, grid.expand = grid.columns[-1], True
        last.ratio, last.width, last.no_wrap, last.overflow = 1, _LEAST_CUT_WIDTH, True, "ellipsis"
    for row in rows:
        grid.add_row(*map(styled, row))
    console().print(grid)


def _aligned(rows: Sequence[Sequence[Cell]]) -> Iterable[str]:
    texts = [[*map(plain, row)] for row in rows]
    widths = [min(40, max(map(len, column))) for column in zip(*texts, strict=True)]
    return ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() + "\n" for row in texts)


def fields(pairs: Iterable[tuple[str, Cell | None]]) -> None:
    """Names and values. Those with no value are left out."""
    table(None, [((name, "dim"), value) for name, value in pairs if value])
