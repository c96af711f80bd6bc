"""When a cron expression fires.

An *instant* is in Unix seconds. A *wall time* is an instant plus the zone's offset, and a *day* is
a wall time divided by 86,400. croniter finds the days that match, arithmetic finds the times
within a day, and spans of constant offset turn wall times into instants.
"""

from bisect import bisect_left
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import product
from math import floor
from typing import NamedTuple

from jobctl.errors import InvalidInput
from jobctl.model.cron_fields import LAST, YEAR, Field, either_day_matches, parse_fields

_DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_END_OF_TIME = 253_000_000_000  # a few years before datetime overflows
_LONGEST_CLOCK_CHANGE = 2 * _DAY
_SPAN_BLOCK = 512 * _DAY


class NeverFires(InvalidInput):
    """The expression is well formed, but no date matches it."""


class CronExpression:
    """The slots of a cron expression in one zone. Raises InvalidInput for a bad expression."""

    __slots__ = ("_calendar", "_hours", "_minutes", "_seconds", "_zone", "fixed_time")

    def __init__(self, text: str, zone: tzinfo) -> None:
        second, minute, hour, day, month, weekday, year = parse_fields(text)
        self._seconds, self._minutes, self._hours = second.values, minute.values, hour.values
        self._calendar = _calendar(day, month, weekday, year)
        self._zone = zone
        self.fixed_time: bool = not (minute.starred or hour.starred)

    def after(self, moment: float) -> float | None:
        """The first slot strictly later than `moment`, or None once the years run out."""
        instant = origin = _second_after(moment)
        wall = searched_from = None
        while instant < _END_OF_TIME:
            span = span_at(self._zone, instant)
            start = self._first_wall_time(span, instant)
            # The last search still holds unless the clock went back past its start or its answer.
            if wall is None or searched_from is None or not searched_from <= start <= wall:
                wall, searched_from = self._next_wall_time(start), start
            if wall is None:
                if span.end - origin > _LONGEST_CLOCK_CHANGE:
                    break
            elif wall - span.offset < span.end:
                return float(max(wall - span.offset, instant))
            instant = span.end
        return None

    def count(self, after: float, until: float) -> int:
        """How many slots lie in (after, until]."""
        instant, stop = _second_after(after), _second_after(until)
        total = 0
        while instant < stop:
            span = span_at(self._zone, instant)
            start, end = self._first_wall_time(span, instant), min(span.end, stop)
            wall = instant + span.offset
            if start < wall:
                # A gap's slots and one at the gap's end are a single run.
                total += min(1, self._count_wall_times(start, wall + 1))
                start = wall + 1
            total += self._count_wall_times(start, end + span.offset)
            instant = end
        return total

    def last(self, after: float, until: float, n: int) -> list[float]:
        """The last `n` slots in (after, until], ascending."""
        if n <= 0:
            return []
        low, high = _second_after(after) - 1, _second_after(until) - 1
        surplus = self.count(low, high) - n
        while surplus > 0:
            middle = (low + high) // 2
            passed = self.count(low, middle)
            if passed <= surplus:
                low, surplus = middle, surplus - passed
            else:
                high = middle
        slots: list[float] = []
        slot = self.after(low)
        while slot is not None and slot <= until:
            slots.append(slot)
            slot = self.after(slot)
        return slots

    def _first_wall_time(self, span: Span, instant: int) -> int:
        """The earliest wall time that runs at `instant` or later: the daylight-saving rule."""
        wall = instant + span.offset
        if not self.fixed_time:
            return wall
        wall_before_change = span.start + span.offset - span.change
        return wall_before_change if instant == span.start else max(wall, wall_before_change)

    def _next_wall_time(self, start: int) -> int | None:
        """The first matching wall time from `start` on."""
        today, time = divmod(start, _DAY)
        day, index = _next_day(self._calendar, today), 0
        if day == today:
            index = self._times_before(time)
            if index == self._times_before(_DAY):
                day, index = _next_day(self._calendar, today + 1), 0
        if day is None:
            return None
        index, second = divmod(index, len(self._seconds))
        hour, minute = divmod(index, len(self._minutes))
        time = self._hours[hour] * 3600 + self._minutes[minute] * 60 + self._seconds[second]
        return day * _DAY + time

    def _count_wall_times(self, start: int, stop: int) -> int:
        """How many wall times in [start, stop) match."""
        if start >= stop:
            return 0
        total, times_a_day = 0, self._times_before(_DAY)
        day = _next_day(self._calendar, start // _DAY)
        while day is not None and (midnight := day * _DAY) < stop:
            total += self._times_before(stop - midnight) if stop < midnight + _DAY else times_a_day
            if start > midnight:
                total -= self._times_before(start - midnight)
            day = _next_day(self._calendar, day + 1)
        return total

    def _times_before(self, time: int) -> int:
        """How many of a day's slots come before `time` seconds past midnight."""
        hour, minute, second = time // 3600, time // 60 % 60, time % 60
        whole_minutes = bisect_left(self._hours, hour) * len(self._minutes)
        seconds = 0
        if hour in self._hours:
            whole_minutes += bisect_left(self._minutes, minute)
            if minute in self._minutes:
                seconds = bisect_left(self._seconds, second)
        return whole_minutes * len(self._seconds) + seconds


def _second_after(moment: float) -> int:
    return floor(min(moment, _END_OF_TIME)) + 1 if moment >= 0 else 0


class _DayPattern(NamedTuple):
    """Days that croniter can find in one walk."""

    expression: str
    shortest_month: int
    """croniter moves `31W` to the end of a shorter month. Only `LW` should do that."""


# The days that match any of the patterns, or every day if there are none.
type _Calendar = tuple[_DayPattern, ...]


@lru_cache(maxsize=2048)
def _calendar(day: Field, month: Field, weekday: Field, year: Field) -> _Calendar:
    """Split the day fields into patterns, because croniter mixes neither L, W and # nor rules."""
    days, weekdays = _day_terms(day), _weekday_terms(weekday)
    if not either_day_matches(day, weekday):
        pairs = list(product(days, weekdays))
    elif day.unrestricted or weekday.unrestricted:
        pairs = [(("*", 0), "*")]
    else:
        pairs = [*product(days, ["*"]), *product([("*", 0)], weekdays)]
    if pairs == [(("*", 0), "*")] and month.unrestricted and year.unrestricted:
        return ()
    seconds_and_year = "" if year.unrestricted else f" 0 {_listed(year)}"
    calendar = tuple(
        _DayPattern(f"0 0 {day_term} {_listed(month)} {weekday_term}{seconds_and_year}", shortest)
        for (day_term, shortest), weekday_term in pairs
    )
    # In time, each of the days 1 to 28 falls on every weekday of every month.
    surely_fires = day.values and day.values[0] <= 28 and weekday.values and year.unrestricted
    if not surely_fires and _next_day(calendar, 0) is None:
        restricted = [field for field in (day, month, weekday, year) if not field.unrestricted]
        wanted = " and ".join(f"{field.kind.name} {field.text!r}" for field in restricted)
        raise NeverFires(f"the schedule can never fire: no date has {wanted}")
    return calendar


def _day_terms(day: Field) -> list[tuple[str, int]]:
    if day.unrestricted:
        return [("*", 0)]
    terms = [(_listed(day), 0)] if day.values else []
    if day.last_day:
        terms.append(("L", 0))
    return terms + [("31W", 0) if n == LAST else (f"{n}W", n) for n in day.nearest_weekdays]


def _weekday_terms(weekday: Field) -> list[str]:
    if weekday.unrestricted:
        return ["*"]
    terms = [_listed(weekday)] if weekday.values else []
    return terms + [f"L{day}" if n == LAST else f"{day}#{n}" for day, n in weekday.nth_weekdays]


def _listed(field: Field) -> str:
    """Never a range: croniter reads `5-5` as `*`."""
    return "*" if field.unrestricted else ",".join(map(str, field.values))


def _next_day(calendar: _Calendar, start: int) -> int | None:
    """The first matching day from `start` on."""
    return _walk_calendar(calendar, start) if calendar else start


@lru_cache(maxsize=4096)
def _walk_calendar(calendar: _Calendar, start: int) -> int | None:
    days = [_walk_pattern(pattern, start) for pattern in calendar]
    return min((day for day in days if day is not None), default=None)


def _walk_pattern(pattern: _DayPattern, start: int) -> int | None:
    # Imported late: it takes 50 ms, and most schedules run every day.
    from calendar import monthrange

    from croniter import croniter

    eve = _EPOCH + timedelta(days=start, minutes=-1)
    walk = croniter(pattern.expression, eve, day_or=False, max_years_between_matches=YEAR.size)
    for date in walk.all_next(datetime):
        if monthrange(date.year, date.month)[1] >= pattern.shortest_month:
            return int((date - _EPOCH).days)
        if date.year > eve.year + YEAR.size:  # `30W` in February
            break
    return None


class Span(NamedTuple):
    """The instants in [start, end), which share one offset from UTC."""

    start: int
    end: int
    offset: int
    change: int
    """How far the clock moved at `start`: forward for a gap, back for a repeat, or not at all."""


def span_at(zone: tzinfo, instant: int) -> Span:
    """The span that holds `instant`. The one after it may have the same offset."""
    for span in _spans(zone, instant // _SPAN_BLOCK):
        if instant < span.end:
            break
    return span


@lru_cache(maxsize=1024)
def _spans(zone: tzinfo, block: int) -> tuple[Span, ...]:
    """tzinfo does not list its changes, so probe each day and bisect those that differ."""

    def offset_at(instant: int) -> int:
        offset = datetime.fromtimestamp(instant, zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    # Start early, as a repeated hour may reach into the block.
    start, end = block * _SPAN_BLOCK - _LONGEST_CLOCK_CHANGE, (block + 1) * _SPAN_BLOCK
    offset, change = offset_at(start), 0
    spans = []
    for probe in range(start + _DAY, end + 1, _DAY):
        if (new_offset := offset_at(probe)) != offset:
            day = range(probe - _DAY, probe + 1)
            changed_at = day[bisect_left(day, True, key=lambda at: offset_at(at) != offset)]
            spans.append(Span(start, changed_at, offset, change))
            start, offset, change = changed_at, new_offset, new_offset - offset
    return (*spans, Span(start, end, offset, change))
