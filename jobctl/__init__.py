"""A scheduler daemon and job queue that never loses, doubles or hides a run."""

# Every Python run imports this module, so all but the decorator is loaded on first use.
from jobctl.errors import (
    Cancelled,
    Deadlock,
    InvalidInput,
    JobctlError,
    JobFailed,
    NotFound,
    StoreError,
)
from jobctl.jobside.context import Context
from jobctl.jobside.decorator import job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from jobctl.api.async_client import AsyncClient
    from jobctl.api.client import Client
    from jobctl.api.cron import Cron
    from jobctl.calls.asynchronous import AsyncBatch, AsyncRun
    from jobctl.calls.blocking import Batch, Run

__all__ = [
    "AsyncBatch",
    "AsyncClient",
    "AsyncRun",
    "Batch",
    "Cancelled",
    "Client",
    "Context",
    "Cron",
    "Deadlock",
    "InvalidInput",
    "JobFailed",
    "JobctlError",
    "NotFound",
    "Run",
    "StoreError",
    "job",
]

_HOMES = {
    "AsyncBatch": "calls.asynchronous",
    "AsyncRun": "calls.asynchronous",
    "Batch": "calls.blocking",
    "Run": "calls.blocking",
    "AsyncClient": "api.async_client",
    "Client": "api.client",
    "Cron": "api.cron",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'jobctl' has no attribute {name!r}")
        return getattr(__import__(f"jobctl.{_HOMES[name]}", fromlist=[name]), name)
