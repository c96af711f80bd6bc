import tomllib
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import cron_oracle
import pytest
import tomli_w

from jobctl.catalog.crontab import parse
from jobctl.errors import InvalidInput
from jobctl.model.cron import CronExpression

FIFTY = Path(__file__).with_name("fifty.crontab").read_text(encoding="utf-8")


def entries(*lines, system=False):
    return parse("".join(f"{line}\n" for line in lines), system=system)


def entry(*lines, system=False):
    (only,) = entries(*lines, system=system)
    return only


def test_fifty_lines_fire_when_the_oracle_says():
    imported = parse(FIFTY, system=False)
    assert len(imported) == len({job.id for job in imported}) == 50
    after = datetime.fromisoformat("2027-03-26T12:00Z").timestamp()
    for job in imported:
        assert tomllib.loads(tomli_w.dumps(job.keys)) == job.keys
        assert job.line == FIFTY.splitlines()[job.line_number - 1]
        columns = job.line.split()
        if columns[0] == "@reboot":
            continue
        written = columns[0] if columns[0].startswith("@") else " ".join(columns[:5])
        zone = ZoneInfo(job.keys.get("timezone", "Europe/Berlin"))
        cron, until = CronExpression(job.keys["cron"], zone), after + 8 * 86_400
        expected = list(cron_oracle.slots(written, zone, after, until))
        assert cron.count(after, until) == len(expected), job.line
        assert cron.last(after, until, 500) == expected[-500:], job.line
        assert [cron.after(after)] == cron_oracle.next_slots(written, zone, after, 1), job.line


def test_a_plain_line_keeps_crons_habits():
    job = entry("# Nightly dump", "30 2 * * * /usr/local/bin/dump.sh  --all ")
    assert (job.line_number, job.id, job.mails_owner, job.warnings) == (2, "dump", True, [])
    assert job.keys == {
        "description": "Nightly dump",
        "cron": "30 2 * * *",
        "command": "/usr/local/bin/dump.sh  --all",
        "overlap": "allow",
        "catch_up": "none",
        "inherit_env": False,
        "notify_on": "output",
    }


@pytest.mark.parametrize(
    ("written", "command", "stdin", "cut"),
    [
        (r"date +\%F", "date +%F", None, False),
        ("cat%one%two", "cat", "one\ntwo\n", False),
        (r"cat%50\%%a\b%", "cat", "50%\na\\b\n", False),
        ("cat%", "cat", None, False),
        (r"echo a\\b \n", r"echo a\b \n", None, False),
        (r"echo \\%in", "echo \\", "in\n", False),
        ("echo \\", "echo \\", None, False),
        ('date "+%H"', 'date "+', 'H"\n', True),
        ("date +%F", "date +", "F\n", True),
        ("tar cf $(date -u +x%F).tar .", "tar cf $(date -u +x", "F).tar .\n", True),
    ],
)
def test_percent_signs(written, command, stdin, cut):
    job = entry(f"* * * * * {written}")
    assert (job.keys["command"], job.keys.get("stdin")) == (command, stdin)
    assert any("cron already cut" in warning for warning in job.warnings) is cut


def test_each_job_sees_the_variables_above_it():
    first, second = entries(
        *('A = " x y "', "B='q'", "C=$HOME/bin", "D=1 # note"),
        *("* * * * * tool --out=f", "B=z", "* * * * * other"),
    )
    assert first.keys["command"] == "tool --out=f"
    assert first.keys["env"] == {"A": " x y ", "B": "q", "C": "$HOME/bin", "D": "1 # note"}
    assert second.keys["env"] == first.keys["env"] | {"B": "z"}


def test_special_variables_affect_the_jobs_below_them():
    before, mailed, silent = entries(
        *("@daily a", "MAILTO=ops@example.com", "CRON_TZ=Asia/Tokyo", "@daily b"),
        *('MAILTO=""', "SHELL=/bin/bash", "HOME=/srv", "LOGNAME=other", "@reboot c"),
    )
    assert [job.mails_owner for job in (before, mailed, silent)] == [True, False, False]
    assert not {"mail_to", "timezone", "shell", "cwd"} & before.keys.keys()
    assert (mailed.keys["mail_to"], mailed.keys["notify_on"]) == ("ops@example.com", "output")
    assert not {"mail_to", "notify_on"} & silent.keys.keys()
    expected = {"cron": "@reboot", "timezone": "Asia/Tokyo", "shell": "/bin/bash", "cwd": "/srv"}
    assert expected.items() <= silent.keys.items()
    assert "LOGNAME" not in silent.keys["env"]


@pytest.mark.parametrize("text", ["A=b\r\n# c\r\n0\t1\t*\t*\t*\tjob\r\n", "0 1 * * * job"])
def test_odd_line_ends_are_read_with_a_warning(text):
    (job,) = parse(text, system=False)
    assert (job.keys["cron"], job.keys["command"]) == ("0 1 * * *", "job")
    assert "\\r" not in repr(job)
    assert "may never have run" in job.warnings[0]


@pytest.mark.parametrize(
    ("written", "imported", "warning"),
    [
        ("0 3 1-7 * 1", "0 3 1-7 * 1", "MON#1"),
        ("*/90 * * * *", "0 * * * *", "larger than the field"),
        ("*/90 2 * * *", "*/60 2 * * *", "larger than the field"),
        ("0 0 */40 * 1", "0 0 */31 * 1", "larger than the field"),
        ("5-59/90 1 * * *", "5 1 * * *", "larger than the field"),
        ("*/45 * * * *", "*/45 * * * *", ":00, :45"),
        ("0 0 31 2 *", None, "only on demand"),
        ("0 22-2 * * *", "0 22-2 * * *", "not in Debian's cron"),
        ("0 0 L * *", "0 0 L * *", "not in Debian's cron"),
        ("0 0 3 * * *", "0 0 3 * *", "the command starts with *"),
    ],
)
def test_misleading_schedules(written, imported, warning):
    job = entry(f"{written} job")
    assert job.keys.get("cron") == imported
    assert warning in job.warnings[0]


def test_a_system_crontab_has_a_user_column():
    jobs = entries("17 * * * * root cd / && hourly", "@daily\twww-data tidy", system=True)
    assert [(job.keys["user"], job.keys["command"]) for job in jobs] == [
        ("root", "cd / && hourly"),
        ("www-data", "tidy"),
    ]
    with pytest.raises(InvalidInput, match="expected a user"):
        entry("@daily /bin/tidy --all", system=True)


def test_every_unreadable_line_is_named():
    with pytest.raises(InvalidInput) as error:
        entries(
            *("@daily fine", "61 * * * * job", "* * * * * ", "hello", "CRON_TZ=Mars/Base"),
            *("@often job", "@daily a\0b", "@daily \udcff", "@daily %input"),
        )
    lines = str(error.value).splitlines()
    assert [line.partition(":")[0] for line in lines] == [f"line {n}" for n in range(2, 10)]
    assert "minute field '61'" in lines[0]


def test_only_prose_directly_above_a_job_describes_it():
    jobs = entries(
        *("# Preamble", "# m h  dom mon dow   command", "@daily a"),
        *("# Far away", "", "@daily b"),
        *("# Retired", "#0 5 * * * old", "@daily c"),
        *("## Two", "#", "# lines", "@daily d", "@daily e"),
    )
    assert [job.keys.get("description") for job in jobs] == [None, None, None, "Two lines", None]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd /srv && .venv/bin/python manage.py clearsessions", "manage-clearsessions"),
        ("flock -n /run/lock/a.lock nice -n 5 send_mail.py >/dev/null 2>&1", "send-mail"),
        (
            "test -x /bin/a || { cd / && run-parts --report /etc/cron.daily; }",
            "run-parts-cron-daily",
        ),
        ("curl -fsS https://me:secret@example.com/ping/secret", "curl-example-com"),
        ("TOKEN=secret upload --password secret", "upload"),
        ("test $(date +\\%u) -eq 6 && ${HOME}/bin/report", "report"),
        (":", "job"),
    ],
)
def test_ids_are_readable(command, expected):
    assert entry(f"@daily {command}").id == expected


def test_ids_survive_other_lines_coming_and_going():
    before = entries("@daily backup", "@weekly backup", "@monthly backup")
    after = entries("@hourly other", "@daily backup", "@monthly backup", "@yearly backup")
    assert [before[0].id, before[2].id] == [after[1].id, after[2].id]
