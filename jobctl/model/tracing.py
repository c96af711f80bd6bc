"""W3C trace context for attempts. Ids are derived, so that no process has to remember them."""

import random
import re


def is_traceparent(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"00-[\da-f]{32}-[\da-f]{16}-\d\d", text))


def attempt_traceparent(caller: str | None, run: int, scheduled_at: float, attempt: int) -> str:
    """Names the attempt's span: in the caller's trace, or else in one of the run's own."""
    trace = f"{random.Random(f'{run}/{scheduled_at}').getrandbits(128):032x}"
    flags = "01"
    if caller:
        _, trace, _, flags = caller.split("-")
    span = random.Random(f"{trace}/{run}/{attempt}").getrandbits(64)
    return f"00-{trace}-{span:016x}-{flags}"
