"""A slow and obvious cron that shares no code with jobctl: it looks at the clock every minute."""

from calendar import monthrange
from datetime import date, datetime, timedelta
from functools import cache
from itertools import islice

MINUTE = timedelta(minutes=1)
ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
NAMES = {name: n for n, name in [*enumerate(MONTHS, 1), *enumerate(WEEKDAYS)]}


def slots(text, zone, after, until):
    """Yield the slots in (after, until]. Any step is accepted, as Debian's cron does."""
    fields = ALIASES.get(text.lower(), text).upper().replace("?", "*").split()
    if len(fields) == 5:
        fields.insert(0, "0")
    second, minute, hour, day, month, weekday, year = [*fields, "*"][:7]
    fixed_time = minute[0] != "*" and hour[0] != "*"

    @cache
    def date_matches(today):
        by_day = any(_day_matches(item, today) for item in day.split(","))
        by_weekday = any(_weekday_matches(item, today) for item in weekday.split(","))
        both_needed = "*" in (day[0], weekday[0])
        return (
            ((by_day and by_weekday) if both_needed else (by_day or by_weekday))
            and today.month in _values(month, 1, 12)
            and today.year in _values(year, 1970, 2099)
        )

    def matches(wall):
        return (
            wall.minute in _values(minute, 0, 59)
            and wall.hour in _values(hour, 0, 23)
            and date_matches(wall.date())
        )

    def clock(instant):
        return datetime.fromtimestamp(instant, zone).replace(tzinfo=None)

    # Start early enough to have seen the first pass of a repeated hour.
    instant = int(after) // 60 * 60 - 4 * 3600
    latest = clock(instant)
    while (instant := instant + 60) <= until:
        wall = clock(instant)
        due = set()
        if matches(wall) and (wall > latest or not fixed_time):
            due.update(_values(second, 0, 59))
        while (skipped := latest + MINUTE) < wall:
            latest = skipped
            if fixed_time and matches(skipped):
                due.add(0)
        latest = max(latest, wall)
        yield from (instant + s for s in sorted(due) if after < instant + s <= until)


def next_slots(text, zone, after, n):
    """The first `n` slots later than `after`. A year of searching takes about half a second."""
    return list(islice(slots(text, zone, after, after + 10 * 366 * 86400), n))


@cache
def _values(field, low, high):
    values = set()
    for item in field.split(","):
        bounds, _, step = item.partition("/")
        ends = [low, high] if bounds == "*" else [_number(end) for end in bounds.split("-")]
        first, last = ends[0], high if step and len(ends) == 1 else ends[-1]
        if first <= last:
            run = list(range(first, last + 1))
        else:
            top = 6 if high == 7 else high  # do not count Sunday twice
            run = [*range(first, top + 1), *range(low, last + 1)]
        values.update(run[:: int(step or 1)])
    return values


def _number(text):
    return NAMES[text] if text in NAMES else int(text)


def _day_matches(item, today):
    length = monthrange(today.year, today.month)[1]
    if item == "L":
        return today.day == length
    if item.endswith("W"):
        target = length if item == "LW" else int(item[:-1])
        days = range(1, length + 1)
        workdays = [day for day in days if date(today.year, today.month, day).weekday() < 5]
        return target <= length and today.day == min(workdays, key=lambda day: abs(day - target))
    return today.day in _values(item, 1, 31)


def _weekday_matches(item, today):
    if item.endswith("L"):
        is_last = (today + timedelta(days=7)).month != today.month
        return is_last and _weekday_matches(item[:-1], today)
    if "#" in item:
        name, nth = item.split("#")
        return (today.day + 6) // 7 == int(nth) and _weekday_matches(name, today)
    return today.isoweekday() % 7 in {value % 7 for value in _values(item, 0, 7)}
