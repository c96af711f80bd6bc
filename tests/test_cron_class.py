"""`jobctl.Cron`."""

import os
import threading
from datetime import UTC, datetime

import pytest
from harness import wait_for

from jobctl import Cron, NotFound


def test_next_runs():
    times = Cron("0 9 * * 1", timezone="Asia/Tokyo").next_runs(
        2, after=datetime(2030, 1, 1, tzinfo=UTC)
    )
    assert [t.isoformat() for t in times] == [
        "2030-01-07T09:00:00+09:00",
        "2030-01-14T09:00:00+09:00",
    ]
    for arguments in {"expression": "0 9 * *"}, {"expression": "@daily", "timezone": "Mars"}:
        with pytest.raises(ValueError, match="="):
            Cron(**arguments)


def test_saving_pausing_and_removing(site, monkeypatch):
    os.environ.update(site.env)
    monkeypatch.chdir(site.out)
    script = site.out / "special.py"
    script.write_text("def main(): open('called', 'w')\nopen('ran', 'w')")
    assert Cron("@yearly", "special.py").save("weekly") == "weekly"
    assert Cron("* * * * * *", "special.py", retries=1).save("weekly") == "weekly"
    made_up = Cron("* * * * * *", "special:main").save()
    monkeypatch.chdir("/")
    site.start()
    wait_for(lambda: (site.out / "ran").exists() and (site.out / "called").exists())

    weekly = Cron.get("weekly")
    weekly.pause()
    assert weekly.next_run() is None
    weekly.resume()
    assert weekly.next_run().tzinfo
    Cron.remove(made_up)
    with pytest.raises(NotFound):
        Cron.get(made_up)

    site.stop()
    hidden = script.rename(site.root / "hidden")
    site.start()
    assert f"the script {script} of job 'weekly' is missing" in site.log
    hidden.rename(script)
    assert site.listed()["weekly"]["error"] is None


@pytest.mark.parametrize("failure", [RuntimeError(), SystemExit(1)])
def test_in_process(failure):
    calls = threading.Semaphore(0)

    def flaky():
        calls.release()
        raise failure

    cron = Cron("* * * * * *", flaky).start()
    try:
        assert calls.acquire(timeout=10) and calls.acquire(timeout=10)
    finally:
        cron.stop()
    assert "jobctl.Cron" not in [thread.name for thread in threading.enumerate()]
    with pytest.raises(ValueError, match="callable"):
        cron.save()
