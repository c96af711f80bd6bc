"""What people type before they have read the manual."""

import re
from datetime import datetime

import pytest

from jobctl.api import times
from jobctl.catalog import config_file, crontab
from jobctl.errors import InvalidInput

NOW = datetime.fromisoformat("2030-06-05T12:00Z").timestamp()  # a Wednesday


@pytest.mark.parametrize(
    ("text", "behind", "ahead"),
    [
        ("3am", "06-05 03:00", "06-06 03:00"),
        ("at 3:30 PM", "06-04 15:30", "06-05 15:30"),
        ("12am", "06-05 00:00", "06-06 00:00"),
        ("yesterday", "06-04 00:00", "06-04 00:00"),
        ("tomorrow at 2:30", "06-06 02:30", "06-06 02:30"),
        ("Friday 9am", "05-31 09:00", "06-07 09:00"),
        ("wed 13:00", "05-29 13:00", "06-05 13:00"),
        ("2030-06-01 2:30", "06-01 02:30", "06-01 02:30"),
    ],
)
def test_casual_times(text, behind, ahead):
    for is_ahead, expected in (False, behind), (True, ahead):
        start = times.parse(text, "UTC", NOW, ahead=is_ahead).start
        assert start == datetime.fromisoformat(f"2030-{expected}Z").timestamp()


@pytest.mark.parametrize("text", ["2h", "2 hours ago", "10:00", "2030-06-05T12:00+02:00"])
def test_since(text):
    assert times.since(text, "UTC", NOW) == NOW - 7200


def test_a_time_of_day_is_saved_with_its_date(site):
    arguments = "--at", "tomorrow 3pm", "--timezone", "asia/tokyo", "--set", "description=2030"
    [moment] = site.json("add", "once", *arguments, "--", "true")["next_runs"]
    assert moment.endswith("T15:00:00+09:00")
    assert f'at = "{moment[:19]}"' in (site.jobs_dir / "once.toml").read_text()
    assert "T14:00:00" in site.json("run", "once", "-d", "--at", "23:00")["due_at"]


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("add a --every 1h echo hello", "put -- before the command"),
        ("--state-dir /x list", "after the command's name"),
        ("cancel backup", "jobctl history"),
        ("show 812", "--run 812"),
    ],
)
def test_a_slip_gets_advice(site, typed, advice):
    assert advice in site.cli(*typed.split(), status=2).stderr


def test_a_pause_is_mentioned(site):
    site.job("a", command="true", every="1h")
    assert site.cli("resume", "a").stdout == "Nothing was paused\n"
    site.cli("pause", "a")
    assert "a is paused" in site.cli("next", "a").stderr


def test_help_shows_no_python_types(site):
    text = site.cli("help", "cancel").stdout
    assert "[OPTIONS] RUN... " in text and not re.search(r"<(bool|list)", text)


def test_a_mistyped_table_in_the_config(site):
    site.configure(default={"retries": 1})
    with pytest.raises(InvalidInput, match="did you mean 'defaults'"):
        config_file.load(str(site.config))


def test_a_system_crontab_without_its_option():
    [entry] = crontab.parse("0 3 * * * root /bin/true\n", system=False)
    assert "--system" in entry.warnings[0]


def test_list_says_a_shared_error_once(site):
    for job_id in "ab":
        site.job(job_id, command="true")
    site.jobs_dir.chmod(0o777)
    assert "a.toml, b.toml: everyone can write" in site.cli("list").stdout
