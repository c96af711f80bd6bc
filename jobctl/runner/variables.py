"""The variables that tell a process about its run."""

import functools
import json
import re

from jobctl import limits
from jobctl.model.job import Job
from jobctl.model.run import Claim
from jobctl.model.tracing import attempt_traceparent
from jobctl.model.values import storable, to_datetime

_NO_ARGUMENTS = {"JOBCTL_ARGS": "{}"}


@functools.lru_cache(64)
def iso_time(moment: float, timezone: str) -> str:
    return to_datetime(moment, timezone).isoformat()


def of_arguments(text: str) -> dict[str, str]:
    if text == "{}":
        return _NO_ARGUMENTS
    if len(text) > limits.VARIABLE:  # only a function is given so much, and has it as parameters
        return {}
    variables = {"JOBCTL_ARGS": text}
    for name, value in json.loads(text).items():
        plain = isinstance(value, str) and value == storable(value, limits.VARIABLE)
        key = re.sub(r"\W", "_", name.upper(), flags=re.ASCII)
        variables[f"JOBCTL_ARG_{key}"] = (
            value if plain else json.dumps(value, separators=(",", ":"))
        )
    return variables


def of_trace(claim: Claim, tracing: bool) -> dict[str, str]:
    trace = claim.trace
    if tracing:
        trace = attempt_traceparent(trace, claim.id, claim.scheduled_at, claim.attempt)
    return {"TRACEPARENT": trace} if trace else {}


def of_run(job: Job, claim: Claim, tracing: bool) -> dict[str, str]:
    return {
        "JOBCTL_RUN": str(claim.id),
        "JOBCTL_ATTEMPT": str(claim.attempt),
        "JOBCTL_SCHEDULED_AT": iso_time(claim.scheduled_at, job.timezone),
        **of_arguments(claim.args),
        **of_trace(claim, tracing),
    }


def of_parent(facts: dict[str, object] | None) -> dict[str, str]:
    """For a command, which cannot ask for `ctx.parent`."""
    if not facts:
        return {}
    result = json.dumps(facts["result"])
    named = {key: facts[key] for key in ("job", "state", "reason", "exit_code", "error")}
    named |= {"run": facts["id"], "result": result if len(result) <= limits.VARIABLE else None}
    return {f"JOBCTL_PARENT_{k.upper()}": str(v) for k, v in named.items() if v is not None}
