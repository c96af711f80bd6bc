"""The config file's settings, declared like a job's keys."""

import os
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from jobctl.model.job import Count, Duration, Name, Names, Period, RateLimit, Size, Text

_WORKERS = max(8, 2 * (os.process_cpu_count() or 1))


@dataclass(slots=True, kw_only=True)
class QueueSettings:
    concurrency: Count | None = None
    rate_limit: RateLimit | None = None


@dataclass(slots=True, kw_only=True)
class Settings:
    """The top-level keys, apart from the tables."""

    jobs_dir: Text | None = None
    state_dir: Text | None = None
    database: Text | None = None
    node: Name | None = None
    group: Text | None = None
    only_queues: Names = field(default_factory=list)
    workers: Count = _WORKERS
    max_running: Count = 1000
    shutdown_wait: Duration = 5.0
    import_timeout: Period = 20.0
    keep: Period = 30 * 86400.0
    keep_size: Size = 1 << 30
    log_level: Annotated[Literal["debug", "info", "warning", "error"], str.lower] = "info"
    log_format: Annotated[Literal["text", "json"], str.lower] = "text"
    echo_output: bool = False
    web: bool = False
    web_listen: Text = "127.0.0.1:7420"


@dataclass(slots=True, kw_only=True)
class Config(Settings):
    defaults: dict[str, Any] = field(default_factory=dict)
    queues: dict[str, dict[str, Any]] = field(default_factory=dict)
    rate_limits: dict[str, str] = field(default_factory=dict)

    def queue(self, name: str) -> QueueSettings:
        return QueueSettings(**self.queues.get(name, {}))

    def rates(self, job: str, job_limit: str | None, queue: str) -> dict[str, str]:
        """Each rate that a run must obey, by the name under which its starts are counted."""
        rates = {}
        queue_limit = self.queues.get(queue, {}).get("rate_limit")
        for owner, limit in (f"job {job}", job_limit), (f"queue {queue}", queue_limit):
            if limit in self.rate_limits:
                rates[f"limit {limit}"] = self.rate_limits[limit]
            elif limit and "/" in limit:
                rates[owner] = limit
        return rates
