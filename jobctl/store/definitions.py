"""This node's jobs and settings, for a process that runs them."""

from jobctl.model.job import Definition, Job
from jobctl.store.local import LocalState


class Definitions:
    """Reads only the jobs that are asked for, and notices when the catalog has changed."""

    def __init__(self, local: LocalState) -> None:
        self._local = local
        self._generation = -1
        self._buckets: dict[str, dict[str, Definition]] = {}
        self._jobs: dict[str, Job | None] = {}
        self.refresh()

    def refresh(self) -> bool:
        """True if anything changed."""
        if (generation := self._local.generation) == self._generation:
            return False
        self.config = self._local.config
        self._generation, self._buckets, self._jobs = generation, {}, {}
        return True

    def get(self, job_id: str) -> Job | None:
        if job_id not in self._jobs:
            name = self._local.jobs.bucket_of(job_id)
            if name not in self._buckets:
                self._buckets[name] = self._local.jobs.bucket(name)
            definition = self._buckets[name].get(job_id)
            self._jobs[job_id] = Job(**definition) if definition else None
        return self._jobs[job_id]
