"""check, show, next, the limits on a job's process, and scripts with inline metadata."""

import sys

from receivers import install_program

SCRIPT = """
    # /// script
    # dependencies = {}
    # [tool.jobctl]
    # cron = "@daily"
    # ///
    import os
    open(os.environ["OUT"] + "/ran", "w").write("yes")
"""


def test_check_tries_the_environment_and_runs_nothing(site):
    doubts = {
        "program": ({"command": "no-such-program"}, "not on the job's PATH"),
        "cwd": ({"cwd": "/no/such"}, "not a directory"),
        "user": ({"user": "no-such-user"}, "no user"),
        "env_file": ({"env_file": "missing.env"}, "missing.env"),
        "uneven": ({"cron": "*/45 * * * *"}, "45"),
        "days": ({"cron": "0 3 1-7 * 1"}, "MON#1"),
        "gap": ({"cron": "30 2 * * *", "timezone": "Europe/Berlin"}, "02:30"),
        "url": ({"notify": "nothing://s3cret"}, "does not accept URL 1"),
        "unheard": ({"expect_success_every": "1h"}, "alerts nobody"),
        "below": ({"env": {"cron": "@daily"}}, "below [env]"),
        "pipe": ({"command": ["ls", "|", "wc"]}, "plain argument"),
    }
    for job_id, (keys, _) in doubts.items():
        site.job(job_id, **{"command": "echo yes > $OUT/ran"} | keys)
    site.job("python", call="os:getcwd", python="/no/python")
    site.job("fine", command="echo yes > $OUT/ran", cron="@hourly")

    found = site.json("check")

    for job_id, (_, text) in (doubts | {"python": (None, "no Python interpreter")}).items():
        assert any(text in each["message"] for each in found if each["job"] == job_id), found
    assert [each["job"] for each in found if each["level"] != "warning"] == ["fine"]
    assert not site.lines("ran") and "s3cret" not in str(found)


def test_check_takes_a_directory_or_an_id(site):
    site.job("own", command="true")
    (site.out / "other.toml").write_text('command = "true"')
    assert {each["job"] for each in site.json("check", site.out, "own")} == {"own", "other"}


def test_a_saved_job_whose_file_is_gone_points_to_remove(site):
    site.cli("add", "a", "--", "true")
    (site.jobs_dir / "a.toml").unlink()
    assert site.json("why", "a")["advice"] == "jobctl remove a"


def test_show_sums_up_recent_runs_and_next_lists_all_jobs(site):
    code = "import os; data = b'x' * (64 << 20); exit(int(os.environ['JOBCTL_ARG_CODE']))"
    site.job("hungry", command=[sys.executable, "-c", code], at="2060-01-02")
    site.job("early", command="true", at="2060-01-01")
    site.start()
    for status in 0, 1, 0:
        site.ended(site.client().trigger("hungry", {"code": status}).id)

    shown = site.json("show", "hungry")
    assert 64 << 20 < shown["peak_memory"] < 256 << 20
    assert shown["typical_cpu"] > 0 and shown["typical_duration"] > 0
    assert "✓✗✓" in site.cli("show", "hungry").stdout
    assert [entry["job"] for entry in site.json("next")] == ["early", "hungry"]


def test_nice_and_memory_limit_reach_commands_and_functions(site):
    site.write("work.py", "import os\ndef nice(): return os.nice(0)\ndef eat(): b'x' * (1 << 30)\n")
    site.job("command", command="nice", nice=19)
    site.job("function", call="work:nice", nice=19)
    site.job("eater", call="work:eat", memory_limit="256MiB")
    site.job("shell", command=f"{sys.executable} -c 'import work; work.eat()'", memory_limit="256M")
    site.start()
    client = site.client()
    runs = {name: site.ended(client.trigger(name).id) for name in site.listed()}

    assert (site.output(runs["command"].id), runs["function"].result) == (b"19\n", "19")
    assert "MemoryError" in runs["eater"].error
    assert b"MemoryError" in site.output(runs["shell"].id)


def test_a_script_with_inline_metadata_is_a_job_and_its_dependencies_go_through_uv(site):
    site.write("plain.py", SCRIPT.format("[]"))
    needy = site.write("needy.py", SCRIPT.format('["rich"]'))
    assert site.listed()["plain"]["schedule"] == "@daily" and not site.lines("ran")

    checked = site.cli("check", env=site.env | {"PATH": str(site.out)})
    assert "uv is not on the job's PATH" in checked.stderr
    install_program(site, "uv", 'echo "$@"')
    assert site.cli("run", "needy").stdout == f"run --quiet --script {needy}\n"
    site.cli("run", "plain")
    assert site.lines("ran") == ["yes"]
