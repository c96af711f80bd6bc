"""Wake-ups between processes on one machine: a named pipe for each listener."""

import contextlib
import errno
import os
from pathlib import Path


class Bell:
    def __init__(self, directory: Path, topic: str) -> None:
        name = f"{topic}-{os.urandom(8).hex()}"
        # It gets its name only once it is open: a pipe with no reader is swept away.
        draft, self._path = directory / f".{name}", directory / name
        os.mkfifo(draft)
        self._descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        os.fchmod(self._descriptor, 0o666)  # the directory decides who gets here
        draft.rename(self._path)
        self._owner = os.getpid()

    def fileno(self) -> int:
        return self._descriptor

    def drain(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self._descriptor, 65536)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
            if self._owner == os.getpid():
                self._path.unlink(missing_ok=True)


def ring(directory: str, topics: tuple[str, ...]) -> None:
    try:
        names = os.listdir(directory)
    except OSError:
        return
    for name in names:
        if name.startswith(topics):
            path = f"{directory}/{name}"
            try:
                descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
                try:
                    os.write(descriptor, b"!")
                finally:
                    os.close(descriptor)
            except OSError as error:  # a full pipe has been rung already
                if error.errno == errno.ENXIO:
                    with contextlib.suppress(OSError):
                        os.unlink(path)
