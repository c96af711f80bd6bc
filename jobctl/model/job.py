"""A job's definition. Each key is declared once, here, with the function that parses it."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from jobctl import limits
from jobctl.errors import InvalidInput
from jobctl.model import values

HIDDEN = "***"


def _choice(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _within(low: int, high: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,10}", value.strip()):
            value = int(value)
        if type(value) is not int or not low <= value <= high:
            raise InvalidInput(f"expected a whole number from {low} to {high}")
        return value

    return parse


def _each(parse: Callable[[Any], object]) -> Callable[[object], list[object]]:
    """One value or a list of them."""
    return lambda value: [*map(parse, value if isinstance(value, list | tuple) else [value])]


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise InvalidInput("expected text that is not empty and has no NUL")
    return value


def _lock(value: object) -> str:
    """A name that the ledger cannot index would fail every claim, of any job."""
    if len(text := _text(value)) > 500 or not text.isprintable():
        raise InvalidInput("expected a name of up to 500 printable characters")
    return text


def _command(value: object) -> str | list[str]:
    if not isinstance(value, list | tuple):
        return _text(value)
    if not value or not all(type(word) in (str, int) and "\0" not in str(word) for word in value):
        raise InvalidInput("expected a shell string, or an array of a program and its arguments")
    return [_text(value[0]), *map(str, value[1:])]


def _call(value: object) -> str:
    if not re.fullmatch(r"[\w.-]+:[\w.]+", text := _text(value).strip()):
        raise InvalidInput("expected module:function")
    return text


def _interval(value: object) -> float:
    if (seconds := values.parse_duration(value)) < 0.1:
        raise InvalidInput("expected an interval of at least 100ms")
    return seconds


def _backoff(value: object) -> object:
    is_list = isinstance(value, list | tuple)
    return (_each(values.parse_duration) if is_list else values.parse_duration)(value)


def _variables(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise InvalidInput("expected a table of names and values")
    for name, item in value.items():
        if not re.fullmatch(r"[^=\0]+", str(name)) or not isinstance(item, str | int | float):
            raise InvalidInput(f"{name!r} needs a name without '=', and text or a number as value")
        if "\0" in str(item):
            raise InvalidInput(f"the value of {name!r} has a NUL")
    return {str(k): str(v).lower() if type(v) is bool else str(v) for k, v in value.items()}


def _rate_or_name(value: object) -> str:
    if "/" not in (text := _text(value).strip()):
        return values.parse_name(text)
    values.parse_rate(text)
    return text


def _web_address(value: object) -> str:
    if not re.fullmatch(r"https?://\S+", text := _text(value).strip()):
        raise InvalidInput("expected an http:// or https:// URL")
    return text


Text = Annotated[str, _text]
Texts = Annotated[list[str], _each(_text)]
Name = Annotated[str, values.parse_name]
Names = Annotated[list[str], _each(values.parse_name)]
Duration = Annotated[float, values.parse_duration]
Period = Annotated[float, values.parse_period]
Size = Annotated[int, values.parse_size]
Count = Annotated[int, _within(1, 1_000_000_000)]
RateLimit = Annotated[str, _rate_or_name]

HOOKS = ("on_success", "on_retry", "on_failure", "on_finish")
TARGETS = ("command", "script", "call", "remote")
SCHEDULES = ("cron", "every", "at")
INSTANTS = ("at", "start", "end")  # parsed last, in the job's zone
ALERTS = ("notify", "mail_to", "ping_url")
SECRETS = ("env", "stdin", "notify", "ping_url")


@dataclass(slots=True, kw_only=True)
class Keys:
    """What a user can write in a job file or pass to `@job`."""

    command: Annotated[str | list[str], _command] | None = None
    script: Text | None = None
    call: Annotated[str, _call] | None = None
    remote: Text | None = None

    cron: Text | None = None
    every: Annotated[float, _interval] | None = None
    at: float | None = None
    timezone: Annotated[str, values.parse_zone] = "UTC"
    start: float | None = None
    end: float | None = None
    max_runs: Count | None = None
    jitter: Duration = 0.0
    catch_up: Annotated[Literal["latest", "none", "all"], _choice] = "latest"
    catch_up_limit: Annotated[int, _within(1, 100_000)] = 100
    overlap: Annotated[Literal["skip", "queue", "replace", "allow"], _choice] = "skip"
    every_node: bool = False

    concurrency: Count | None = None
    lock: Annotated[list[str], _each(_lock)] = field(default_factory=list)
    timeout: Period | None = None
    kill_grace: Duration = 10.0
    retries: Annotated[int, _within(0, 1_000_000)] = 0
    backoff: Annotated[float | list[float], _backoff] = 10.0

    cwd: Text | None = None
    env: Annotated[dict[str, str], _variables] = field(default_factory=dict)
    env_file: Text | None = None
    inherit_env: bool = True
    shell: Text = "/bin/sh"
    stdin: str | None = None
    user: Text | None = None
    python: Text | None = None
    isolation: Annotated[Literal["fresh", "reuse"], _choice] = "fresh"
    nice: Annotated[int, _within(-20, 19)] | None = None
    memory_limit: Size | None = None

    description: str = ""
    tags: Texts = field(default_factory=list)
    enabled: bool = True
    keep: Period | None = None
    keep_success: Duration | None = None
    log_limit: Size = 16 * limits.MIB

    queue: Name = "default"
    priority: Annotated[int, _within(-limits.PRIORITY, limits.PRIORITY)] = 0
    rate_limit: RateLimit | None = None
    approval: bool = False
    args: dict[str, Any] = field(default_factory=dict)
    on_success: Names = field(default_factory=list)
    on_retry: Names = field(default_factory=list)
    on_failure: Names = field(default_factory=list)
    on_finish: Names = field(default_factory=list)

    notify: Texts = field(default_factory=list)
    mail_to: Texts = field(default_factory=list)
    notify_on: Annotated[Literal["failure", "output", "always"], _choice] = "failure"
    ping_url: Annotated[str, _web_address] | None = None
    expect_success_every: Period | None = None


@dataclass(slots=True, kw_only=True)
class Job(Keys):
    """A loaded job: its keys, and what the catalog found out."""

    id: str
    source: str = ""
    written: str | None = None  # the schedule as the user wrote it
    module: str | None = None  # the name under which an `@job` module is imported
    parameters: dict[str, Any] | None = None  # a function's signature, where it is known
    since: float = 0.0  # slots count from here
    since_boot: str = ""
    code: str = ""  # changes when the module or a helper does

    @property
    def scheduled(self) -> bool:
        return self.written is not None

    @property
    def at_once(self) -> int | None:
        """How many runs may be running together."""
        if self.concurrency is None and self.scheduled and self.overlap != "allow":
            return 1
        return self.concurrency

    @property
    def is_function(self) -> bool:
        return self.module is not None or self.call is not None

    @property
    def is_python(self) -> bool:
        return self.is_function or self.script is not None

    @property
    def alerts(self) -> bool:
        return bool(self.notify or self.mail_to or self.ping_url)

    @property
    def timing(self) -> str:
        return timing_of(functools.partial(getattr, self))


type Definition = dict[str, Any]
"""A job as it is stored: the fields of `Job` that were set."""


def timing_of(get: Callable[[str], object]) -> str:
    """Equal for two definitions exactly when they have the same slots."""
    if get("written") is None or get("enabled") is False:
        return ""
    return "|".join([str(get(key) or "") for key in (*SCHEDULES, "timezone", "start", "end")])


def public(definition: Definition) -> Definition:
    """The definition without its secrets, and without what differs from node to node."""
    shown = {k: v for k, v in definition.items() if k not in ("since", "since_boot", "code")}
    for key in shown.keys() & SECRETS:
        match shown[key]:
            case dict(names):
                shown[key] = dict.fromkeys(names, HIDDEN)
            case list(urls):
                shown[key] = [f"{url.partition('://')[0][:20]}://{HIDDEN}" for url in urls]
            case _:
                shown[key] = HIDDEN
    match shown.get("command"):
        case str(line):
            shown["command"] = values.redact(line)
        case list(words):
            shown["command"] = [*map(values.redact, words)]
    return shown
