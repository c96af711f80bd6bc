"""One refresh for the daemon, which thus never holds pydantic or waits for an import."""

import gc
import json
import sys

from jobctl.catalog.refreshing import Refresher
from jobctl.errors import JobctlError
from jobctl.store import programs
from jobctl.store.local import LocalState
from jobctl.store.opening import open_ledger

gc.disable()
places, (epoch, skip) = programs.given()
try:
    Refresher(places, LocalState(places), open_ledger(places), epoch).refresh(skip=json.loads(skip))
except JobctlError as error:
    sys.exit(f"cannot load the jobs: {error}")
