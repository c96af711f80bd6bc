"""What all parts of the alerts process share: the ledger, and this node's jobs and targets."""

import hashlib
from collections.abc import Iterable
from typing import Any

from jobctl.alerts.wording import Alert
from jobctl.model.job import Job
from jobctl.store import alerts
from jobctl.store.definitions import Definitions
from jobctl.store.local import LocalState
from jobctl.store.opening import open_ledger
from jobctl.store.places import Places

_PATIENCE = 5.0
_FOR_PEOPLE = ("notify", "mail_to")


def addresses(job: Job, key: str) -> list[str]:
    value = getattr(job, key)
    return list(dict.fromkeys([value] if isinstance(value, str) else value or ()))


def mark(address: str) -> str:
    """What the ledger knows of a target: enough to tell it from others, too little to guess it."""
    return hashlib.sha256(address.encode(errors="replace")).hexdigest()[:6]


def subject(job: Job, node: str) -> str:
    """What fails and recovers. A chore of every host does so on each by itself."""
    return f"{job.id}/{node if job.every_node else ''}"


class Office:
    def __init__(self, places: Places) -> None:
        self.places, self.local = places, LocalState(places, _PATIENCE)
        self.db, self.definitions = open_ledger(places, _PATIENCE), Definitions(self.local)
        self.node = self.local.node_name
        self._others_up: set[str] = set()

    def refresh(self) -> None:
        self.definitions.refresh()
        self._others_up = alerts.nodes_up(self.db) - {self.node}

    def stands_in_for(self, node: str) -> bool:
        """True for this node too."""
        return node not in self._others_up

    @property
    def everyone(self) -> Job:
        """Has the targets of `[defaults]`, for news that is about no loaded job."""
        defaults = self.definitions.config.defaults
        return Job(id="", **{key: defaults[key] for key in _FOR_PEOPLE if key in defaults})

    def tell(self, jobs: Iterable[Job], alert: Alert, node: str = "") -> None:
        """Once for each target, however many of the jobs have it."""
        told = set()
        for job in jobs:
            for key in _FOR_PEOPLE:
                for address in addresses(job, key):
                    if address not in told:
                        told.add(address)
                        self._post(job, node, key, address, alert._asdict())

    def ping(self, job: Job, node: str, signal: str) -> None:
        if job.ping_url:
            self._post(job, node, "ping_url", job.ping_url, {"signal": signal})

    def _post(self, job: Job, node: str, key: str, address: str, content: dict[str, Any]) -> None:
        every = addresses(job, key)
        place = every.index(address)
        target = {"key": key, "mark": mark(address), "place": place, "of": len(every)}
        letter = {"job": job.id, "content": content, **target}
        alerts.post_letter(self.db, f"{subject(job, node)}/{key}/{place}", self.node, letter)
