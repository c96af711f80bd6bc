"""Full disks, damaged and locked files, and formats."""

import contextlib
import os
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import OWN_MOUNTS, until_released, wait_for

from jobctl.store import schema

FORMAT_1 = Path(__file__).with_name("format1")


def ledger(site):
    return site.state_dir / "ledger" / "ledger.db"


def schedule_state(site):
    return site.state_dir / "private" / "schedule" / "cache.db"


def cut_in_half(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    os.truncate(path, size := path.stat().st_size // 2)
    return size


def test_a_disk_that_fills_and_is_freed(site):
    site.state_dir.mkdir()
    mount = ["sh", "-c", f'mount -t tmpfs -o size=4m tmpfs {site.state_dir} && exec "$@"', "sh"]
    if subprocess.run([*OWN_MOUNTS, *mount, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs in a namespace")
    site.job(
        "long", command=f'touch "$OUT/up"; {until_released()}; echo bye; touch "$OUT/ended"; exit 3'
    )
    site.job("tick", every=0.2, command='echo $JOBCTL_RUN >> "$OUT/ticks"')
    daemon = site.start(prefix=[*OWN_MOUNTS, *mount])
    inside = ["nsenter", f"--target={daemon.pid}", "--mount"]
    inside += ["--user", "--preserve-credentials"] * (os.geteuid() != 0)

    run = site.cli("run", "long", "--detach", prefix=inside).stdout.strip()
    wait_for((site.out / "up").exists)
    filler = Path(f"/proc/{daemon.pid}/root{site.state_dir}/filler")
    with contextlib.suppress(OSError):
        filler.write_bytes(bytes(8 << 20))
    wait_for(lambda: "the disk is full" in site.log)
    site.release()
    wait_for((site.out / "ended").exists)
    wait_for(lambda: "is full" in site.cli("status", prefix=inside, status=None).stdout)
    assert site.cli("pause", "tick", prefix=inside, status=1).stderr.endswith("the disk is full\n")

    filler.unlink()
    ticks = len(site.lines("ticks"))
    wait_for(lambda: len(site.lines("ticks")) > ticks)
    wait_for(lambda: site.cli("status", prefix=inside, status=None).returncode == 0)
    assert site.json("show", "--run", run, prefix=inside)["exit_code"] == 3
    assert site.cli("logs", "long", prefix=inside).stdout == "bye\n"
    started = site.lines("ticks")
    recorded = {str(run["id"]) for run in site.json("history", "-n", 9999, prefix=inside)}
    assert len(set(started)) == len(started) and recorded >= set(started)


@pytest.mark.parametrize("file", [ledger, schedule_state])
def test_a_damaged_file_is_kept_and_named_and_no_pause_is_forgotten(site, file):
    site.job("a", every=3600, command="true")
    site.job("b", every=0.2, command="true")
    site.cli("pause", "a")
    size = cut_in_half(file(site))
    for command in "daemon", "list":
        stderr = site.cli(command, status=1).stderr
        assert f"{file(site)} is damaged" in stderr and "move" in stderr
    assert file(site).stat().st_size == size
    for path in file(site).parent.glob(f"{file(site).name}*"):
        path.unlink()
    assert site.listed()["a"]["paused"]
    site.start()
    wait_for(lambda: site.runs("b", "succeeded"))


def test_a_lost_ledger_repeats_no_slot(site):
    site.job(
        "a",
        every=0.2,
        catch_up="all",
        overlap="allow",
        command='echo $JOBCTL_SCHEDULED_AT >> "$OUT/a"',
    )
    for total in 3, 10:
        site.start()
        wait_for(lambda total=total: len(site.lines("a")) >= total)
        site.stop()
        for path in ledger(site).parent.glob("ledger.db*"):
            path.unlink()
    assert len(set(site.lines("a"))) == len(site.lines("a"))


def test_locked_is_not_damaged(site):
    site.job("tick", every=0.5, command="true")
    site.start()
    with contextlib.closing(sqlite3.connect(ledger(site), timeout=30)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        pausing = site.popen("pause", "--queue", "default")
        wait_for(lambda: "is locked by another process" in site.log)
        assert "is damaged" not in site.cli("status", status=None).stdout
        assert site.listed()["tick"]["error"] is None
    assert pausing.wait(30) == 0
    wait_for(lambda: site.cli("status", status=None).returncode == 0)


def test_a_newer_format_is_refused(site):
    site.job("a", command="true")
    site.cli("list")
    for path, change in [
        (ledger(site), "PRAGMA user_version = 99"),
        (
            schedule_state(site),
            "UPDATE Cache SET value = '{\"format\": 99}' WHERE key = 'identity'",
        ),
    ]:
        with contextlib.closing(sqlite3.connect(path, autocommit=True)) as connection:
            connection.execute(change)
            assert f"{path} has format 99" in site.cli("daemon", status=1).stderr


def test_a_planted_pickle_is_never_loaded(site):
    site.cli("list")
    with contextlib.closing(sqlite3.connect(schedule_state(site), autocommit=True)) as connection:
        payload = f"cos\nmkdir\n(S'{site.out}/pwned'\ntR.".encode()
        connection.execute("UPDATE Cache SET mode = 4, value = ? WHERE key = 'identity'", [payload])
    assert "did not write" in site.cli("list", status=1).stderr
    assert not (site.out / "pwned").exists()


def tables(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return sorted(connection.execute("SELECT name, sql FROM sqlite_master"), key=str)


def test_state_of_format_1_opens_whole(site, new_site):
    site.space.places.prepare()
    for path in ledger(site), schedule_state(site):
        path.parent.mkdir(exist_ok=True)
        with contextlib.closing(sqlite3.connect(path)) as connection:
            dump = (FORMAT_1 / f"{path.stem}.sql").read_text()
            moved = dump.replace("/srv/jobs.d/nightly", f"{site.jobs_dir}/nightly")
            connection.executescript(moved)
    assert site.space.local.saved.get("/srv/jobs.d/greet.toml") == "greet"
    site.write("nightly.toml", "no longer loads")
    rows = site.listed()
    assert (rows["nightly"]["schedule"], rows["nightly"]["paused"]) == ("30 2 * * *", True)
    assert [(run.job, run.state, run.attempt) for run in site.runs()] == [
        ("nightly", "failed", 2),
        ("greet", "succeeded", 1),
        ("nightly", "queued", 1),
    ]
    assert site.output(1) == b"attempt 1\nattempt 2\n"
    site.start()
    wait_for(lambda: site.output(3) == b"attempt 1\n")

    fresh = new_site()
    fresh.cli("list")
    assert tables(ledger(site)) == tables(ledger(fresh)), f"format {schema.VERSION} has changed"
