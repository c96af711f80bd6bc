"""Several daemons on one PostgreSQL."""

import signal
import subprocess
from collections import Counter

import pytest
from harness import until_released, wait_for
from postgres_server import free_port


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def nodes(new_site, url, names):
    sites = [new_site(url) for _ in names]
    for site, name in zip(sites, names, strict=True):
        site.configure(node=name)
        site.env["OUT"], site.out = str(sites[0].out), sites[0].out
    return sites


def test_each_slot_runs_once_or_once_on_each_node(new_site, url):
    sites = nodes(new_site, url, "abc")
    record = 'echo $JOBCTL_SCHEDULED_AT >> "$OUT/$JOBCTL_JOB"'
    for site in sites:
        site.job("once", every=0.5, overlap="allow", command=record)
        site.job("each", every=0.5, every_node=True, command=record)
    sites[0].set_clock(90)
    for site in sites:
        site.start()
    wait_for(lambda: list(Counter(sites[0].lines("each")).values()).count(3) >= 4)
    assert set(Counter(sites[0].lines("once")).values()) == {1}
    assert max(Counter(sites[0].lines("each")).values()) == 3
    assert not sites[1].runs("once", "skipped")
    assert all(abs(r.started_at - r.scheduled_at) < 60 for r in sites[1].runs(state="succeeded"))


def test_nodes_hold_different_jobs_and_any_machine_can_act(new_site, url):
    a, b = nodes(new_site, url, "ab")
    a.job("on-a", command=f"echo up; {until_released()}", lock="l")
    b.job("on-b", command="true", lock="l")
    for site in a, b:
        site.job("mail", command="true", queue="mail", timeout=5 if site is a else 6)
        site.job("same", script="script.py")
    a.start("--queues", "default")
    b.start()
    laptop = new_site(url)
    laptop.jobs_dir.rmdir()
    client = laptop.client()
    first = client.trigger("on-a")
    follower = laptop.popen("logs", "-f", "--run", first.id, stdout=subprocess.PIPE)
    assert follower.stdout.readline() == b"up\n"
    second = client.trigger("on-b")
    mails = client.batch("mail", [{}] * 10)
    mails.results(30)
    assert {laptop.run(run).node for run in mails.ids} == {"b"}
    assert second.state == "queued"
    listed = {node["name"]: node for node in laptop.json("nodes")}
    assert (listed["a"]["running"], listed["a"]["jobs"]) == (1, ["mail", "on-a", "same"])
    assert listed["b"]["up"]
    assert listed["b"]["disagreements"] == [
        {"job": "mail", "nodes": ["a", "b"], "keys": ["timeout"]}
    ]
    assert "disagree on timeout" in laptop.cli("list").stderr
    laptop.cli("status")
    laptop.cli("cancel", first.id)
    second.result(30)
    assert (first.state, follower.wait(30)) == ("cancelled", 0)
    laptop.cli("run", "on-b")
    laptop.cli("pause", "on-a")
    assert a.listed()["on-a"]["paused"]

    a.stop()
    assert "is up" in laptop.cli("nodes", "--forget", "b", status=1).stderr
    assert [node["name"] for node in laptop.json("nodes", "--forget", "a")] == ["b"]
    assert "on-a" not in laptop.listed()


@pytest.mark.parametrize("wrong", ["port", "name", "unescaped"])
def test_a_wrong_url_is_explained_without_its_password(site, postgres, wrong):
    url = {
        "port": f"postgresql://jobctl:hunter2@127.0.0.1:{free_port()}/x",
        "name": postgres.url("missing").replace("jobctl@", "jobctl:hunter2@"),
        "unescaped": postgres.url("x").replace("jobctl@", "jobctl:a@hunter2@"),
    }[wrong]
    for command in "daemon", "history":
        done = site.cli(command, "--database", url, status=2 if wrong == "unescaped" else 1)
        assert "database" in done.stderr and "hunter2" not in done.stderr


def test_a_newer_format_is_refused(new_site, url):
    site = new_site(url)
    site.space.db.execute("UPDATE format SET version = 99")
    assert "has format 99" in site.cli("history", status=1).stderr


def test_store_copy_loses_no_history_or_pause(site, url):
    site.job("a", command=r"printf 'bytes \377'; exit 3", cron="@daily")
    site.job("b", command="true")
    site.cli("run", "a", status=3, text=False)
    site.cli("pause", "a")
    site.start()
    assert "already running" in site.cli("store", "copy", "--database", url, status=1).stderr
    site.stop(signal.SIGTERM)
    waiting = int(site.cli("run", "b", "--detach").stdout)
    before = site.json("history")
    site.cli("store", "copy", "--database", url)
    assert "in use" in site.cli("store", "copy", "--database", url, status=1).stderr
    assert "--database" in site.cli("daemon", status=2).stderr
    (site.state_dir / "ledger/ledger.db").unlink()
    assert site.json("history") == before
    assert site.cli("logs", "a", text=False).stdout == b"bytes \xff"
    site.start("--database", url)
    assert site.listed()["a"]["paused"]
    assert site.json("run", "b")["id"] == waiting + 1
    wait_for(lambda: site.json("show", "--run", waiting)["state"] == "succeeded")
