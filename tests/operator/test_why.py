"""jobctl why: each answer, from the situation that calls for it."""

import time
from datetime import UTC, datetime

import pytest
from harness import wait_for

from jobctl.api import jobs, times, why
from jobctl.api.overview import Overview
from jobctl.errors import InvalidInput

HOLD = 'until [ -e "$OUT/go" ]; do sleep 0.05; done'


def iso(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat()


def ask(site, job_id, when=None):
    return why.about_job(site.space, job_id, when)


def test_what_a_run_is_waiting_for(either_site):
    site = either_site
    site.configure(workers=3, queues={"narrow": {"concurrency": 1}})
    site.job(
        "all",
        jobs={
            "holder": {"command": HOLD, "lock": "db", "queue": "narrow"},
            "locked": {"command": "true", "lock": "db"},
            "crowded": {"command": "true", "queue": "narrow"},
            "single": {"command": HOLD, "concurrency": 1},
            "rated": {"command": "true", "rate_limit": "1/1h"},
            "guarded": {"command": "true", "approval": True},
            "retried": {"command": "false", "retries": 1, "backoff": "1h"},
            "later": {"command": "true"},
            "shelved": {"command": "true", "queue": "shelf"},
            "filler": {"command": HOLD},
        },
    )
    client = site.client()
    holder = client.trigger("holder")
    assert ask(site, "holder")["cause"] == "daemon_down"
    site.cli("pause", "--queue", "shelf")
    site.start()
    wait_for(lambda: holder.state == "running")
    client.run("rated")
    retried = client.trigger("retried")
    wait_for(lambda: site.run(retried.id).attempt == 2)
    client.trigger("later", delay=3600)
    for job_id in "locked", "crowded", "single", "single", "rated", "guarded", "shelved":
        client.trigger(job_id)
    wait_for(lambda: site.runs("single", "running"))
    client.batch("filler", [{}, {}])
    wait_for(lambda: site.runs("filler", "running"))

    assert {job_id: ask(site, job_id)["cause"] for job_id in site.listed()} == {
        "holder": "running",
        "locked": "lock",
        "crowded": "queue_full",
        "single": "concurrency",
        "rated": "rate_limit",
        "guarded": "approval",
        "retried": "retry",
        "later": "delayed",
        "shelved": "queue_paused",
        "filler": "workers",
    }
    assert f"the lock db is held by run {holder.id} of holder" in site.cli("why", "locked").stdout
    held = site.runs("guarded")[0].id
    assert site.json("why", "--run", held)["advice"] == f"jobctl approve {held}"


def test_what_became_of_a_slot(either_site):
    site = either_site
    site.job("slow", command=HOLD, every="1s")
    site.job("bad", command="exit 3", every="1s")
    site.job("resting", command="true", every="1s")
    site.cli("pause", "resting")
    site.start()
    [running] = wait_for(lambda: site.runs("slow", "running"))
    [skipped] = wait_for(
        lambda: [run for run in site.runs("slow", "skipped") if run.slot > running.started_at]
    )
    failed = wait_for(lambda: site.runs("bad", "failed"))[0]
    paused = wait_for(lambda: site.runs("resting", "skipped"))[-1]

    answer = site.json("why", "slow", iso(skipped.slot))
    assert (answer["cause"], answer["blocked_by"]) == ("overlap", running.id)
    assert f"run {running.id} was still running" in answer["answer"]
    assert "exit code 3" in ask(site, "bad", iso(failed.slot))["answer"]
    assert ask(site, "resting", iso(paused.slot))["cause"] == "paused"
    assert ask(site, "resting")["advice"] == "jobctl resume resting"
    assert ask(site, "bad", iso(time.time() - 3600))["cause"] == "added_later"
    assert ask(site, "bad", iso(time.time() + 3600))["cause"] == "due"


def test_downtime(site):
    site.job("hourly", command="true", cron="0 * * * *")
    site.space.sync()
    now, local = time.time(), site.space.local
    local.jobs.update({"hourly": local.jobs.get("hourly") | {"since": now - 6 * 3600}})
    slot = now // 3600 * 3600 - 3 * 3600
    assert ask(site, "hourly", iso(slot))["cause"] == "daemon_down"

    site.start()
    [run, *_] = wait_for(lambda: site.runs("hourly", "succeeded"))

    missed = ask(site, "hourly", iso(slot))
    assert missed["cause"] == "missed" and "the daemon was down" in missed["answer"]
    assert ask(site, "hourly", iso(slot + 600))["cause"] == "not_scheduled"
    assert ask(site, "hourly", iso(run.slot))["run"] == run.id
    assert ask(site, "hourly")["cause"] in ("idle", "running", "ready")


def test_jobs_that_the_clock_does_not_start(site):
    site.job("night", command="true", cron="30 2 * * *", timezone="Europe/Berlin")
    site.job("off", command="true", cron="@daily", enabled=False)
    site.job("manual", command="true")
    site.write("typo.toml", "comand = 'true'")

    said = site.cli("why", "night", "2020-06-01", "03:00").stdout
    assert "not scheduled at 2020-06-01 03:00" in said and "2020-06-01 02:30" in said
    gap = ask(site, "night", "2060-03-28T02:30")["answer"]
    assert gap.startswith("Daylight saving skipped") and "2060-03-28 03:00" in gap
    causes = [ask(site, job_id, "03:00")["cause"] for job_id in ("off", "manual", "typo")]
    assert causes == ["disabled", "not_scheduled", "broken"]
    assert "did you mean 'night'" in site.cli("why", "nigth", status=2).stderr
    site.write("manual.toml", "command = ")
    assert "last good definition" in site.cli("why", "manual").stderr


@pytest.mark.parametrize(
    ("text", "start", "length"),
    [
        ("3:00", "2030-06-02T03:00+09:00", 60),
        ("23:00:05", "2030-06-01T23:00:05+09:00", 1),
        ("today 23:00", "2030-06-02T23:00+09:00", 60),
        ("Yesterday 03:00", "2030-06-01T03:00+09:00", 60),
        ("2030-01-01", "2030-01-01T00:00+09:00", 86400),
        ("2030-01-01t03:00z", "2030-01-01T03:00Z", 60),
    ],
)
def test_times_are_in_the_job_s_zone(text, start, length):
    now = datetime.fromisoformat("2030-06-02T12:00+09:00").timestamp()
    expected = datetime.fromisoformat(start).timestamp(), length, 0
    assert times.parse(text, "Asia/Tokyo", now) == expected


@pytest.mark.parametrize("text", ["25:00", "13pm", "noon", "", "0001-01-01"])
def test_a_bad_time_is_refused(text):
    with pytest.raises(InvalidInput, match="expected 03:00"):
        times.parse(text, "UTC", time.time())


def test_the_cost_does_not_follow_the_history_or_the_backlog(site):
    site.job("big", command="true", every="1s")
    site.job("quiet", command="true", every="1s")
    site.space.sync()
    jobs.pause(site.space, ["big"])
    db, steps = site.space.db, []

    def cost_after_adding(first, last):
        for job_id, state, slot in (
            ("quiet", "succeeded", "n"),
            ("big", "failed", "n"),
            ("big", "queued", "NULL"),
            ("big", "held", "NULL"),
        ):
            db.execute(
                f"WITH RECURSIVE numbers (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers"
                f" WHERE n < {last}) INSERT INTO runs (job, queue, lane, state, origin, slot,"
                f" scope, created_at, scheduled_at, started_at, ended_at) SELECT ?, 'default', ?,"
                f" ?, 'call', {slot}, '', n, n, {slot}, {slot} FROM numbers",
                *(job_id, f"{job_id}/call//default", state),
            )
        steps.clear()
        db._connection.set_progress_handler(lambda: steps.append(1), 100)
        assert ask(site, "quiet", iso(last - 5))["cause"] == "succeeded"
        assert ask(site, "quiet")["cause"] == ask(site, "big")["cause"] == "daemon_down"
        db._connection.set_progress_handler(None, 0)
        return len(steps)

    small = cost_after_adding(1, 21_000)
    assert cost_after_adding(21_001, 42_000) < small * 1.05
    assert Overview(site.space).look(5)["waiting"][0]["runs"] == 84_000
