from datetime import timedelta

import pytest

from jobctl import InvalidInput
from jobctl.model import values
from jobctl.model.job import Job
from jobctl.model.run import backoff


@pytest.mark.parametrize(
    ("value", "seconds"),
    [(90, 90), ("91", 91), ("1h30m", 5400), (" 2 Days ", 172800), ("1.5m", 90), ("250ms", 0.25),
     ("1h 5 min", 3900), (timedelta(minutes=2), 120)],
)  # fmt: skip
def test_durations(value, seconds):
    assert values.parse_duration(value) == seconds


@pytest.mark.parametrize("value", ["", "h", "5x", "-2", -1, True, "1h30", "1 month", float("nan")])
def test_what_is_no_duration(value):
    with pytest.raises(InvalidInput, match="expected a duration"):
        values.parse_duration(value)


def test_sizes_rates_and_zones():
    assert [*map(values.parse_size, (10, "16MiB", "1 gb"))] == [10, 16 << 20, 1 << 30]
    assert [*map(values.parse_rate, ("100/1m", "5 / s"))] == [(100, 60), (5, 1)]
    assert values.parse_zone("europe/berlin") == "Europe/Berlin"
    with pytest.raises(InvalidInput, match="did you mean 'Europe/Berlin'"):
        values.parse_zone("Europe/Berlim")


@pytest.mark.parametrize("name", ["", ".a", "_a", "-a", "a/b", "a\nb", "x" * 129, 7])
def test_bad_names(name):
    with pytest.raises(InvalidInput):
        values.parse_name(name)


def test_passwords_in_urls_are_hidden():
    text = "postgresql://me:s3cr:et@db/x and https://h/p?a=1&token=s3cr"
    assert values.redact(text) == "postgresql://me:***@db/x and https://h/p?a=1&token=***"


def test_backoff_doubles_up_to_an_hour_or_follows_its_list():
    delays = [backoff(Job(id="a", backoff=10.0), 5, attempt) for attempt in range(1, 13)]
    assert all(10 * 2**n <= delay <= 12.5 * 2**n for n, delay in enumerate(delays[:8]))
    assert delays[-1] == 3600
    assert [backoff(Job(id="a", backoff=[1.0, 5.0]), 5, n) for n in (1, 2, 3)] == [1, 5, 5]
