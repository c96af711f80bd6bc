"""systemd's notify protocol."""

import contextlib
import os
import socket


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.setblocking(False)
            target = "\0" + address[1:] if address[0] == "@" else address
            line.sendto("\n".join(assignments).encode(errors="replace"), target)


def watchdog_interval() -> float | None:
    """How often systemd wants to hear from this process."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 3e6 if is_ours and microseconds.isdecimal() else None
