"""The daemon's lock, and its word on its own health. Both work on a full disk."""

import contextlib
import json
import os
import time
from dataclasses import asdict, dataclass, field

from jobctl.errors import JobctlError
from jobctl.store.places import Places
from jobctl.system.files import is_locked, try_lock

_SIZE = 4096  # written in place, so that an update needs no free space
SILENCE = 30.0


@dataclass(slots=True)
class Status:
    pid: int
    started_at: float
    ready: bool = False
    beat: float = 0.0
    reloads_done: float = 0.0  # every reload asked for before this monotonic time is over
    problems: list[str] = field(default_factory=list)


class StatusFile:
    def __init__(self, places: Places, inherited: int | None = None) -> None:
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        self.descriptor = inherited or os.open(places.status, flags, 0o660)
        os.set_inheritable(self.descriptor, False)
        for _ in range(25):  # a command that is only looking holds the lock for an instant
            if try_lock(self.descriptor):
                with contextlib.suppress(OSError):  # or the last daemon's word would stand
                    self.write(Status(os.getpid(), time.time()))
                return
            time.sleep(0.02)
        other = read_status(places)
        which = f" (pid {other.pid})" if other and other.pid else ""
        raise JobctlError(f"a daemon{which} is already running on {places.state_dir}")

    def write(self, status: Status) -> None:
        status.beat = time.monotonic()
        status.problems = [problem[:400] for problem in status.problems[:4]]
        text = json.dumps(asdict(status), ensure_ascii=False).encode(errors="replace")
        os.pwrite(self.descriptor, text.ljust(_SIZE), 0)


def read_status(places: Places) -> Status | None:
    """None if no daemon is running."""
    if not is_locked(places.status):
        return None
    for _ in range(5):
        try:
            status = Status(**json.loads(places.status.read_bytes()))
        except ValueError:  # caught in the middle of a write
            time.sleep(0.01)
            continue
        if (silent := time.monotonic() - status.beat) > SILENCE:
            status.problems.insert(0, f"the daemon has not answered for {silent:.0f} s")
        return status
    return Status(0, 0.0, problems=["the daemon has not written its status; is the disk full?"])
