"""What replies hold, for the OpenAPI document. Times are ISO 8601, durations are seconds."""

from typing import Any, NotRequired, TypedDict

from jobctl.api.jobs import Row
from jobctl.web.inputs import State

PROBLEM = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}


class Mark(TypedDict):
    id: int
    state: State
    started_at: str
    ended_at: str | None


class Job(Row):
    recent: NotRequired[list[Mark]]


class Timing(TypedDict):
    id: int
    state: State
    duration: float | None


class JobDetails(Row):
    in_english: str
    next_runs: list[str]
    keys: dict[str, Any]
    parameters: dict[str, Any] | None
    nodes: list[str]
    recent: list[Timing]
    totals: dict[str, int]
    typical_duration: float | None
    typical_cpu: float | None
    peak_memory: int | None
    saved: bool


class Run(TypedDict):
    id: int
    job: str
    state: State
    reason: str | None
    exit_code: int | None
    attempt: int
    count: int
    scheduled_at: str
    started_at: str | None
    ended_at: str | None
    parent: int | None
    node: str | None
    queue: str
    origin: str
    priority: int
    duration: float | None
    due_at: str | None
    last_slot: str | None
    progress: float | None
    progress_message: str | None
    error: str | None
    rerun_as: int | None


class Family(Run):
    result: Any
    children: list[Family]
    more_children: int


class Attempt(TypedDict):
    attempt: int
    reason: str | None
    exit_code: int | None
    error: str | None
    traceback: str | None
    started_at: str | None
    ended_at: str


class RunDetails(Family):
    args: Any
    key: str | None
    created_at: str
    expires_at: str | None
    cpu: float | None
    memory: int | None
    traceback: str | None
    attempts: list[Attempt]
    waiting: str | None


class Unfinished(TypedDict):
    running: int
    ready: int
    delayed: int
    held: int


class Queue(Unfinished):
    name: str
    paused: bool
    concurrency: int | None
    rate_limit: str | None
    queued: int


class Disagreement(TypedDict):
    job: str
    nodes: list[str]
    keys: list[str]


class Node(TypedDict):
    name: str
    up: bool
    last_heartbeat: str | None
    jobs: list[str]
    running: int
    disagreements: list[Disagreement]


class Hour(TypedDict):
    hour: str
    succeeded: int
    failed: int
    cancelled: int
    skipped: int


class Overview(TypedDict):
    healthy: bool
    problems: list[str]
    jobs: int
    broken: int
    failing: int
    failures: list[Run]
    runs: Unfinished
    outcomes: list[Hour]


class Lane(TypedDict):
    job: str
    runs: list[Mark]
    coming: list[str]
    more_runs: bool
    more_coming: bool


class Timeline(TypedDict):
    start: str
    end: str
    lanes: list[Lane]


class Health(TypedDict):
    healthy: bool
