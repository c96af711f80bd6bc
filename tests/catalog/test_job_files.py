"""What loads, what does not, and what the error says."""

import os
import subprocess

import pytest
from harness import OWN_MOUNTS

from jobctl.api import jobs

GOOD = 'cron = "0 3 * * *"\ncommand = "true"\n'


def listed(site):
    site.space.sync(whole=os.listdir(site.jobs_dir))
    return {row["id"]: row for row in jobs.listing(site.space)}


def definition(site, job_id):
    listed(site)
    return site.space.local.jobs.get(job_id)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "defines no job"),
        ('command = "x', "not valid TOML"),
        ('command =\xa0"x"', "column 10): a no-break space"),
        ("cron = 0 3 * * *", 'put text in quotes, as in cron = "..."'),
        ('[job]\ncommand = "x"', "needs no [job] heading"),
        ('comand = "x"', "unknown key 'comand'; did you mean 'command'?"),
        ('command = "x"\nschedule = "@daily"', "did you mean 'cron'?"),
        ('cron = "@daily"', "exactly one of command, script and call; it has none"),
        ('command = "x"\nscript = "y"', "it has command and script"),
        (GOOD + 'every = "5m"', "it has cron and every"),
        ('command = "x"\ncron = "0 0 30 2 *"', "cron = '0 0 30 2 *'"),
        ('command = "x"\ncron = "*/90 * * * *"', "every"),
        (GOOD + 'timeout = "soon"', "timeout = 'soon': expected a duration"),
        (GOOD + "retries = -1", "retries = -1: expected a whole number"),
        (GOOD + 'enabled = "no"', "enabled = 'no': expected true or false"),
        (GOOD + 'overlap = "never"', "expected 'skip', 'queue', 'replace' or 'allow'"),
        (GOOD + 'timezone = "Berlin"', "timezone = 'Berlin'"),
        (GOOD + "start = 2031-01-01\nend = 2030-01-01", "end lies before start"),
        ('command = "x"\nat = 03:00:00', "expected a date and time"),
        (GOOD + 'rate_limit = "api"', "[rate_limits.api]"),
        (GOOD + 'isolation = "reuse"', "for Python functions"),
        (GOOD + 'on_success = "a"', "the hooks form a cycle: a -> a"),
        ('timeout = 1\n[jobs.b]\ncommand = "x"', "'timeout' stands outside"),
        ('[jobs."b/c"]\ncommand = "x"', "id = 'b/c'"),
        (GOOD + "args = {a = " + "[" * 200 + "]" * 200 + "}", "nested deeper"),
        (GOOD + "args = {a = " + "[" * 200_000, "not valid TOML"),
        (GOOD + "#" * (9 << 20), "limit of 8 MiB"),
    ],
    ids=lambda text: text[-30:],
)
def test_an_error_names_its_cause(site, text, message):
    site.write("a.toml", text)
    site.write("other.toml", GOOD)
    rows = listed(site)
    assert message in rows["a"]["error"]
    assert rows["other"]["next_run"] and rows["other"]["error"] is None


def test_a_file_as_windows_saves_it(site):
    text = GOOD + 'overlap = "Queue"\nstdin = """\nä\n"""\n'
    (site.jobs_dir / "a.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (site.jobs_dir / "b.toml").write_bytes(text.encode("cp1252"))
    assert definition(site, "a").items() >= {"overlap": "queue", "stdin": "ä\n"}.items()
    assert listed(site)["b"]["error"] == "line 5 is not UTF-8; save the file as UTF-8"


def test_leftovers_of_editors_are_ignored_and_check_lists_them(site):
    leftovers = ["a.toml~", ".a.toml.swp", "a.toml.dpkg-old", "_draft.toml"]
    for name in "a.toml", *leftovers:
        site.write(name, GOOD)
    (site.jobs_dir / ".#b.py").symlink_to("nowhere")
    (site.jobs_dir / "sub.toml").mkdir()
    assert list(listed(site)) == ["a"]
    ignored = {os.path.basename(f["file"]) for f in site.json("check") if f["level"] == "ignored"}
    assert ignored == {*leftovers, ".#b.py", "sub.toml"}


def test_odd_entries_are_errors_of_their_own(site):
    os.mkfifo(site.jobs_dir / "pipe.toml")
    (site.jobs_dir / "dangling.toml").symlink_to("nowhere")
    (site.jobs_dir / os.fsdecode(b"caf\xe9.toml")).write_text(GOOD)
    site.write("備份 [red].toml", GOOD)
    errors = {job_id: row["error"] for job_id, row in listed(site).items()}
    assert "not a regular file" in errors.pop("pipe")
    assert "links to nowhere" in errors.pop("dangling")
    assert errors.pop("備份 [red]") is None
    assert ["a name is printable" in error for error in errors.values()] == [True]


def test_a_broken_file_keeps_its_last_good_definition(site):
    site.write("a.toml", GOOD)
    before = definition(site, "a")
    site.write("a.toml", GOOD[:-3])
    assert definition(site, "a") == before
    assert listed(site)["a"]["error"] and listed(site)["a"]["schedule"] == "0 3 * * *"
    site.write("a.toml", GOOD + "retries = 2")
    assert listed(site)["a"]["error"] is None
    assert definition(site, "a")["since"] == before["since"]


def test_the_first_definition_of_an_id_wins_until_it_goes(site):
    first = site.write("z.toml", '[jobs.x]\ncommand = "first"')
    listed(site)
    site.write("a.toml", '[jobs.x]\ncommand = "second"')
    assert f"already defined in {first}" in listed(site)["a"]["error"]
    assert definition(site, "x")["command"] == "first"
    first.unlink()
    assert list(listed(site)) == ["x"]
    assert definition(site, "x")["command"] == "second"


def test_a_job_moves_between_files_and_keeps_its_start(site):
    site.write("z.toml", "[jobs.x]\n" + GOOD)
    since = definition(site, "x")["since"]
    (site.jobs_dir / "z.toml").rename(site.jobs_dir / "a.toml")
    assert definition(site, "x")["since"] == since
    assert [row["error"] for row in listed(site).values()] == [None]


def test_a_cycle_across_files_refuses_the_newcomer(site):
    site.job("a", command="true", on_success="b")
    listed(site)
    site.job("b", command="true", on_failure=["a"])
    assert "cycle: b -> a -> b" in listed(site)["b"]["error"]
    site.job("a", command="true")
    assert listed(site)["b"]["error"] is None


def test_what_others_can_write_is_refused(site):
    site.write("a.toml", GOOD).chmod(0o666)
    site.write("b.toml", GOOD)
    assert "everyone can write this file" in listed(site)["a"]["error"]
    site.jobs_dir.chmod(0o777)
    assert "everyone can write in" in listed(site)["b"]["error"]
    site.jobs_dir.chmod(0o755)
    assert listed(site)["b"]["error"] is None


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_refuses_a_strangers_file(site):
    os.chown(site.write("a.toml", GOOD), 65534, -1)
    assert "belongs to uid 65534" in listed(site)["a"]["error"]


def test_editing_one_file_parses_one_file(site, monkeypatch):
    import tomllib

    for number in range(200):
        site.write(f"job{number}.toml", GOOD)
    listed(site)
    parsed, loads = [], tomllib.loads
    monkeypatch.setattr(tomllib, "loads", lambda text: parsed.append(text) or loads(text))
    site.write("job7.toml", GOOD + "retries = 1")
    assert len(listed(site)) == 200
    assert len(parsed) == 1


def test_defaults_apply_and_follow_the_config_file(site):
    site.configure(defaults={"retries": 2, "env": {"A": "1", "B": "1"}, "on_failure": "page"})
    site.job("a", command="true", env={"B": 2})
    site.job("page", command="true")
    assert definition(site, "a").items() >= {"retries": 2, "env": {"A": "1", "B": "2"}}.items()
    assert definition(site, "page")["on_failure"] == []
    site.configure(defaults={"retries": 3})
    assert definition(site, "a")["retries"] == 3
    site.configure(defaults={"retrys": 4})
    assert definition(site, "a")["retries"] == 3
    assert "[defaults] unknown key 'retrys'" in site.space.config_error


def test_the_mode_of_a_read_only_volume_does_not_count(site):
    def volume(mode):
        steps = f"""mount -t tmpfs -o mode=777 tmpfs "$0" && echo 'command = "true"' > "$0/a.toml"
            chmod 644 "$0/a.toml" && mount -o remount,{mode} "$0" && exec "$@" """
        return [*OWN_MOUNTS, "sh", "-c", steps, site.jobs_dir]

    if subprocess.run([*volume("ro"), "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs in a namespace")
    assert "everyone can write" in site.json("list", prefix=volume("rw"))[0]["error"]
    assert site.json("list", prefix=volume("ro"))[0]["error"] is None
