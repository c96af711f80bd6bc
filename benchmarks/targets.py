"""What is compared with what. To add a workload, write its function and add a row here.

A figure is written "FUNCTION CONTENDER KEY": a function of workloads.py, stress.py or
faktory_rates.py, a name in contenders.py, and a dotted path into the function's result.
"""

import operator
from dataclasses import dataclass
from typing import NamedTuple

RELATIONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}


class Figure(NamedTuple):
    function: str
    contender: str
    key: str


@dataclass(frozen=True)
class Target:
    workload: str
    label: str
    relation: str
    bound: float  # on the ratio to the best baseline; with no baseline, on the figure itself
    ours: Figure
    baselines: tuple[Figure, ...]

    def is_met_by(self, value):
        return RELATIONS[self.relation](value, self.bound)


def row(workload, label, goal, *figures):
    relation, bound = goal.split()
    ours, *baselines = (Figure(*figure.split()) for figure in figures)
    return Target(workload, label, relation, float(bound), ours, tuple(baselines))


# fmt: off
TARGETS = [
    row("isolated", "runs/s", ">= 6",
        "isolated jobctl runs_per_s", "isolated huey runs_per_s", "isolated rq runs_per_s"),
    row("warm", "runs/s", ">= 2",
        "warm jobctl-reuse runs_per_s", "warm pgqueuer runs_per_s"),
    row("warm", "on PostgreSQL, runs/s", ">= 1",
        "warm jobctl-postgres runs_per_s", "warm pgqueuer runs_per_s"),
    row("herd", "last start, s", "<= 0.8",
        "herd jobctl last_s", "herd apscheduler-fast last_s"),
    row("herd", "dropped", "<= 0",
        "herd jobctl not_started"),
    row("lateness", "shell, median ms", "<= 0.8",
        "lateness jobctl shell.p50_ms", "lateness apscheduler-fast shell.p50_ms"),
    row("lateness", "Python, median ms", "<= 1",
        "lateness jobctl python.p50_ms", "lateness apscheduler-fast python.p50_ms"),
    row("roundtrip", "reuse, median ms", "<= 0.25",
        "roundtrip jobctl-reuse p50_ms", "roundtrip huey-fast p50_ms"),
    row("roundtrip", "fresh, median ms", "<= 0.5",
        "roundtrip jobctl p50_ms", "roundtrip rq p50_ms"),
    row("enqueue", "bulk, runs/s", ">= 2",
        "enqueue jobctl bulk_per_s", "enqueue pgqueuer bulk_per_s"),
    row("enqueue", "single, runs/s", ">= 1",
        "enqueue jobctl single_per_s", "enqueue huey single_per_s"),
    row("scale", "first start, s", "<= 0.25",
        "scale jobctl startup_s", "scale cronstable startup_s"),
    row("scale", "memory, MiB", "<= 0.5",
        "scale jobctl pss_mib", "scale huey pss_mib"),
    row("scale", "idle CPU, % of a core", "< 0.05",
        "scale jobctl idle_cpu_percent"),
    row("scale10", "memory, MiB", "<= 1",
        "scale10 jobctl pss_mib", "scale10 cronstable pss_mib"),
    row("cli", "list, median ms", "<= 1.3",
        "cli jobctl p50_ms", "cli empty-typer p50_ms"),
    # The aim is the same time; the margin is for noise between two medians.
    row("backlog", "round trip with 1,000,000 waiting, median ms", "<= 1.2",
        "backlog jobctl-reuse p50_ms", "backlog100 jobctl-reuse p50_ms"),
    row("backlog", "the same on PostgreSQL", "<= 1.2",
        "backlog jobctl-postgres p50_ms", "backlog100 jobctl-postgres p50_ms"),
    row("handover", "trigger on one node to start on another, median ms", "<= 10",
        "handover jobctl-postgres p50_ms"),
    row("large", "list with 10,000 jobs, median ms", "<= 3",
        "many_jobs jobctl list.p50_ms", "empty_store jobctl list.p50_ms"),
    *(
        row("large", f"{command} with 5,000,000 runs, median ms", "<= 3",
            f"many_runs jobctl {command}.p50_ms", f"empty_store jobctl {command}.p50_ms")
        for command in ("history", "logs", "show", "why", "status")
    ),
    row("busy", "lateness while fresh runs drain, p99 ms", "< 100",
        "busy_draining jobctl p99_ms"),
    row("busy", "lateness while reuse runs drain, p99 ms", "< 100",
        "busy_draining jobctl-reuse p99_ms"),
    row("busy", "lateness while a job floods its log, p99 ms", "< 100",
        "busy_logging jobctl p99_ms"),
    row("busy", "lateness while 5,000,000 runs are pruned, p99 ms", "< 100",
        "busy_pruning jobctl p99_ms"),
    row("slow-disk", "herd, last start, s", "<= 2",
        "slow_herd jobctl last_s", "herd jobctl last_s"),
    row("slow-disk", "isolated, runs/s", ">= 0.5",
        "slow_isolated jobctl runs_per_s", "isolated jobctl runs_per_s"),
    row("slow-disk", "warm, runs/s", ">= 0.5",
        "slow_warm jobctl-reuse runs_per_s", "warm jobctl-reuse runs_per_s"),
    # No other server of the protocol is measured, so these are floors that catch a regression.
    row("faktory", "PUSH, 1 connection, jobs/s", ">= 1000",
        "faktory jobctl push_one_per_s"),
    row("faktory", "PUSH, 32 connections, jobs/s", ">= 5000",
        "faktory jobctl push_per_s"),
    row("faktory", "PUSHB, jobs/s", ">= 10000",
        "faktory jobctl bulk_per_s"),
    row("faktory", "FETCH and ACK, 1 connection, jobs/s", ">= 500",
        "faktory jobctl fetch_ack_one_per_s"),
    row("faktory", "FETCH and ACK, 32 connections, jobs/s", ">= 2500",
        "faktory jobctl fetch_ack_per_s"),
    row("faktory", "slow disk, PUSH, 32 connections against 1, jobs/s", ">= 8",
        "slow_faktory jobctl push_per_s", "slow_faktory jobctl push_one_per_s"),
]
# fmt: on
