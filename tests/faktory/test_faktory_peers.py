"""Other people's clients, unmodified, against `jobctl faktory serve`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyfaktory
import pytest
from faktory_rig import Server
from harness import wait_for

HERE = Path(__file__).parent


@pytest.fixture
def peer(site):
    """Starts a program with the server's URL. Closing the site ends its children."""
    started = []

    def start(server, *command):
        env = site.env | {"FAKTORY_URL": server.url_with_password}
        started.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


def test_pyfaktory(site, peer):
    server = Server(site)
    jobs = [pyfaktory.Job(jobtype="add", args=[n, 1]) for n in range(3)]
    broken = pyfaktory.Job(jobtype="explode", args=[], retry=0)
    with pyfaktory.Client(server.url_with_password) as client:
        producer = pyfaktory.Producer(client)
        producer.push(broken)
        producer.push_bulk(jobs)
        producer.push(pyfaktory.Job(jobtype="add", args=[], queue="unwanted"))
        client.queue_pause(all_queues=True)
        client.queue_remove(["unwanted"])
        client.queue_unpause(["default"])
        assert client.info()["faktory"]["queues"] == {"default": 4, "unwanted": 0}
    peer(server, sys.executable, HERE / "pyfaktory_worker.py")
    assert [site.ended(server.by_jid(job.jid).id).state for job in jobs] == ["succeeded"] * 3
    assert sorted(site.lines("sums")) == ["1", "2", "3"]
    assert site.ended(server.by_jid(broken.jid).id).error == "ValueError: no fuel"


def test_node_pushes_works_and_runs_on_a_schedule(site, peer):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    if not (HERE / "node_modules" / "faktory-worker").exists():
        pytest.skip("faktory-worker is not installed; `make test` installs it")
    site.job("greet", remote="Greet", every="200ms", args={"greeting": "Hello", "a_name": "Node"})
    site.start()
    server = Server(site)
    node = peer(server, "node", HERE / "peer.js")
    told = json.loads(node.stdout.readline())
    assert told["rejected"] == ["short"] and told["totals"]["total_enqueued"] >= 3
    assert site.ended(server.by_jid(told["added"]).id).state == "succeeded"
    failed = site.ended(server.by_jid(told["broken"]).id)
    assert failed.error == "EFUEL: no fuel" and "peer.js" in failed.traceback
    wait_for(lambda: sorted(site.lines("sums")) == ["3", "7"])
    wait_for(lambda: len(site.runs("greet", "succeeded")) >= 2)
    assert {run.origin for run in site.runs("greet", "succeeded")} == {"schedule"}
    assert set(site.lines("greetings")) == {"Hello, Node"}
    node.terminate()
    assert node.wait(60) == 0
