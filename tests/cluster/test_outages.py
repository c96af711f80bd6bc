"""Nodes that die, freeze or are cut off, and a database that goes away. Leases run in real time."""

import contextlib
import os
import signal
import time

from harness import is_running, processes, until_released, wait_for
from postgres_server import PostgresServer
from proxy import Proxy


def waiting(name):
    return f'echo $$ >> "$OUT/{name}"; {until_released()}; echo "done $JOBCTL_ATTEMPT"'


def signal_node(site, number):
    for pid in processes(f"TEST_SITE={site.env['TEST_SITE']}\0", "environ"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def test_dead_frozen_and_cut_off_nodes(new_site, postgres):
    url = postgres.new_database()
    with contextlib.closing(Proxy(url)) as proxy:
        dead, frozen, cut, survivor = (new_site(each) for each in (url, url, proxy.url, url))
        homes = {"dead": dead, "frozen": frozen, "locked": cut, "free": cut}
        keys = {name: {"retries": 1, "backoff": 0, "command": waiting(name)} for name in homes}
        keys["locked"]["lock"] = "l"
        for name, site in homes.items():
            site.job(name, **keys[name])
        for site in dead, frozen, cut, survivor:
            site.start()
        client = survivor.client()
        runs = {name: client.trigger(name) for name in homes}
        pids = {
            name: int(wait_for(lambda s=s, name=name: s.lines(name))[0])
            for name, s in homes.items()
        }
        for name in homes:
            survivor.job(name, **keys[name])
        survivor.release()
        survivor.cli("reload")

        began = time.monotonic()
        signal_node(dead, signal.SIGKILL)
        signal_node(frozen, signal.SIGSTOP)
        proxy.cut()
        wait_for(lambda: not is_running(pids["locked"]))
        assert survivor.run(runs["locked"].id).attempt == 1 and is_running(pids["free"])
        wait_for(lambda: all(run.state == "succeeded" for run in runs.values()), 60)
        assert time.monotonic() - began < 40  # 30 s are promised, and a test machine is busy
        shown = survivor.json("show", "--run", runs["dead"].id)
        assert (shown["attempt"], shown["attempts"][0]["reason"]) == (2, "lost")

        before = [survivor.run(run.id) for run in runs.values()]
        signal_node(frozen, signal.SIGCONT)
        proxy.mend()
        for site in frozen, cut:
            site.release()
            wait_for(lambda site=site: "too late to be recorded" in site.log)
            site.job(f"{site.root.name}-only", command="true")
            site.cli("run", f"{site.root.name}-only")
        assert [survivor.run(run.id) for run in runs.values()] == before


def test_after_an_outage_longer_than_a_lease_no_run_is_lost(new_site):
    with contextlib.closing(PostgresServer()) as server:
        url = server.new_database()
        a, b = new_site(url), new_site(url)
        a.job("ends", command=f'touch "$OUT/up"; {until_released()}; echo bye; exit 3')
        b.job("lasts", command=waiting("lasts"))
        b.job("tick", every=1, command="true")
        b.write("m.py", "from jobctl import job\n@job\ndef parent(ctx): ctx.client.run('lasts')")
        a.start(), b.start()
        client = a.client()
        ends, lasts = client.trigger("ends"), client.trigger("parent")
        wait_for(lambda: (a.out / "up").exists() and b.lines("lasts") and b.runs("tick"))
        server.stop()
        back_at = time.monotonic() + 25
        a.release()
        wait_for(lambda: "cannot use the database" in a.cli("status", status=1).stdout)
        wait_for(lambda: time.monotonic() > back_at, interval=0.5)
        server.start()
        now = time.time()
        assert (a.ended(ends.id).exit_code, a.output(ends.id)) == (3, b"bye\n")
        wait_for(lambda: b.runs("tick", "succeeded")[-1].slot > now + 3)
        b.release()
        assert lasts.result(30) is None
        assert [run.attempt for run in b.runs("parent") + b.runs("lasts")] == [1, 1]
        wait_for(lambda: a.cli("status", status=None).returncode == 0)
