"""What all of a runner's processes share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from jobctl.runner.journal import Journal
from jobctl.runner.recorder import Recorder
from jobctl.store.definitions import Definitions
from jobctl.system.children import Children
from jobctl.system.link import Link
from jobctl.system.loop import Loop
from jobctl.system.trees import Terminator

if TYPE_CHECKING:
    from jobctl.runner.process import JobProcess


@dataclass(slots=True)
class Host:
    id: str
    tracing: bool
    loop: Loop
    children: Children
    terminator: Terminator
    journal: Journal
    recorder: Recorder
    definitions: Definitions
    on_message: Callable[[JobProcess, Link, list[Any]], None]
    on_trouble: Callable[[str], None]
    wake: Callable[[float], None]
    processes: dict[str, JobProcess] = field(default_factory=dict)  # by token
    busy: set[JobProcess] = field(default_factory=set)
    placed: set[JobProcess] = field(default_factory=set)  # those that use one of `workers`
    parents: set[JobProcess] = field(default_factory=set)  # those that wait for other runs
