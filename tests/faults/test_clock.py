"""Downtime and jumps of the clock."""

import random
import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import cron_oracle
import pytest
from harness import until_released, wait_for
from simulation import Simulation

from jobctl.api import jobs
from jobctl.system.host import boot_id

HOUR, DAY = 3600, 86400
MIDNIGHT = datetime(2031, 1, 1, tzinfo=UTC).timestamp()


def test_catching_up_after_a_night_of_downtime(either_site):
    site = either_site
    site.job("nightly", cron="0 3 * * *", command="true")
    site.job("minutely", cron="* * * * *", command="true")
    site.job("none", cron="0 * * * *", command="true", catch_up="none")
    site.job("all", cron="0 * * * *", command="true", catch_up="all", catch_up_limit=4)
    world = Simulation(site, MIDNIGHT - 2 * HOUR - 30)
    world.run_until(MIDNIGHT - 2 * HOUR + 30)
    world.started.clear()
    world.now = MIDNIGHT + 8 * HOUR + 90
    world.restart()
    world.run_until(world.now)
    assert (world.slots("nightly"), world.skipped("nightly")) == ([MIDNIGHT + 3 * HOUR], [])
    assert world.slots("minutely") == [MIDNIGHT + 8 * HOUR + 60]
    assert world.skipped("minutely") == [("missed", 600)]
    assert (world.slots("none"), world.skipped("none")) == ([], [("missed", 10)])
    assert world.slots("all") == [MIDNIGHT + hour * HOUR for hour in (5, 6, 7, 8)]
    assert world.skipped("all") == [("missed", 6)]


def test_a_slot_that_was_written_just_before_a_long_stop_obeys_catch_up(site):
    site.job("none", cron="0 * * * *", command="true", catch_up="none")
    site.job("latest", cron="0 * * * *", command="true")
    world = Simulation(site, MIDNIGHT - 10)
    world.run_until(MIDNIGHT - 0.5)
    world.scheduler.save_cursors(world.now)
    world.now += 1.5 * HOUR
    world.restart()
    world.run_until(world.now)
    assert world.started == [("latest", MIDNIGHT + HOUR, world.now)]
    assert (world.skipped("none"), world.skipped("latest")) == ([("missed", 2)], [("missed", 1)])


def test_a_step_forward_gives_no_burst(site):
    site.job("a", cron="*/5 * * * *", command="true", overlap="allow")
    world = Simulation(site, MIDNIGHT - 10)
    world.run_until(MIDNIGHT + 100)
    world.now += HOUR
    world.run_until(world.now + 1)
    assert (world.slots("a"), world.skipped("a")) == ([MIDNIGHT, MIDNIGHT + HOUR], [("missed", 11)])


@pytest.mark.parametrize("restart", [False, True])
def test_a_step_back_repeats_no_fixed_time_and_silences_no_frequent_job(either_site, restart):
    either_site.job("fixed", cron="0 3 * * *", command="true")
    either_site.job("frequent", cron="*/30 * * * *", command="true")
    world = Simulation(either_site, MIDNIGHT)
    world.run_until(MIDNIGHT + 9 * HOUR + 10)
    world.scheduler.save_cursors(world.now)
    world.started.clear()
    world.now -= 8 * HOUR
    if restart:
        world.restart()
    world.run_until(MIDNIGHT + 2 * HOUR + 10)
    world.restart()
    world.run_until(MIDNIGHT + DAY + 3 * HOUR)
    assert world.slots("fixed") == [MIDNIGHT + DAY + 3 * HOUR]
    assert world.slots("frequent") == [MIDNIGHT + n * 1800 for n in range(3, 55)]


def test_a_wrong_date_that_is_corrected_does_not_silence_a_daily_job(site):
    site.job("a", cron="0 3 * * *", command="true")
    world = Simulation(site, MIDNIGHT)
    world.now += 3000 * DAY
    world.run_until(world.now)
    world.now = MIDNIGHT
    world.run_until(MIDNIGHT + DAY)
    assert world.slots("a")[-1] == MIDNIGHT + 3 * HOUR


def test_an_edit_or_a_resume_fires_nothing(site):
    site.job("edited", cron="0 3 * * *", command="true")
    site.job("paused", cron="0 3 * * *", command="true")
    site.job("enabled", cron="0 3 * * *", command="true", enabled=False)
    world = Simulation(site, MIDNIGHT)
    jobs.pause(site.space, ["paused"])
    world.now += 2 * DAY + 12 * HOUR
    site.job("edited", cron="0 4 * * *", command="true")
    site.job("enabled", cron="0 3 * * *", command="true")
    jobs.resume(site.space, ["paused"])
    world.restart()
    world.run_until(world.now + HOUR)
    assert world.started == []
    assert world.skipped("paused") == [("paused", 3)]


def test_jitter_is_bounded_and_survives_a_restart(site):
    site.job("a", cron="0 * * * *", command="true", jitter="10m")
    world = Simulation(site, MIDNIGHT - 10)
    for hour in range(24):
        world.run_until(MIDNIGHT + hour * HOUR + 200)
        world.restart()
    world.run_until(MIDNIGHT + DAY - 10)
    assert world.slots("a") == [MIDNIGHT + hour * HOUR for hour in range(24)]
    delays = {when - slot for _, slot, when in world.started}
    assert len(delays) > 20 and all(0 <= delay < 600 for delay in delays)


def test_reboot_runs_once_a_boot_from_the_next_one_on(site):
    site.job("a", cron="@reboot", command="true")
    world, counts = Simulation(site, MIDNIGHT), []
    for boot in boot_id(), "second", "second", "third":
        world.restart(boot)
        world.run_until(world.now + HOUR)
        counts.append(len(world.started))
    assert counts == [0, 1, 1, 2]


def test_a_year_with_random_downtime_against_a_model(site):
    chance, end = random.Random(4), MIDNIGHT + 365 * DAY
    zones = "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"
    texts = "30 2 * * *", "0 0 * * *", "15 */8 * * *"
    defined = {}
    for number in range(12):
        zone, text = zones[number % 4], texts[number % 3]
        rule = ("latest", "none", "all")[number // 4]
        site.job(f"j{number}", cron=text, timezone=zone, catch_up=rule, command="true")
        defined[f"j{number}"] = rule, list(cron_oracle.slots(text, ZoneInfo(zone), MIDNIGHT, end))
    world, outages = Simulation(site, MIDNIGHT), []
    world.db.execute("PRAGMA synchronous = OFF")
    while world.now < end - 20 * DAY:
        # Often stop just before a slot, when it is written but not yet started.
        world.run_until(
            (world.now + chance.uniform(HOUR, 9 * DAY)) // 900 * 900 + chance.choice((-0.5, 7))
        )
        if chance.random() < 0.5:
            world.scheduler.save_cursors(world.now)
        outages.append((world.now, world.now + chance.choice((20, 100, HOUR + 30, 3.3 * DAY))))
        world.now = outages[-1][1]
        world.restart()
    world.run_until(end)

    for job, (rule, slots) in defined.items():
        expected = set(slots)
        for down, up in outages:
            passed = [slot for slot in slots if down < slot <= up]
            missed = [slot for slot in passed if slot <= up - 60]
            kept = {"none": [], "all": missed, "latest": passed[-1:]}[rule]
            expected -= set(missed) - set(kept)
        assert world.slots(job) == sorted(expected), job
        assert sum(count for _, count in world.skipped(job)) == len(slots) - len(expected)


def test_a_real_daemon_notices_jumps_and_timeouts_ignore_them(site):
    site.set_clock(0)
    site.job("tick", every=1, command="true")
    site.job("patient", command=until_released(), timeout="10m")
    site.start()
    patient = site.client().trigger("patient")
    for seconds in 0, HOUR, -7 * HOUR:
        site.set_clock(seconds)
        now = time.time() + seconds
        wait_for(lambda now=now: any(0 < r.slot - now < 60 for r in site.runs("tick", "succeeded")))
    assert [run.count > 3000 for run in site.runs("tick") if run.reason == "missed"][:1] == [True]
    site.release()
    assert site.ended(patient.id).state == "succeeded"
