"""Times as people type them: `03:00`, `3pm`, `yesterday 03:00`, `friday` or ISO 8601."""

import contextlib
import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from jobctl.errors import InvalidInput
from jobctl.model import values

_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_CASUAL = re.compile(
    r"""(?:(?:at|on)\s+)? (?P<day>[a-z]{3,}|\d{4}-\d\d-\d\d)? \s* (?:at\s+)?
        (?: (?P<hour>\d{1,2}) (?=:|\s*[ap]m) (?::(?P<minute>\d\d))? (?::(?P<second>\d\d))?
            \s* (?P<half>[ap]m)? )?""",
    re.VERBOSE,
)


class Window(NamedTuple):
    """The second, minute or day that someone typed."""

    start: float
    length: float
    gap: float = 0.0  # the length of the daylight-saving gap that swallowed it


def _clock(typed: re.Match[str]) -> time:
    hour, minute, second = (int(typed[part] or 0) for part in ("hour", "minute", "second"))
    if typed["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (typed["half"] == "pm")
    return time(hour, minute, second)


def _wall_time(typed: re.Match[str], now: datetime, ahead: bool) -> datetime:
    day, today = typed["day"], datetime.combine(now, _clock(typed))
    if day in _NEAR_DAYS:
        return today + timedelta(_NEAR_DAYS[day])
    if day and day[0].isdigit():
        return datetime.combine(date.fromisoformat(day), today.time())
    for distance in range(8):
        wall = today + timedelta(distance if ahead else -distance)
        if (wall > now) == ahead and _WEEKDAYS[wall.weekday()].startswith(day or ""):
            return wall
    raise ValueError


def parse(text: str, timezone: str, now: float, *, ahead: bool = False) -> Window:
    """A time of day or a weekday is the latest such time, or with `ahead` the next."""
    typed = text.strip().lower()
    try:
        if (casual := _CASUAL.fullmatch(typed)) and typed:
            wall = _wall_time(casual, values.to_datetime(now, timezone).replace(tzinfo=None), ahead)
        else:
            wall = datetime.fromisoformat(typed.upper())
        start = values.parse_instant(wall, timezone)
    except ValueError:
        day = "tomorrow" if ahead else "yesterday"
        raise InvalidInput(f"expected 03:00, {day} 03:00 or 2030-06-01T03:00") from None
    length = 86400 if casual and not casual["hour"] else 60
    length = 1 if re.search(r"\d:\d\d:\d\d", typed) else length
    shown = values.to_datetime(start, timezone).replace(tzinfo=None)
    return Window(start, length, 0.0 if wall.tzinfo else (shown - wall).total_seconds())


def spelled_out(text: str, timezone: str, now: float) -> str:
    """A coming time in ISO 8601, which still means the same tomorrow."""
    with contextlib.suppress(InvalidInput):
        values.parse_instant(text, timezone)
        return text
    start = parse(text, timezone, now, ahead=True).start
    return values.to_datetime(start, timezone).replace(tzinfo=None).isoformat()


def since(text: str, timezone: str, now: float) -> float:
    """A time, or a duration back from now."""
    with contextlib.suppress(InvalidInput):
        return now - values.parse_duration(text.removesuffix(" ago"))
    try:
        return parse(text, timezone, now).start
    except InvalidInput as error:
        raise InvalidInput(f"{error}, or a duration such as 2h") from None
