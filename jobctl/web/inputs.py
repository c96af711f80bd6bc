"""What requests may hold. An unknown field is refused, so none can name a command."""

from typing import Annotated, Any, Literal, Self

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator

from jobctl import limits
from jobctl.api.browsing import Only
from jobctl.model.values import parse_duration

LARGEST_ID = (1 << 53) - 1  # what JSON carries exactly

type State = Literal["held", "queued", "running", "succeeded", "failed", "cancelled", "skipped"]

JobId = Annotated[str, Path(max_length=255)]
RunId = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Text = Annotated[str, Field(min_length=1, max_length=limits.KEY)]
Instant = Annotated[Text, Field(description="ISO 8601, such as 2030-06-01T03:00+02:00.")]
Priority = Annotated[int, Field(ge=-limits.PRIORITY, le=limits.PRIORITY)]


def _duration(value: object) -> object:
    """A union would complain once for each of its members. The value stays as it was written."""
    parse_duration(value)
    return value


_Words = Annotated[Text, Field(description="Such as 1h30m.")]
_Seconds = Annotated[float, Field(ge=0, le=limits.DURATION, description="Seconds.")]
_SomeSeconds = Annotated[float, Field(gt=0, le=limits.DURATION, description="Seconds.")]
Duration = Annotated[Any, PlainValidator(_duration, _Words | _Seconds)]
Period = Annotated[Any, PlainValidator(_duration, _Words | _SomeSeconds)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Login(_Body):
    token: str


class Trigger(_Body):
    """At most one of `delay` and `at`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"args": {"n": 1}, "delay": "10m"}]})

    args: dict[str, Any] = {}
    delay: Duration | None = None
    at: Instant | None = None
    expires: Duration | None = Field(
        default=None, description="Skip the run if it has not begun by then."
    )
    priority: Priority | None = None
    key: Text | None = Field(default=None, description="An unfinished run with this key is reused.")


class Pause(_Body):
    duration: Period | None = Field(default=None, alias="for", description="Resume after it.")


class RunChange(_Body):
    at: Instant | None = None
    priority: Priority | None = None


class Schedule(_Body):
    """One of `cron`, `every` and `at`. With none, the job runs on demand only."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"cron": "30 2 * * *"}]})

    cron: Text | None = None
    every: Period | None = None
    at: Instant | None = None
    timezone: Text | None = Field(default=None, description="Unchanged, if not given.")

    @model_validator(mode="after")
    def _drops_no_schedule_by_mistake(self) -> Self:
        if self.timezone and (self.cron, self.every, self.at) == (None, None, None):
            raise ValueError("a timezone needs its schedule: give cron, every or at too")
        return self


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


class JobFilter(_Query):
    search: str = Field("", max_length=200, description="Words in the id, description or tags.")
    tag: Text | None = None
    only: Only | None = None
    offset: int = Field(0, ge=0, le=LARGEST_ID)
    limit: int | None = Field(default=None, ge=1, le=LARGEST_ID, description="All, if not given.")
    recent: int = Field(0, ge=0, le=20, description="Include so many of each job's last runs.")


class RunFilter(_Query):
    job: Text | None = None
    state: State | None = None
    queue: Text | None = None
    parent: int | None = Field(default=None, ge=1, le=LARGEST_ID)
    since: Text | None = Field(
        default=None, description="Created since this time, or this long ago."
    )
    until: Text | None = Field(default=None, description="Created before this time.")
    before: int | None = Field(
        default=None, ge=1, le=LARGEST_ID, description="A run id, for paging."
    )
    limit: int = Field(50, ge=1, le=500)
