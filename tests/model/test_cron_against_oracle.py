import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import cron_oracle
import pytest

from jobctl.model.cron import CronExpression, NeverFires

DAY = 86_400

CLOCK_CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    ("Europe/Berlin", "2027-10-31T01:00Z"),
    ("America/New_York", "2027-03-14T07:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),  # half an hour
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("America/Santiago", "2027-04-04T03:00Z"),  # at midnight
    ("America/Santiago", "2027-09-05T04:00Z"),
    ("Africa/Cairo", "2027-04-29T22:00Z"),
    ("Africa/Cairo", "2027-10-28T21:00Z"),
    ("America/Nuuk", "2027-03-28T01:00Z"),  # the gap ends on the next day
    ("Antarctica/Troll", "2027-10-31T01:00Z"),  # two hours
    ("America/St_Johns", "2010-11-07T02:31Z"),  # back across midnight
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # a whole day is skipped
]


def assert_agrees(text, zone, start, end, focus, rng):
    expected = list(cron_oracle.slots(text, zone, start, end))
    try:
        cron = CronExpression(text, zone)
    except NeverFires:
        assert not expected, text
        return
    assert cron.count(start, end) == len(expected), text
    moments = [focus - 1, focus, focus + 1, *rng.sample(expected, min(4, len(expected)))]
    moments += [focus + rng.uniform(-7200, 7200) for _ in range(4)] + [start, end]
    for after in moments:
        later = [slot for slot in expected if slot > after]
        found = cron.after(after)
        assert found == later[0] if later else found is None or found > end, (text, after)
        until, n = rng.choice(moments), rng.choice([1, 3, 50])
        between = [slot for slot in later if slot <= until]
        assert cron.count(after, until) == len(between), (text, after, until)
        assert cron.last(after, until, n) == between[-n:], (text, after, until)


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_around_a_clock_change(zone, change):
    rng = random.Random(zone + change)
    focus = datetime.fromisoformat(change).timestamp()
    for _ in range(30):
        fields = [
            rng.choice(["", "", "0", "30", "*/20"]),
            rng.choice(["*", "*/15", "*/45", "0", "30", "0,30", "1", "59", "50-10/7", "0-59"]),
            rng.choice(["*", "*/2", "0", "1", "2", "3", "23", "1-3", "2,3", "22-2", "0-23"]),
            rng.choice(["*", "*", "*", "*/2", "L", "28-7"]),
            "*",
            rng.choice(["*", "*", "*", "SUN", "SAT", "THU-FRI", "0L"]),
        ]
        assert_agrees(" ".join(fields), ZoneInfo(zone), focus - DAY, focus + DAY, focus, rng)


@pytest.mark.parametrize("seed", range(12))
def test_across_months(seed):
    rng = random.Random(seed)
    start = datetime(rng.randint(2027, 2032), rng.choice([1, 4, 12]), 20, tzinfo=UTC).timestamp()
    for _ in range(3):
        day = rng.choice(["*", "*/3", "*/9,L", "31", "29-2", "LW", "1W", "30W", "1,15W,L", "?"])
        month = rng.choice(["*", "*", "2", "*/2", "NOV-MAY"])
        weekday = rng.choice(["*", "*/2", "1-5", "5L", "SUN#5", "7#1,WED", "FRI-MON", "0-7"])
        year = rng.choice(["*", "2027-2040", "*/2"])
        text = f"0 0 0 {day} {month} {weekday} {year}"
        assert_agrees(text, UTC, start, start + 45 * DAY, start + 10 * DAY, rng)
