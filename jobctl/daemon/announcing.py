"""Logs each change to the catalog once, whichever process made it."""

import os

from jobctl.store.local import LocalState
from jobctl.system.log import logger

_MOST_LINES = 50


class Announcer:
    def __init__(self, local: LocalState, jobs_dir: str) -> None:
        self._local, self._jobs_dir = local, jobs_dir
        self._revision: object = ""
        self._seen: dict[str, int] | None = None
        self.jobs = 0

    def look(self) -> bool:
        """True if anything had changed."""
        if (revision := self._local.get("revision")) == self._revision:
            return False
        seen, loaded, jobs = {}, [], 0
        for name, record in self._local.files.items():
            if not (record["ids"] or "error" in record):
                continue
            jobs += len(record["ids"])
            seen[name] = hash((record["stamp"], record.get("error")))
            if seen[name] == (self._seen or {}).get(name):
                continue
            if "error" in record:
                path = os.path.join(self._jobs_dir, name)
                kept = "; its last good definition stands" if record["ids"] else ""
                logger.warning("%s: %s%s", path, record["error"], kept)
            else:
                loaded.append(f"loaded {name}: {', '.join(record['ids'])[:200]}")
        if self._seen is not None:
            lines = loaded + [f"unloaded {name}" for name in self._seen.keys() - seen.keys()]
            for line in lines if len(lines) <= _MOST_LINES else [f"{len(lines)} files changed"]:
                logger.info("%s", line)
        self._revision, self._seen, self.jobs = revision, seen, jobs
        return True
