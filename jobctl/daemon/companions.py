"""The programs that the daemon runs only when they are needed, so that they cost nothing else."""

from collections.abc import Callable
from functools import partial
from itertools import chain

from jobctl.daemon.supervising import Supervised
from jobctl.model.job import ALERTS
from jobctl.store import programs
from jobctl.store.local import LocalState
from jobctl.store.places import Places
from jobctl.system.children import Children
from jobctl.system.loop import Loop


class Companions:
    def __init__(
        self, loop: Loop, children: Children, places: Places, on_change: Callable[[], object]
    ) -> None:
        self._supervise = partial(Supervised, loop, children, places, on_change=on_change)
        self._running: dict[str, Supervised] = {}

    def _need(self, module: str) -> None:
        if module not in self._running:
            self._running[module] = self._supervise(module)
            self._running[module].start()

    def adjust(self, local: LocalState) -> None:
        """Called at the start, and after each change to the jobs or the settings."""
        config = local.config
        if config.web:
            self._need("web")
        if programs.tracing_is_on() or programs.metrics_are_on():
            self._need("telemetry")
        tables = chain([config.defaults], (definition for _, definition in local.jobs.items()))
        if "alerts" not in self._running and any(t.get(key) for t in tables for key in ALERTS):
            self._need("alerts")

    def problems(self) -> list[str | None]:
        return [each.problem for each in self._running.values()]

    def retire(self) -> None:
        for each in self._running.values():
            each.retire()
