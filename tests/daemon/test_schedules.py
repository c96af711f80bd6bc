"""Schedules under a real daemon and the real clock."""

import time
from datetime import UTC, datetime

from harness import until_released, wait_for

RECORD = 'echo "$JOBCTL_SCHEDULED_AT" >> "$OUT/$JOBCTL_JOB"'


def slots_of(site, name):
    return [datetime.fromisoformat(line).timestamp() for line in site.lines(name)]


def test_each_kind_of_schedule(either_site):
    site = either_site
    site.start()
    at = datetime.fromtimestamp(round(time.time()) + 5, UTC)
    site.job("cron", cron="* * * * * *", command=RECORD, overlap="allow")
    site.job("limited", every=0.5, max_runs=3, command=RECORD)
    site.job("once", at=at, command=RECORD)
    site.job("bounded", every=1, start=at, end=at, command=RECORD)
    site.job("off", every=0.5, enabled=False, command=RECORD)
    site.job("boot", cron="@reboot", command=RECORD)
    site.write(
        "m.py",
        """
        from jobctl import Context, job
        @job(every="1s", args={"n": 2})
        def python(ctx: Context, n: int):
            return [n, ctx.scheduled_at.microsecond]
        """,
    )
    wait_for(lambda: max(slots_of(site, "cron"), default=0) > at.timestamp() + 1)
    wait_for(lambda: site.runs("python", "succeeded"))
    site.stop()
    ticks = sorted(slots_of(site, "cron"))
    assert ticks == [ticks[0] + n for n in range(len(ticks))]
    assert all(run.started_at >= run.scheduled_at - 0.002 for run in site.runs("cron", "succeeded"))
    assert len(site.lines("limited")) == 3
    assert slots_of(site, "once") == slots_of(site, "bounded") == [at.timestamp()]
    assert site.lines("off") == site.lines("boot") == []
    assert site.runs("python", "succeeded")[0].result == "[2,0]"
    assert site.listed()["limited"]["next_run"] is None


def test_overlap_rules(site):
    for rule in "skip", "queue", "replace", "allow":
        site.job(rule, every=0.5, overlap=rule, command=f"{RECORD}; {until_released()}")
    site.start()
    wait_for(lambda: len(site.lines("allow")) >= 4 and len(site.lines("replace")) >= 3)
    assert [(r.state, r.reason) for r in site.runs("skip")] == [
        ("running", None),
        ("skipped", "overlap"),
    ]
    # After a slow start, slots that came together are skipped ahead of the one that waits.
    wait_for(lambda: [r.state for r in site.runs("queue")][-2:] == ["queued", "skipped"])
    first, second = (r for r in site.runs("queue") if r.state != "skipped")
    assert (first.state, second.state) == ("running", "queued")
    assert site.runs("skip")[1].count >= 2
    assert (site.runs("replace")[0].state, site.runs("replace")[0].reason) == (
        "cancelled",
        "replaced",
    )
    assert len(site.runs("allow", "running")) >= 4
    site.release()
    wait_for(lambda: site.run(second.id).state == "succeeded")


def test_no_slot_starts_after_pause_or_remove_returns(either_site):
    site = either_site
    site.job("paused", every=0.1, command=RECORD, tags=["nightly"])
    site.job("removed", every=0.1, command=RECORD)
    site.job("witness", every=0.1, command=RECORD)
    site.start()
    wait_for(lambda: site.lines("paused") and site.lines("removed"))
    site.cli("pause", "--tag", "nightly")
    paused_at = time.time()
    site.cli("remove", "removed", "--force")
    removed_at = time.time()
    site.stop()
    site.start()
    wait_for(lambda: max(slots_of(site, "witness")) > removed_at + 2)
    assert max(slots_of(site, "paused")) <= paused_at
    assert max(slots_of(site, "removed")) <= removed_at
    assert site.listed()["paused"]["paused"]
    assert site.runs("paused")[-1].reason == "paused"

    site.cli("run", "paused")
    before, resuming_at = len(site.lines("paused")), time.time()
    site.cli("resume", "--all")
    wait_for(lambda: len(site.lines("paused")) > before)
    assert min(slots_of(site, "paused")[before:]) >= resuming_at


def test_a_pause_can_end_by_itself(site):
    site.job("a", every=0.2, command=RECORD)
    until = datetime.fromisoformat(site.json("pause", "a", "--for", "2s")["until"]).timestamp()
    site.start()
    wait_for(lambda: site.lines("a"))
    assert slots_of(site, "a")[0] >= until


def test_scheduled_runs_do_not_wait_behind_a_backlog(site):
    site.configure(workers=1)
    site.job("slow", command=until_released())
    site.client().batch("slow", [{}] * 5)
    site.job("tick", every=0.2, command=RECORD)
    site.start()
    wait_for(lambda: len(site.lines("tick")) >= 3)
    assert len(site.runs("slow", "running")) == 1
