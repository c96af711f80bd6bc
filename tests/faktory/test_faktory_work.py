"""`jobctl faktory work`, against `serve` and against a scripted server."""

import json
import signal
import socketserver
import threading
import time
from pathlib import Path

import pytest
from faktory_rig import PASSWORD, Server, start
from harness import wait_for

from jobctl.faktory import new_job, wire

MODULE = """
    import os, time
    from jobctl import job

    @job(retries=3)
    def divide(top: int, bottom: int):
        print("dividing")
        return top / bottom

    @job
    def gated(name: str):
        with open(os.environ["OUT"] + "/started", "a") as file:
            print(name, file=file)
        while not os.path.exists(os.environ["OUT"] + "/" + name):
            time.sleep(0.01)
"""


def work(site, url, *options, **more):
    if not (site.jobs_dir / "tasks.py").exists():
        site.write("tasks.py", MODULE)
    return start(site, "work", "--url", url, *options, ready="working for", **more)[0]


def test_outcomes_reach_the_server_which_owns_the_retries(either_site, new_site):
    site, server = either_site, Server(new_site())
    with server.client() as client:
        good, bad = client.push("divide", 6, 3, queue="q"), client.push("divide", 1, 0, retry=0)
        unknown, unfit = client.push("divid", retry=0), client.push("divide", "x", 1)
    worker = work(site, server.url_with_password, "-q", "q", "-q", "default", password=None)
    assert PASSWORD not in Path(f"/proc/{worker.pid}/cmdline").read_text()
    ended = {jid: server.site.ended(server.by_jid(jid).id) for jid in (good, bad, unknown)}
    assert ended[good].state == "succeeded"
    assert ended[bad].error == "ZeroDivisionError: division by zero"
    assert "return top / bottom" in ended[bad].traceback
    assert "did you mean 'divide'" in ended[unknown].error
    wait_for(lambda: server.by_jid(unfit).attempt == 2)
    first, second = site.runs()
    assert (first.result, site.output(first.id)) == ("2.0", b"dividing\n")
    assert (second.state, second.attempt) == ("failed", 1)
    worker.terminate()
    assert worker.wait(60) == 0 and PASSWORD not in site.log
    wait_for(lambda: not site.pids("runner"))


def test_no_acknowledgement_is_lost_to_a_restart_of_either_side(site, new_site):
    server = Server(new_site())
    with server.client() as client:
        jids = [client.push("gated", name) for name in "abc"]
    site.start()
    worker = work(site, server.url, "--concurrency", "2")
    wait_for(lambda: sorted(site.lines("started")) == ["a", "b"])

    server.stop(signal.SIGKILL)
    (site.out / "a").touch()
    wait_for(lambda: "cannot reach" in site.log and site.runs(state="succeeded"))
    assert len(site.runs()) == 2
    server.start()
    wait_for(lambda: "c" in site.lines("started"))
    assert server.by_jid(jids[0]).state == "succeeded"

    worker.kill()
    worker.wait()
    for name in "bc":
        (site.out / name).touch()
    wait_for(lambda: len(site.runs(state="succeeded")) == 3)
    work(site, server.url)
    ended = [server.site.ended(server.by_jid(jid).id) for jid in jids]
    assert [(run.state, run.attempt) for run in ended] == [("succeeded", 1)] * 3
    assert len(site.lines("started")) == 3


def test_a_wrong_password_ends_it(site, new_site):
    server = Server(new_site())
    env = site.env | {"FAKTORY_PASSWORD": "wrong"}
    done = site.cli("faktory", "work", "--url", server.url, env=env, status=1)
    assert "Invalid password" in done.stderr and "Traceback" not in done.stderr


class Scripted(socketserver.ThreadingTCPServer):
    """Asks for no password, answers BEAT as it is told, and sends replies a byte at a time."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Script)
        self.url = f"tcp://127.0.0.1:{self.server_address[1]}"
        self.jobs, self.heard, self.beat, self.acks_to_drop = [], [], wire.OK, 0

    def said(self, verb):
        return [json.loads(argument) for each, argument in list(self.heard) if each == verb]

    def handle_error(self, request, client_address):
        """The worker is killed at the end of a test."""


class _Script(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        server = self.server
        self.wfile.write(b'+HI {"v":2}\r\n')
        for line in self.rfile:
            verb, _, argument = line.decode().strip().partition(" ")
            server.heard.append((verb, argument))
            reply = server.beat if verb == "BEAT" else wire.OK
            if verb == "ACK" and server.acks_to_drop:
                server.acks_to_drop -= 1
                return
            if verb == "FETCH":
                time.sleep(0.02)  # a real server blocks
                reply = wire.bulk(server.jobs.pop(0)) if server.jobs else wire.NOTHING
            for byte in reply:
                self.wfile.write(bytes([byte]))


@pytest.fixture
def scripted():
    with Scripted() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_it_beats_while_busy_and_obeys_quiet_and_terminate(site, scripted):
    scripted.jobs, scripted.acks_to_drop = [new_job("gated", name, jid=name) for name in "abc"], 1
    options = "--concurrency", "2", "--heartbeat", "20ms", "--shutdown-wait", "0"
    worker = work(site, scripted.url, *options)
    wait_for(lambda: len(site.lines("started")) == 2)

    scripted.beat = b'+{"state":"quiet"}\r\n'
    wait_for(lambda: scripted.said("BEAT")[-1].get("current_state") == "quiet")
    (site.out / "a").touch()
    wait_for(lambda: scripted.said("ACK") == [{"jid": "a"}] * 2)  # the first went unanswered

    scripted.beat = wire.bulk({"state": "terminate"})
    assert worker.wait(60) == 0
    assert [(f["jid"], f["errtype"]) for f in scripted.said("FAIL")] == [("b", "cancelled")]
    assert len(scripted.jobs) == 1
    assert [run.state for run in site.runs()] == ["succeeded", "cancelled"]
    assert len({hello["wid"] for hello in scripted.said("HELLO")}) == 1


def test_a_signal_lets_the_running_jobs_finish(site, scripted):
    scripted.jobs = [new_job("gated", name, jid=name) for name in "ab"]
    worker = work(site, scripted.url, "--concurrency", "1", "--shutdown-wait", "1m")
    wait_for(lambda: site.lines("started"))
    worker.send_signal(signal.SIGINT)
    wait_for(lambda: "stopping, with 1 job to finish" in site.log)
    (site.out / "a").touch()
    assert worker.wait(60) == 0
    assert (scripted.said("ACK"), len(scripted.jobs)) == ([{"jid": "a"}], 1)
