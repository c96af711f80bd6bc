"""The syntax of cron expressions: text in, the values of each field out."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from jobctl.errors import InvalidInput, suggest

MAX_LENGTH = 2048

ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")

# Stands for `L` where a day of the month, or the n of `#n`, would be.
LAST = -1


@dataclass(frozen=True, slots=True, eq=False)
class FieldKind:
    name: str
    low: int
    high: int
    size: int
    """How many values differ. Sunday is both 0 and 7."""
    value_names: tuple[str, ...] = ()


SECOND = FieldKind("second", 0, 59, 60)
MINUTE = FieldKind("minute", 0, 59, 60)
HOUR = FieldKind("hour", 0, 23, 24)
DAY = FieldKind("day of month", 1, 31, 31)
MONTH = FieldKind("month", 1, 12, 12, MONTH_NAMES)
WEEKDAY = FieldKind("day of week", 0, 7, 7, WEEKDAY_NAMES)
YEAR = FieldKind("year", 1970, 2099, 130)


@dataclass(frozen=True, slots=True, eq=False)
class Field:
    kind: FieldKind
    text: str
    starred: bool
    """Cron's rules for days and for daylight saving look only at the first character."""
    values: tuple[int, ...]
    """Ascending, without what the next three attributes hold."""
    last_day: bool
    nearest_weekdays: tuple[int, ...]
    """`15W` is 15 and `LW` is LAST."""
    nth_weekdays: tuple[tuple[int, int], ...]
    """`5#2` is (5, 2) and `5L` is (5, LAST)."""

    @property
    def unrestricted(self) -> bool:
        return len(self.values) == self.kind.size


class Fields(NamedTuple):
    second: Field
    minute: Field
    hour: Field
    day: Field
    month: Field
    weekday: Field
    year: Field


def either_day_matches(day: Field, weekday: Field) -> bool:
    """Whether the two day fields are ORed. Otherwise a day must match both."""
    return not (day.starred or weekday.starred)


def parse_fields(text: str) -> Fields:
    if len(text) > MAX_LENGTH:
        raise InvalidInput(f"a cron expression has at most {MAX_LENGTH} characters")
    words = text.split()
    if len(words) == 1 and words[0].startswith("@"):
        words = _expand_alias(words[0]).split()
    if len(words) == 5:
        second, year = "0", "*"
    elif len(words) == 6:
        second, year = words.pop(0), "*"
    elif len(words) == 7:
        second, year = words.pop(0), words.pop()
    else:
        raise InvalidInput(
            "a cron expression has 5 fields (minute, hour, day of month, month, day of week), "
            f"6 with seconds first, or 7 with a year last, but {text!r} has {len(words)}"
        )
    minute, hour, day, month, weekday = words
    return Fields(
        parse_field(SECOND, second),
        parse_field(MINUTE, minute),
        parse_field(HOUR, hour),
        parse_field(DAY, day),
        parse_field(MONTH, month),
        parse_field(WEEKDAY, weekday),
        parse_field(YEAR, year),
    )


def _expand_alias(alias: str) -> str:
    if alias.lower() == "@reboot":
        raise InvalidInput("@reboot runs once per boot, so it has no times")
    if alias.lower() not in ALIASES:
        known = [*ALIASES, "@reboot"]
        hint = suggest(alias, known) or f"; use one of {', '.join(known)}"
        raise InvalidInput(f"{alias!r} is not a cron alias{hint}")
    return ALIASES[alias.lower()]


@lru_cache(maxsize=2048)
def parse_field(kind: FieldKind, text: str) -> Field:
    """Cached, so that thousands of expressions share a few hundred fields."""
    try:
        return _parse_field(kind, text)
    except InvalidInput as error:
        raise InvalidInput(f"{kind.name} field {text!r}: {error}") from None


def _parse_field(kind: FieldKind, text: str) -> Field:
    items = "*" if text == "?" and kind in (DAY, WEEKDAY) else text.upper()
    if "?" in items:
        raise InvalidInput("? must stand alone, in the day of month or the day of week")
    values: set[int] = set()
    last_day = False
    nearest_weekdays: set[int] = set()
    nth_weekdays: set[tuple[int, int]] = set()
    for item in items.split(","):
        if kind is DAY and item == "L":
            last_day = True
        elif kind is DAY and item.endswith("W"):
            nearest_weekdays.add(LAST if item == "LW" else _value(DAY, item[:-1]))
        elif kind is WEEKDAY and (item.endswith("L") or "#" in item):
            nth_weekdays.add(_nth_weekday(item))
        else:
            values.update(_range(kind, item))
    return Field(
        kind,
        text,
        items.startswith("*"),
        tuple(sorted(values)),
        last_day,
        tuple(sorted(nearest_weekdays)),
        tuple(sorted(nth_weekdays)),
    )


def _nth_weekday(item: str) -> tuple[int, int]:
    weekday, hash_sign, nth = item.partition("#")
    if item == "L":
        raise InvalidInput("L needs a day before it, as in 5L for the last Friday")
    if not hash_sign:
        return _value(WEEKDAY, item[:-1]) % 7, LAST
    if not re.fullmatch("[1-5]", nth):
        raise InvalidInput("the number after # must be from 1 to 5")
    return _value(WEEKDAY, weekday) % 7, int(nth)


def _range(kind: FieldKind, item: str) -> list[int]:
    bounds, slash, step_text = item.partition("/")
    step = _step(kind, step_text) if slash else 1
    if bounds == "*":
        first, last = kind.low, kind.high
    elif "-" in bounds:
        first, last = (_value(kind, bound) for bound in bounds.split("-", 1))
    else:
        first = _value(kind, bounds)
        last = kind.high if slash else first
    if last < first:
        if kind is YEAR:
            raise InvalidInput("a range of years must start with the earlier one")
        last += kind.size
    return [kind.low + (value - kind.low) % kind.size for value in range(first, last + 1, step)]


def _step(kind: FieldKind, text: str) -> int:
    if not _is_number(text) or int(text) == 0:
        raise InvalidInput("the step after / must be a whole number, 1 or more")
    step = int(text)
    if step > kind.size:
        unit = {SECOND: "s", MINUTE: "m", HOUR: "h", DAY: "d", WEEKDAY: "d"}.get(kind)
        example = f'every = "{step}{unit}"' if unit else "every"
        raise InvalidInput(
            f"a step of {step} is larger than the field, which has {kind.size} values; "
            f"for an interval, use {example}"
        )
    return step


def _value(kind: FieldKind, text: str) -> int:
    if _is_number(text) and kind.low <= int(text) <= kind.high:
        return int(text)
    for value, name in enumerate(kind.value_names, kind.low):
        if text in (name.upper(), name[:3].upper()):
            return value
    rule = f"a number from {kind.low} to {kind.high}"
    if names := [name[:3].upper() for name in kind.value_names]:
        rule += f" or a name from {names[0]} to {names[-1]}{suggest(text, names)}"
    raise InvalidInput(f"{text} is not {rule}" if text else f"a value is missing; expected {rule}")


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()
