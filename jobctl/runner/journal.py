"""What a runner has started, for whoever cleans up after it.

The directory's lock is the runner's sign of life. Nothing here is synced: it describes
processes, which do not outlast the page cache.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jobctl.system.files import try_lock
from jobctl.system.host import boot_id

_COMPACT_AT = 1 << 20


class Entry(NamedTuple):
    """A later entry with the same token replaces an earlier one."""

    token: str
    pid: int  # 0 between the decision to start a command and its start
    born_by: int
    attempts: list[tuple[int, int]]  # (run, attempt)
    on_sheet: bool


def lock(directory: Path) -> int | None:
    """A descriptor that holds the directory's lock, or None if another process has it."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    if try_lock(descriptor):
        return descriptor
    os.close(descriptor)
    return None


class Journal:
    def __init__(self, runners: Path, runner: str) -> None:
        self.directory = runners / runner
        draft = runners / f".{runner}"
        draft.mkdir(0o700)
        self._lock = lock(draft)
        draft.rename(self.directory)
        self._descriptor = -1
        self.size = 0

    def append(self, entry: Entry) -> None:
        if self._descriptor < 0:
            self.rewrite(())
        line = b"\n" + json.dumps(entry).encode()
        self.size += len(line)
        if os.write(self._descriptor, line) < len(line):
            raise OSError(28, os.strerror(28))

    @property
    def is_large(self) -> bool:
        return self.size > _COMPACT_AT

    def rewrite(self, entries: Iterable[Entry]) -> None:
        draft = self.directory / "draft"
        draft.write_text("\n".join([boot_id(), *map(json.dumps, entries)]))
        descriptor = os.open(draft, os.O_WRONLY | os.O_APPEND)
        draft.rename(self.directory / "journal")
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor, self.size = descriptor, 0

    def remove(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


def read(directory: Path) -> list[Entry] | None:
    """None if the journal cannot be trusted to be whole, as after a reboot."""
    try:
        boot, *lines = (directory / "journal").read_text(errors="replace").split("\n")
    except FileNotFoundError:
        return None
    if boot != boot_id():
        return None
    entries: dict[str, Entry] = {}
    for line in lines:
        with contextlib.suppress(ValueError):  # cut short by a full disk, so never acted on
            entry = Entry(*json.loads(line))
            entries.pop(entry.token, None)
            entries[entry.token] = entry._replace(attempts=[(r, a) for r, a in entry.attempts])
    return list(entries.values())
