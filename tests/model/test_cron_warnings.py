from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from jobctl.model.cron_warnings import warnings

NOW = datetime(2027, 1, 15, tzinfo=UTC).timestamp()
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "text",
    ["*/15 * * * *", "5/20 9-17/3 * * 1-5", "0 4 1 */3 *", "@hourly", "@reboot", "30 2 * * MON"],
)
def test_honest_schedules_have_no_warning(text):
    assert warnings(text, BERLIN, NOW) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*/45 * * * *", 'matches :00, :45; for an even interval, use every = "45m"'),
        ("0 */5 * * *", "does not mean every 5 hours"),
        ("0 0 */2 * *", "starts again each month, and matches 1, 3, 5, ..., 31"),
        ("0 0 1 */5 *", "January, June, November"),
        ("0 3 1-7 * 1", "MON#1"),
        ("0 3 25-31 * FRI", "FRIL"),
        ("0 0 13 * FRI", "match either"),
        ("0 0 1-31 * MON", "runs every day"),
        ("0 0 1-7 * */7", "only on days that match both"),
        ("0 0 0 1 1 * 2020", "will not fire again"),
    ],
)
def test_misleading_fields(text, expected):
    (warning,) = warnings(text, UTC, NOW)
    assert expected in warning


def test_a_fixed_time_that_daylight_saving_touches():
    assert warnings("30 2 * * *", BERLIN, NOW) == [
        "daylight saving skips 02:30 on 2027-03-28 in Europe/Berlin; the job runs at 03:00 instead",
        "daylight saving repeats 02:30 on 2027-10-31 in Europe/Berlin; "
        "the job runs only the first time",
    ]


def test_elapsed_time_within_an_hour_that_daylight_saving_touches():
    skipped, repeated = warnings("*/10 2 * * *", BERLIN, NOW)
    assert skipped.endswith("misses that time")
    assert repeated.endswith("runs both times")
