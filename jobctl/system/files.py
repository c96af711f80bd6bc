"""Atomic writes, change detection, and locks that the kernel releases."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


def sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, replace: bool = True) -> None:
    """Readers see the old file or the whole new one, also after a power cut."""
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync_directory(path.parent)


def stamp_of(status: os.stat_result) -> int:
    """A number that differs after any change to the file."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def stamp(path: str | Path) -> int:
    """The stamp of what a path leads to, or 0 if nothing can be read there."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return 0


def try_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a fork may have copied the descriptor
        os.close(descriptor)
