"""The runner's side of a worker's sheet. It is read, not mapped: the worker could shorten it."""

import contextlib
import os
from typing import NamedTuple

from jobctl.jobside.sheet import HEADER, SIZE


class Reading(NamedTuple):
    begun: int
    last_started_at: float
    end: int
    results: list[tuple[int, float, float, str | None]]  # place in the batch, start, end, JSON


def reset(descriptor: int) -> None:
    os.pwrite(descriptor, HEADER.pack(0, 0, HEADER.size), 0)


def read(descriptor: int, start: int = HEADER.size) -> Reading:
    """The mark, and the results from an offset on."""
    header = b""
    while header != (header := os.pread(descriptor, HEADER.size, 0)):
        pass  # the worker may be in the middle of writing it
    begun, started_at, end = HEADER.unpack(header.ljust(HEADER.size, b"\0"))
    results = []
    if start < end <= SIZE:
        lines = os.pread(descriptor, end - start, start).decode("ascii", "replace").split("\n")
        with contextlib.suppress(ValueError):
            for line in lines[:-1]:
                place, started, ended, result = line.split(" ", 3)
                results.append(
                    (int(place), float(started), float(ended), None if result == "null" else result)
                )
    return Reading(begun, started_at, max(start, end), results)
