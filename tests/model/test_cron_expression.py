import json
import math
import subprocess
import sys
import time
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from jobctl.errors import InvalidInput
from jobctl.model.cron import CronExpression

CASES = json.loads(Path(__file__).with_name("cron_cases.json").read_text())
BERLIN = ZoneInfo("Europe/Berlin")


def instant(text):
    return datetime.fromisoformat(text).timestamp()


def following(cron, moment, n):
    slots = []
    while len(slots) < n and (moment := cron.after(moment)) is not None:
        slots.append(moment)
    return slots


def dates(text, n=3):
    slots = following(CronExpression(text, UTC), instant("2027-01-15T10:07Z"), n)
    return " ".join(str(datetime.fromtimestamp(slot, UTC).date()) for slot in slots)


@pytest.mark.parametrize("case", CASES, ids=[f"{n} {c['cron']}" for n, c in enumerate(CASES)])
def test_recorded_case(case):
    if case.get("invalid"):
        with pytest.raises(InvalidInput):
            CronExpression(case["cron"], UTC)
        return
    cron = CronExpression(case["cron"], ZoneInfo(case["tz"]))
    after, expected = instant(case["after"]), [instant(slot) for slot in case["next"]]
    assert following(cron, after, len(expected)) == expected
    assert cron.count(after, expected[-1]) == len(expected)
    assert cron.last(after, expected[-1], 2) == expected[-2:]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 0 5-5 * *", "2027-02-05 2027-03-05 2027-04-05"),
        ("0 0 * * MON-MON", "2027-01-18 2027-01-25 2027-02-01"),
        ("0 0 * * 5L", "2027-01-29 2027-02-26 2027-03-26"),
        ("0 0 * * 7l", "2027-01-31 2027-02-28 2027-03-28"),
        ("0 0 LW * *", "2027-01-29 2027-02-26 2027-03-31"),
        ("0 0 1W 5 *", "2027-05-03 2028-05-01 2029-05-01"),
        ("0 0 31W * *", "2027-01-29 2027-03-31 2027-05-31"),
        ("0 0 29W 2 *", "2028-02-29 2032-02-27 2036-02-29"),
        ("0 0 1,15W,L * *", "2027-01-31 2027-02-01 2027-02-15"),
        ("0 0 * * MON,FRI#4", "2027-01-18 2027-01-22 2027-01-25"),
        ("0 0 * * FRI-MON/2", "2027-01-17 2027-01-22 2027-01-24"),
        ("0 0 1 november-Feb *", "2027-02-01 2027-11-01 2027-12-01"),
        ("0 0 5/15 * *", "2027-01-20 2027-02-05 2027-02-20"),
        ("0 0 29 2 */7", "2032-02-29 2060-02-29 2088-02-29"),
        ("0 0 0 1 1 * 2028,2099", "2028-01-01 2099-01-01"),
        ("0 0 0 1 1 * 2020", ""),
        (" @WeekLY\n", "2027-01-17 2027-01-24 2027-01-31"),
        ("0\t0  1\N{NO-BREAK SPACE}*\n*", "2027-02-01 2027-03-01 2027-04-01"),
    ],
)
def test_dates(text, expected):
    assert dates(text) == expected


def test_seconds_come_first():
    assert CronExpression("5 4 3 * * *", UTC).after(0) == 3 * 3600 + 4 * 60 + 5


def test_a_fixed_time_runs_once_in_a_repeated_hour():
    night = instant("2027-10-31T00:00+02:00"), instant("2027-10-31T12:00+01:00")
    assert CronExpression("30 2 * * *", BERLIN).last(*night, 9) == [
        instant("2027-10-31T02:30+02:00")
    ]


def test_a_gap_adds_no_run_to_a_job_that_follows_elapsed_time():
    slot = CronExpression("30 */2 * * *", BERLIN).after(instant("2027-03-28T00:45+01:00"))
    assert slot == instant("2027-03-28T04:30+02:00")


def test_the_last_slot_of_all_can_be_in_a_repeated_hour():
    cron = CronExpression("0 */30 2 31 10 * 2027", BERLIN)
    assert len(following(cron, instant("2027-01-01T00:00Z"), 9)) == 4


@pytest.mark.parametrize(
    ("text", "fixed"),
    [("30 2 * * *", True), ("* 0 0-23 * * *", True), ("@hourly", False), ("*/5 2 * * *", False)],
)
def test_fixed_time(text, fixed):
    assert CronExpression(text, UTC).fixed_time is fixed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("60 * * * *", "minute field '60': 60 is not a number from 0 to 59"),
        ("*/90 * * * *", "minute field '*/90': a step of 90 is larger than the field"),
        ("0 */36 * * *", 'every = "36h"'),
        ("0 0 30 2 *", "never fire: no date has day of month '30' and month '2'"),
        ("0 0 30W 2 *", "never fire"),
        ("0 0 */31 * MON#2", "never fire"),
        ("0 0 0 29 2 * 2027", "year '2027'"),
        ("0 0 * * THUR", "did you mean 'THU'?"),
        ("@dayly", "did you mean '@daily'?"),
        ("@reboot", "once per boot"),
        ("", "has 0"),
        ("1,,2 * * * *", "a value is missing"),
        ("-1 * * * *", "a value is missing"),
        ("\N{SUPERSCRIPT TWO} * * * *", "not a number"),
        ("? * * * *", "? must stand alone"),
        ("0 0 * * L", "as in 5L"),
        ("0 0 * * 1#0", "from 1 to 5"),
        ("0 0 0 * * * 2030-2028", "the earlier one"),
        ("9" * 5000 + " * * * *", "at most 2048 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_say_what_is_wrong(text, message):
    with pytest.raises(InvalidInput) as error:
        CronExpression(text, UTC)
    assert message in str(error.value)


def test_empty_and_extreme_ranges():
    cron = CronExpression("* * * * *", BERLIN)
    assert cron.count(600, 60) == 0
    assert cron.last(600, 60, 5) == cron.last(0, 600, 0) == []
    assert cron.after(math.inf) is None
    assert cron.after(-math.inf) == 0


def test_a_year_of_seconds_is_counted_not_walked():
    cron = CronExpression("* * * * * *", BERLIN)
    start, end = instant("2027-01-01T00:00Z"), instant("2028-01-01T00:00Z")
    began = time.process_time()
    assert cron.count(start, end) == end - start
    assert cron.last(start, end, 3) == [end - 2, end - 1, end]
    assert time.process_time() - began < 0.2


def test_ten_thousand_expressions_are_quick_and_small():
    texts = [f"{n % 60} {n // 60 % 24} {n % 28 + 1} {n % 11 + 1} *" for n in range(10_000)]
    began = time.process_time()
    assert all(CronExpression(text, BERLIN).after(1.8e9) for text in texts)
    assert time.process_time() - began < 1
    tracemalloc.start()
    kept = [CronExpression(text, BERLIN) for text in texts]
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size / len(kept) < 200


def test_a_daily_schedule_does_not_import_croniter():
    program = (
        "import datetime, sys; from jobctl.model.cron import CronExpression;"
        "CronExpression('30 2 * * *', datetime.UTC).after(0); sys.exit('croniter' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
