"""`jobctl faktory serve` and `push`, over real sockets."""

import json
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from faktory_rig import PASSWORD, Raw, Server, fetch
from harness import wait_for

from jobctl.faktory import Denied, FaktoryClient, Refused, new_job, wire

MODULE = """
    from jobctl import Context, job

    @job(queue="math")
    def divide(ctx: Context, top: int, bottom: int = 2):
        return top / bottom
"""


def test_what_was_acknowledged_survives_a_kill(either_site):
    server = Server(either_site)
    with server.client("worker-1") as client:
        done = client.push("mail/send", "é", {"n": [1]}, custom={"tenant": 7}, backtrace=3)
        failed, waiting = client.push("Mail", retry=0), client.push("Mail")
        assert client.push("Mail", jid=waiting) == waiting
        job = fetch(client)
        assert fetch(client)["jid"] == failed
        server.stop(signal.SIGKILL)
        server.start()
        client.ack(done)
        client.fail(failed, "Oops", "x" * 5000, [f"line {n}" for n in range(99)])
        client.ack("never-heard-of-it")
        with pytest.raises(Refused, match="not reserved"):
            client.fail(done, "Oops", "again")
        totals = client.info()["faktory"]
    expected = {"jid": done, "jobtype": "mail/send", "args": ["é", {"n": [1]}], "queue": "default"}
    expected |= {"custom": {"tenant": 7}, "backtrace": 3, "retry": 25, "reserve_for": 1800}
    assert job.items() >= expected.items()
    assert [run.state for run in either_site.runs()] == ["succeeded", "failed", "queued"]
    run = server.by_jid(failed)
    assert (run.error, len(run.traceback.splitlines())) == ("Oops: " + "x" * 1000, 50)
    assert (totals["total_processed"], totals["total_failures"]) == (2, 1)
    assert totals["queues"] == {"default": 1}
    assert server.stop() == 0


def test_many_connections_get_each_job_once(either_site):
    server, count = Server(either_site), 40

    def work(number):
        with server.client(f"worker-{number}") as client:
            seen = []
            for n in range(count):
                client.push("Count", number * count + n)
                job = fetch(client)
                client.ack(job["jid"])
                seen += job["args"]
            return seen

    with ThreadPoolExecutor(6) as pool:
        seen = [n for part in pool.map(work, range(6)) for n in part]
    assert sorted(seen) == list(range(6 * count))
    assert len(either_site.runs(state="succeeded")) == 6 * count


def test_a_type_in_the_jobs_directory_is_executed_here(site):
    site.start()
    server = Server(site)
    site.write("maths.py", MODULE)
    site.job("greet", command='echo "$JOBCTL_ARG_NAME $JOBCTL_ARG_2"', args={"name": "nobody"})
    site.job("off", command="true", enabled=False)
    site.write("broken.toml", "command = ")
    with server.client() as client:
        half, third = client.push("divide", 3), client.push("divide", 3, 0, queue="q", retry=1)
        greeting = client.push("greet", "Ada", [1])
        for arguments, reason in (
            (("divide", 1, 2, 3), r"takes 2 arguments \(top, bottom\), and got 3"),
            (("divide", "one"), "argument 'top': expected int"),
            (("divide",), "missing argument 'top'"),
            (("off",), "enabled = false"),
            (("broken",), "does not load"),
        ):
            with pytest.raises(Refused, match=reason):
                client.push(*arguments)
    run = site.ended(server.by_jid(half).id)
    assert (run.result, run.queue) == ("1.5", "math")
    assert site.output(site.ended(server.by_jid(greeting).id).id) == b"Ada [1]\n"
    wait_for(lambda: server.by_jid(third).attempt == 2)
    assert server.by_jid(third).queue == "q"


def test_bad_commands_get_an_error_and_the_connection_goes_on(site):
    server = Server(site)
    raw, good = Raw(server, wid="worker-1"), {"jid": "job-00001", "jobtype": "Mail", "args": []}
    for line, argument, reason in [
        ("", None, "unknown command"),
        (b"\xff\x00", None, "unknown command"),
        ("MUTATE", {}, "unknown command 'MUTATE'"),
        ("PUSH {", None, "not valid JSON"),
        (b'PUSH "\xff"', None, "not valid JSON"),
        ("PUSH " + "[" * 500_000, None, "PUSH: "),
        ('PUSH {"jid":' + "[" * 50_000 + "]" * 50_000 + "}", None, ""),
        ("PUSH", [], "must be a JSON object"),
        ("PUSH", good | {"jid": "short"}, "jid = 'short'"),
        ("PUSH", good | {"jid": "nul\0nul\0nul"}, "printable"),
        ("PUSH", good | {"jobtype": None}, "jobtype"),
        ("PUSH", good | {"args": {}}, "args must be an array"),
        ("PUSH", good | {"args": [float("nan")]}, "cannot be stored as JSON"),
        ("PUSH", good | {"args": ["x" * (5 << 20)]}, "4 MiB"),
        ("PUSH", good | {"queue": "a b"}, "queue = 'a b'"),
        ("PUSH", good | {"queue": 5}, "queue = 5"),
        ("PUSH", good | {"at": "soon"}, "at = 'soon'"),
        ("PUSH", good | {"retry": 10**30}, "retry = "),
        ("PUSH", good | {"reserve_for": 86401}, "up to 86400"),
        ("PUSH", good | {"custom": 1}, "custom must be"),
        ("PUSHB", good, "array of objects"),
        ("FETCH", None, "at least one queue"),
        ("ACK", {}, "no jid"),
        ("FAIL", {"jid": "jobctl-" + "9" * 30, "backtrace": 1}, "not reserved"),
        ("BEAT", {"wid": "another"}, "unknown worker"),
        ("QUEUE PAUSE", None, "QUEUE takes"),
        ("QUEUE PAUSE a/b", None, "queue = 'a/b'"),
        ("FLUSH", None, "--allow-flush"),
    ]:
        reply = raw.ask(line, argument)
        assert reply.code == "ERR" and reason in reply.message, (line[:40], reply)

    raw.socket.sendall(b"PUSH " + b"x" * (16 << 20))  # refused before the line has ended
    assert "16 MiB" in raw.reply().message
    with server.client() as other:
        other.push("Mail")
    raw.socket.sendall(b'xxx\r\nBEAT {"wid":"worker-1"}\r\n')
    assert raw.reply() == "OK"
    jobs = [good | {"jid": f"bulk-{n:05}"} for n in range(1500)] + [good | {"args": 1}]
    assert json.loads(raw.ask("PUSHB", jobs)) == {"job-00001": "args must be an array"}
    assert len(site.runs()) == 1501
    raw.socket.sendall(b"END\r\n")
    assert raw.is_closed()


def test_nothing_works_without_the_password(site):
    server = Server(site)
    for line, argument, reason in [
        ("PUSH", {"jid": "job-00001", "jobtype": "Mail", "args": []}, "must be HELLO"),
        ("HELLO", {"v": 2}, "Invalid password"),
        ("HELLO", {"v": 2, "pwdhash": "é"}, "Invalid password"),
        ("HELLO", [], "JSON object"),
        ("HELLO " + "x" * (64 << 10), None, "64 KiB"),
    ]:
        raw = Raw(server, log_in=False)
        assert reason in raw.ask(line, argument).message
        assert raw.is_closed()
    old, replayed = Raw(server, log_in=False), Raw(server, log_in=False)
    hello = {"pwdhash": wire.password_hash(PASSWORD, old.greeting["s"], 1)}
    assert old.ask("HELLO", hello) == "OK"
    assert replayed.ask("HELLO", hello).message == "Invalid password"
    with pytest.raises(Denied, match="needs a password"):
        FaktoryClient(server.url).info()
    refused = site.cli(
        "faktory", "push", "Mail", "--url", f"tcp://:wrong@127.0.0.1:{server.port}", status=1
    )
    assert "Invalid password" in refused.stderr and "wrong" not in refused.stderr
    assert site.runs() == [] and PASSWORD not in site.log


def test_push_finds_the_generated_password(site):
    server = Server(site, password=None)
    kept = site.state_dir / "private" / "faktory-password"
    assert kept.stat().st_mode & 0o077 == 0 and kept.read_text().strip() not in site.log
    push = "faktory", "push", "Mail", "--url", server.url
    jid = site.cli(*push, "1", "two", '"3"', "NaN", "-q", "mail", "--in", "1h").stdout.strip()
    run = server.by_jid(jid)
    assert ([*json.loads(run.args).values()], run.queue) == ([1, "two", "3", "NaN"], "mail")
    assert 3500 < run.due_at - run.created_at <= 3600
    assert "line 2" in site.cli(*push, "--bulk", input="[1]\n{}\n", status=2).stderr
    printed = site.cli(*push, "--bulk", "--json", input="[1]\n\n[2]\n").stdout.splitlines()
    assert [json.loads(line)["jid"] for line in printed] == [run.key for run in site.runs()[1:]]
    taken = site.cli("faktory", "serve", "--listen", f"127.0.0.1:{server.port}", status=1)
    assert "cannot listen on" in taken.stderr


def test_queues_are_paused_resumed_removed_and_flushed(either_site):
    server = Server(either_site, "--allow-flush")
    with server.client() as client:
        client.pause("a")
        jobs = [new_job("Mail", queue=queue) for queue in "abbcd"]
        assert client.push_bulk(jobs) == {}
        assert client.fetch("a", "b")["queue"] == "b"
        assert client.info()["faktory"]["paused"] == ["a"]
        waits = json.loads(Raw(server).ask("QUEUE LATENCY a empty"))
        assert waits["a"] > 0 == waits["empty"]
        client.resume("*")
        client.remove("b")
        assert client.fetch("b", "a")["queue"] == "a"
        assert Raw(server).ask("FLUSH") == "OK"
        client.fail(jobs[0]["jid"], "Oops", "no retry after a flush")
        client.ack(jobs[1]["jid"])
    assert [run.state for run in either_site.runs()] == [
        "cancelled",
        "succeeded",
        *["cancelled"] * 3,
    ]


def test_a_waiting_fetch_is_woken_and_one_that_hung_up_gets_nothing(site):
    site.job("report", remote="Report")
    server = Server(site)
    left, waiting = Raw(server), Raw(server)
    with server.client() as client:
        left.socket.sendall(b"FETCH default\r\nEND\r\n")
        left.close()
        client.info()
        waiting.socket.sendall(b"FETCH default\r\n")
        run = site.client().trigger("report")
        job = json.loads(waiting.reply() or waiting.ask("FETCH default"))
        assert (job["jid"], job["jobtype"]) == (f"jobctl-{run.id}", "Report")
        due = datetime.now(UTC) + timedelta(seconds=0.3)
        later = client.push("Mail", at=due)
        assert fetch(client)["jid"] == later and datetime.now(UTC) >= due


def test_a_worker_that_vanishes_has_its_run_retried(site):
    site.job("report", remote="Report", retries=1, backoff=0)
    server, run = Server(site, "--worker-timeout", "1s"), site.client().trigger("report")
    with server.client("worker-1") as vanishing, server.client() as other:
        jid = fetch(vanishing)["jid"]
        retry = fetch(other)
        assert (retry["jid"], retry["failure"]["retry_count"]) == (jid, 0)
        other.ack(jid)
    assert (site.run(run.id).state, site.run(run.id).attempt) == ("succeeded", 2)


def test_a_locked_ledger_delays_answers_but_not_heartbeats(site):
    server = Server(site)
    producer, worker = Raw(server), Raw(server, wid="worker-1")
    assert producer.ask("PUSH", new_job("Mail")) == "OK"
    lock = sqlite3.connect(site.state_dir / "ledger" / "ledger.db", timeout=30, autocommit=True)
    lock.execute("BEGIN IMMEDIATE")
    producer.socket.sendall(wire.command("PUSH", json.dumps(new_job("Mail"))))
    assert worker.ask("BEAT", {"wid": "worker-1"}) == "OK"
    lock.close()
    assert producer.reply() == "OK"
    assert len(site.runs()) == 2


def test_tls(site):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    cert, key = site.root / "cert.pem", site.root / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -days 2"
    request += " -addext subjectAltName=IP:127.0.0.1 -addext keyUsage=digitalSignature,keyCertSign"
    subprocess.run(
        [*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    server = Server(site, "--tls-cert", cert, "--tls-key", key)
    with pytest.raises(Denied, match="cannot trust"):
        server.client().info()
    with server.client(ca_file=cert) as client:
        jid = client.push("Mail", "x" * 100_000)
        assert fetch(client)["jid"] == jid
    assert server.stop() == 0
