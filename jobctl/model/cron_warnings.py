"""Warnings about cron expressions that are valid but seldom mean what their author thinks."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo

from jobctl.model.cron import CronExpression, Span, span_at
from jobctl.model.cron_fields import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    WEEKDAY,
    WEEKDAY_NAMES,
    Field,
    either_day_matches,
    parse_fields,
)

_YEAR = 366 * 86_400

# What a field counts, when it starts again, and the unit of `every` that could replace it.
_CYCLES = {
    SECOND: ("second", "minute", "s"),
    MINUTE: ("minute", "hour", "m"),
    HOUR: ("hour", "day", "h"),
    DAY: ("day", "month", "d"),
    WEEKDAY: ("day", "week", "d"),
    MONTH: ("month", "year", None),
}


def warnings(text: str, zone: tzinfo, now: float) -> list[str]:
    """Every warning for the year after `now`. Raises InvalidInput for a bad expression."""
    if text.strip().lower() == "@reboot":
        return []
    found = field_warnings(text)
    cron = CronExpression(text, zone)
    if cron.after(now) is None:
        found.append("the schedule will not fire again: its last time has passed")
    # A job that runs around the clock does not notice which hour it is.
    if cron.fixed_time or not parse_fields(text).hour.unrestricted:
        for span in _clock_changes(zone, now):
            found += _clock_change(text, zone, span)
    return found


def field_warnings(text: str) -> list[str]:
    """The warnings that hold in any zone and at any time."""
    fields = parse_fields(text)
    found = [warning for field in fields for warning in _uneven_step(field)]
    return [*found, *_both_day_fields(fields.day, fields.weekday)]


def _uneven_step(field: Field) -> Iterator[str]:
    kind = field.kind
    # A range that stops early, such as 9-17/2, is not mistaken for an interval.
    match = re.fullmatch(rf"(?:\*|\w+|{kind.low}-{kind.high})/(\d+)", field.text)
    if not match or kind not in _CYCLES:
        return
    step = int(match[1])
    # The day fields use a step of their whole size to pick one day and keep the star.
    if step in (1, kind.size) or (kind is not DAY and kind.size % step == 0):
        return
    unit, cycle, suffix = _CYCLES[kind]
    names = [_value_name(field, value) for value in field.values]
    shown = names if len(names) <= 5 else [*names[:3], "...", names[-1]]
    advice = f'; for an even interval, use every = "{step}{suffix}"' if suffix else ""
    yield (
        f"{kind.name} field {field.text!r} does not mean every {step} {unit}s: "
        f"it starts again each {cycle}, and matches {', '.join(shown)}{advice}"
    )


def _value_name(field: Field, value: int) -> str:
    if field.kind.value_names:
        return field.kind.value_names[value - field.kind.low]
    return f":{value:02}" if field.kind in (SECOND, MINUTE) else str(value)


def _both_day_fields(day: Field, weekday: Field) -> Iterator[str]:
    both = f"day of month {day.text!r} and day of week {weekday.text!r} are both set"
    if either_day_matches(day, weekday):
        if day.unrestricted != weekday.unrestricted:
            yield f"{both}, and one of them matches every day, so the job runs every day"
        elif not day.unrestricted:
            advice = _nth_weekday_advice(day, weekday)
            yield f"{both}, so the job runs on days that match either, not only both{advice}"
    elif not (day.unrestricted or weekday.unrestricted):
        yield f"{both}, and one starts with *, so the job runs only on days that match both"


def _nth_weekday_advice(day: Field, weekday: Field) -> str:
    if len(weekday.values) != 1:
        return ""
    name = WEEKDAY_NAMES[weekday.values[0]]
    weeks = [("first", "#1", 1), ("second", "#2", 8), ("third", "#3", 15), ("fourth", "#4", 22)]
    for which, suffix, first_day in [*weeks, ("last", "L", 25)]:
        if day.values == tuple(range(first_day, first_day + 7)):
            return (
                f"; for the {which} {name} of the month, write * as the day of month "
                f"and {name[:3].upper()}{suffix} as the day of week"
            )
    return ""


def _clock_changes(zone: tzinfo, now: float) -> Iterator[Span]:
    instant = span_at(zone, int(now)).end
    while instant <= now + _YEAR:
        span = span_at(zone, instant)
        if span.change and span.start == instant:
            yield span
        instant = span.end


def _clock_change(text: str, zone: tzinfo, span: Span) -> Iterator[str]:
    # In UTC an instant is its own wall time, so this sees the slots as they are written.
    as_written = CronExpression(text, UTC)
    wall_after = span.start + span.offset
    first, end = sorted((wall_after, wall_after - span.change))
    slot = as_written.after(first - 1)
    if slot is None or slot >= end:
        return
    wall = datetime.fromtimestamp(slot, UTC)
    when = f"{wall:%H:%M} on {wall:%Y-%m-%d} in {zone}"
    if span.change > 0:
        resumes = datetime.fromtimestamp(end, UTC)
        effect = f"runs at {resumes:%H:%M} instead" if as_written.fixed_time else "misses that time"
        yield f"daylight saving skips {when}; the job {effect}"
    else:
        effect = "runs only the first time" if as_written.fixed_time else "runs both times"
        yield f"daylight saving repeats {when}; the job {effect}"
