"""The daemon's process. `jobctl daemon` replaces itself with it, to shed what a CLI imports."""

import gc
import os
import sys

from jobctl.daemon.service import Service
from jobctl.errors import JobctlError
from jobctl.store import programs
from jobctl.system.loop import Loop

places, [lock] = programs.given()
try:
    service = Service(places, Loop(), int(lock))
    gc.freeze()
    service.run()
except JobctlError as error:
    sys.exit(f"jobctl: {error}")
os._exit(0)  # the watcher's native thread must not meet the interpreter's shutdown
