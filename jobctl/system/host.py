"""Facts about this machine."""

import contextlib
import functools
import os
from pathlib import Path

from jobctl.model.values import UNNAMED_HOST_ZONE, zone


@functools.cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def zone_name() -> str:
    """The zone that `date` would use, by its IANA name where it has one."""
    setting = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    if os.path.islink(setting):
        setting = os.readlink(setting)
    for name in setting.rpartition("zoneinfo/")[2], UNNAMED_HOST_ZONE:
        with contextlib.suppress(KeyError, ValueError, OSError):
            zone(name)
            return name
    return "UTC"
