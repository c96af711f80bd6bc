"""Rules between files: an id is defined once, and hooks form no cycle. The newcomer gives way."""

import graphlib
from collections.abc import Callable, Iterable

from jobctl.model.job import HOOKS, Definition


def hooks_of(definition: Definition) -> list[str]:
    return [hook for key in HOOKS for hook in definition.get(key, ())]


def second_definition(
    ids: Iterable[str], source: str, owner: Callable[[str], str | None]
) -> str | None:
    for job_id in ids:
        if (first := owner(job_id)) not in (None, source):
            return f"the job {job_id!r} is already defined in {first}"
    return None


def hook_cycle(jobs: dict[str, Definition], find: Callable[[str], Definition | None]) -> str | None:
    """Looks only at what can be reached from the new jobs."""
    graph: dict[str, list[str]] = {}
    reached = [
        job_id for job_id, definition in jobs.items() if not definition.keys().isdisjoint(HOOKS)
    ]
    for job_id in reached:
        if job_id not in graph:
            graph[job_id] = hooks_of(jobs.get(job_id) or find(job_id) or {})
            reached += graph[job_id]
    try:
        if graph:
            graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        return f"the hooks form a cycle: {' -> '.join(reversed(cycle.args[1]))}"
    return None
