"""Cron expressions in English. The words follow the values, so `*/45` is not "every 45 minutes"."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

from jobctl.model.cron_fields import (
    HOUR,
    LAST,
    MONTH,
    MONTH_NAMES,
    WEEKDAY,
    WEEKDAY_NAMES,
    Field,
    Fields,
    either_day_matches,
    parse_fields,
)

_LONGEST_LIST = 4
_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}


def describe(text: str) -> str:
    """Such as "at 02:30 every day". Raises InvalidInput for bad syntax."""
    if text.strip().lower() == "@reboot":
        return "once per boot"
    fields = parse_fields(text)
    times, days = _times(fields), _days(fields)
    at_set_times = times.startswith("at ")
    if not days:
        words = f"{times} every day" if at_set_times else times
    elif at_set_times and days.startswith(("on ", "every ")):
        words = f"{times} {days}"
    else:
        words = f"{times}, {days}"
    return words if fields.year.unrestricted else f"{words}, {_years(fields.year)}"


def _times(fields: Fields) -> str:
    seconds, minutes, hours = fields.second.values, fields.minute.values, fields.hour.values
    once_an_hour = len(seconds) == len(minutes) == 1
    few = len(seconds) * len(minutes) * len(hours) <= _LONGEST_LIST
    if few or (once_an_hour and not _step(hours) and len(_runs(fields.hour)) > 1):
        return "at " + _join([_clock(*time) for time in product(hours, minutes, seconds)])

    def window(first_hour: int, last_hour: int) -> str:
        first = _clock(first_hour, minutes[0], seconds[0])
        return f"from {first} to {_clock(last_hour, minutes[-1], seconds[-1])}"

    if once_an_hour:
        runs = _runs(fields.hour)
        step = 1 if len(runs) == 1 else _step(hours)
        if not _cycle(fields.hour):
            first, last = (runs[0][0], runs[0][-1]) if step == 1 else (hours[0], hours[-1])
            return f"{_every(step, 'hour')} {window(first, last)}"
        past = f" at :{minutes[0]:02}" if minutes[0] or seconds[0] else ""
        return _every(step, "hour") + past + (f", second {seconds[0]}" if seconds[0] else "")

    words = _within_the_hour(fields)
    if fields.hour.unrestricted:
        return words
    if step := _cycle(fields.hour):
        return f"{words}, in every {_ordinal(step)} hour from midnight"
    return f"{words} {_join([window(run[0], run[-1]) for run in _runs(fields.hour)])}"


def _within_the_hour(fields: Fields) -> str:
    minutes, seconds = fields.minute.values, fields.second.values
    if step := _cycle(fields.second):
        words = _every(step, "second")
        if fields.minute.unrestricted:
            return words
        return f"{words} during {_plural('minute', minutes)} {_listed(fields.minute, str)}"
    if step := _cycle(fields.minute):
        words = _every(step, "minute")
    elif (step := _step(minutes)) and len(minutes) > _LONGEST_LIST:
        words = f"{_every(step, 'minute')} between :{minutes[0]:02} and :{minutes[-1]:02}"
    else:
        words = f"every hour at {_listed(fields.minute, ':{:02}'.format)}"
    if seconds == (0,):
        return words
    return f"{words} at {_plural('second', seconds)} {_listed(fields.second, str)}"


def _days(fields: Fields) -> str:
    """Empty for every day of the year."""
    day, weekday = fields.day, fields.weekday
    months = "" if fields.month.unrestricted else _listed(fields.month, _month_name)
    in_months = f" in {months}" if months else ""
    of_months = f" of {months or 'every month'}"
    either = either_day_matches(day, weekday)
    unrestricted = (day.unrestricted, weekday.unrestricted)
    if any(unrestricted) if either else all(unrestricted):
        return f"every day{in_months}" if months else ""

    parts = [] if day.unrestricted else [f"on {_days_of_month(day)}{of_months}"]
    if weekday.unrestricted:
        return parts[0]
    nth_weekdays = [f"the {_NTH[n]} {WEEKDAY_NAMES[name]}" for name, n in weekday.nth_weekdays]
    if parts and not either:
        names = [f"a {WEEKDAY_NAMES[name]}" for name in weekday.values]
        return f"{parts[0]}, if it is {_join(names + nth_weekdays, 'or')}"
    if weekday.values:
        names_text = _listed(weekday, WEEKDAY_NAMES.__getitem__)
        is_range = " to " in names_text and not parts
        parts.append(f"{'' if is_range else 'every '}{names_text}{in_months}")
    if nth_weekdays:
        parts.append(f"on {_join(nth_weekdays)}{of_months}")
    return _join(parts)


def _days_of_month(day: Field) -> str:
    names = []
    if (step := _step(day.values)) > 1 and len(day.values) > _LONGEST_LIST:
        first, last = _ordinal(day.values[0]), _ordinal(day.values[-1])
        names.append(f"every {_ordinal(step)} day from the {first} to the {last}")
    elif day.values:
        names.append(f"the {_listed(day, _ordinal)}")
    if day.last_day:
        names.append("the last day")
    for n in day.nearest_weekdays:
        names.append("the last weekday" if n == LAST else f"the weekday nearest the {_ordinal(n)}")
    return _join(names)


def _years(year: Field) -> str:
    if (step := _step(year.values)) > 1 and len(year.values) > _LONGEST_LIST:
        return f"every {step} years from {year.values[0]} to {year.values[-1]}"
    return f"in {_listed(year, str)}"


def _step(values: Sequence[int]) -> int:
    """The distance between evenly spaced values, or 0."""
    distances = {later - earlier for earlier, later in pairwise(values)}
    return distances.pop() if len(distances) == 1 else 0


def _cycle(field: Field) -> int:
    """The step of a field that starts at 0 and stays even as it wraps around, or 0."""
    return _step([*field.values, field.kind.size]) if field.values[0] == 0 < field.values[-1] else 0


def _runs(field: Field) -> list[list[int]]:
    """Consecutive values, grouped. Friday to Monday is one group."""
    runs: list[list[int]] = []
    for value in field.values:
        if runs and runs[-1][-1] == value - 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    touches_both_ends = runs[-1][-1] - runs[0][0] == field.kind.size - 1
    if field.kind in (HOUR, MONTH, WEEKDAY) and touches_both_ends and len(runs) > 1:
        runs = [*runs[1:-1], runs[-1] + runs[0]]
    return runs


def _listed(field: Field, name: Callable[[int], str]) -> str:
    names: list[str] = []
    for run in _runs(field):
        names += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return _join(names)


def _join(names: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]


def _clock(hour: int, minute: int, second: int) -> str:
    return f"{hour:02}:{minute:02}" + (f":{second:02}" if second else "")


def _every(step: int, unit: str) -> str:
    return f"every {unit}" if step == 1 else f"every {step} {unit}s"


def _plural(unit: str, values: Sequence[int]) -> str:
    return unit if len(values) == 1 else f"{unit}s"


def _month_name(month: int) -> str:
    return MONTH_NAMES[month - 1]


def _ordinal(n: int) -> str:
    return f"{n}{'th' if 10 < n < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10, 'th')}"
