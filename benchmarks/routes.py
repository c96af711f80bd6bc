"""Times each route and page of the dashboard, on a small store and on a large one.

    python benchmarks/routes.py [--postgres]

It needs the extras and the test group, and Chromium for the pages.
"""

import contextlib
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
sys.path.insert(0, str(Path(__file__).parent.parent / "tests/web"))

from browser import Browser
from harness import Site
from jobctl.store import totals
from postgres_server import PostgresServer
from web_server import TOKEN, Web

SIZES = (10, 1000), (10_000, 1_000_000)  # jobs, runs
ROUTES = """
    healthz metrics api/overview api/overview?hours=720 api/timeline api/timeline?minutes=720
    api/jobs api/jobs?limit=50&recent=12 api/jobs?limit=50&recent=12&search=job+7
    api/jobs?limit=50&recent=12&only=failing api/jobs/job0 api/jobs/job7 api/runs
    api/runs?job=job0 api/runs?job=job0&state=cancelled api/runs?state=failed
    api/runs?state=succeeded api/runs?state=queued api/runs?queue=unused api/runs?before=500
    api/runs?until=2020-01-01 api/runs?since=1s api/runs?parent=5 api/runs/5 api/runs/5/log
    api/runs/5/events api/queues api/nodes
"""
ACTIONS = "api/jobs/job7/runs api/jobs/job7/pause api/jobs/job7/resume api/runs/5/rerun"
PAGES = "/jobs /jobs/job0 /runs /runs/5 /queues /nodes /"
DRAW = """
const [address, done] = arguments, began = performance.now();
new MutationObserver(() => document.querySelector("#page h1") && done(performance.now() - began))
  .observe(document.querySelector("#page"), { childList: true });
location.hash = address;
"""


def fill(site, jobs, runs):
    """Every job has a schedule of its own, half of the runs are job0's, and 2% failed."""
    with (site.jobs_dir / "all.toml").open("w") as file:
        for n in range(jobs):
            cron = f"{n % 60} {n // 60 % 24} * * {n // 1440}"
            print(f'[jobs.job{n}]\ncommand = "true"\ncron = "{cron}"', file=file)
    site.cli("list")
    db, now = site.space.db, time.time()
    columns = "job, queue, lane, state, origin, created_at, scheduled_at, started_at, ended_at"
    latest = {}
    for some in itertools.batched(range(1, runs + 1), 10_000, strict=False):
        rows = []
        for n in some:
            job, at = f"job{n // 2 % jobs * (n % 2)}", now - (runs - n + 1) * 2.5
            state = "succeeded" if n % 49 else "failed"
            rows.append((job, "default", f"{job}/call//default", state, "call", at, at, at, at + 1))
            latest[job, state] = totals.Total(job, state, runs // jobs, 1, 0, n, at + 1)
        with db.transaction():
            db.insert_many("runs", columns, rows)
    for some in itertools.batched(latest.values(), 1000, strict=False):
        with db.transaction():
            for total in some:
                totals.add(db, total)


def timed(web, method, route):
    times = []
    for _ in range(5):
        began = time.perf_counter()
        reply = web.request(method, route)
        times.append(1000 * (time.perf_counter() - began))
        assert reply.is_success, (route, reply.text)
    return times


def measure(database, jobs, runs):
    with contextlib.ExitStack() as cleanup:
        site = Site(cleanup.enter_context(tempfile.TemporaryDirectory()), database)
        cleanup.callback(site.close)
        fill(site, jobs, runs)
        web = cleanup.enter_context(Web(site, daemon=True))
        while web.get("healthz").is_error:
            time.sleep(0.1)
        times = {f"GET /{route}": timed(web, "GET", route) for route in ROUTES.split()}
        times |= {f"POST /{route}": timed(web, "POST", route) for route in ACTIONS.split()}
        browser = cleanup.enter_context(contextlib.closing(Browser()))
        browser.log_in(web.url, TOKEN)
        for page in PAGES.split() * 5:
            drawn = browser.driver.execute_async_script(DRAW, page)
            times.setdefault(f"page #{page}", []).append(drawn)
        return times


def main():
    with contextlib.ExitStack() as cleanup:
        server = "--postgres" in sys.argv and PostgresServer()
        if server:
            cleanup.callback(server.close)
        small, large = (measure(server.new_database() if server else None, *each) for each in SIZES)
    print(f"{'milliseconds':52}{'small':>8}{'large':>8}{'first':>8}")
    for name, times in large.items():
        medians = statistics.median(small[name]), statistics.median(times)
        print(f"{name:52}{medians[0]:8.0f}{medians[1]:8.0f}{times[0]:8.0f}")


if __name__ == "__main__":
    main()
