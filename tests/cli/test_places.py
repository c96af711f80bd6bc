"""Where jobs and state are, and the config file."""

import stat

import pytest


def without(site, *names):
    return {name: value for name, value in site.env.items() if name not in names}


def test_option_beats_variable_beats_config(site):
    site.configure(jobs_dir="from-config")
    assert "from-config" in site.cli("list", env=without(site, "JOBCTL_JOBS_DIR")).stdout
    assert str(site.jobs_dir) in site.cli("list").stdout
    assert str(site.root / "typed") in site.cli("list", "--jobs-dir", "typed").stdout
    assert stat.S_IMODE(site.state_dir.stat().st_mode) == 0o700


def test_commands_use_what_the_daemon_last_used(site):
    site.job("a", command="true", cron="0 3 * * *")
    site.start(env=site.env | {"TZ": "Asia/Tokyo"})
    site.stop()
    [row] = site.json("list", env=without(site, "JOBCTL_JOBS_DIR", "JOBCTL_CONFIG"))
    assert row["next_run"].endswith("T03:00:00+09:00")


def test_another_directory_leaves_the_served_one_alone(site):
    site.job("a", command="true")
    site.start()
    added = site.cli("add", "b", "--jobs-dir", "other", "--", "true")
    assert f"no daemon serves {site.root}/other" in added.stderr
    assert [row["id"] for row in site.json("list", "--jobs-dir", "other")] == ["b"]
    assert "belongs to" in site.cli("run", "b", "--jobs-dir", "other", status=2).stderr
    assert list(site.listed()) == ["a"]
    assert site.cli("list").stderr == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("worker = 2", "unknown key 'worker'; did you mean 'workers'?"),
        ("retries = 2", "belongs under [defaults]"),
        ("[queues.a]\nconcurrency = 0", "[queues.a] concurrency = 0"),
        ("[rate_limits.a]\nrate = 'often'", "[rate_limits.a] rate = 'often'"),
        ("[defaults", "not valid TOML"),
    ],
)
def test_a_bad_config_file_stops_the_daemon_from_starting(site, text, message):
    site.config.write_text(text)
    stderr = site.cli("daemon", status=2).stderr
    assert message in stderr and str(site.config) in stderr


def test_a_config_that_was_good_once_does_not_stop_a_restart(site):
    site.configure(workers=3)
    site.start()
    site.stop()
    site.config.write_text("workers = ")
    site.start()
    assert site.space.config.workers == 3
    assert "not valid TOML" in site.json("status", status=1)["problems"][0]
    site.cli("check", status=2)
