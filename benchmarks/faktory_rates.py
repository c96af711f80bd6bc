"""Rates through `jobctl faktory serve`. Each connection waits for a reply before it asks again."""

import json
import os
import re
import selectors
import socket
import time

from stress import on_slow_disk

SECONDS = 2
CONNECTIONS = 32
BULK = 1000


def new_job():
    return {"jid": os.urandom(12).hex(), "jobtype": "Noop", "args": [1, "two"]}


# A conversation yields (command, how many jobs its reply completes) and is sent the reply.
def pushing():
    while True:
        assert (yield f"PUSH {json.dumps(new_job())}", 1) == "OK"


def pushing_in_bulk():
    while True:
        assert (yield f"PUSHB {json.dumps([new_job() for _ in range(BULK)])}", BULK) == "{}"


def working():
    while True:
        job = json.loads((yield "FETCH default", 0))
        assert (yield f"ACK {json.dumps({'jid': job['jid']})}", 1) == "OK"


def rate(port, conversation, connections):
    """Jobs a second. One thread drives every connection, so the load takes at most one core."""
    from jobctl.faktory import wire

    def say(link, stream, talk, reply):
        command, jobs = talk.send(reply)
        link.sendall(wire.command(command))
        selector.modify(link, selectors.EVENT_READ, (stream, talk, jobs))

    selector, links = selectors.DefaultSelector(), []
    for _ in range(connections):
        link = socket.create_connection(("127.0.0.1", port))
        stream = link.makefile("rb")
        greeting = json.loads(wire.read_reply(stream).removeprefix("HI "))
        digest = wire.password_hash(os.environ["FAKTORY_PASSWORD"], greeting["s"], greeting["i"])
        hello = {"v": 2, "wid": "benchmark", "pwdhash": digest}
        link.sendall(wire.command("HELLO", json.dumps(hello)))
        assert wire.read_reply(stream) == "OK"
        selector.register(link, selectors.EVENT_READ)
        links.append((link, stream))
    start, done = time.perf_counter(), 0
    for link, stream in links:
        say(link, stream, conversation(), None)
    while selector.get_map():
        for key, _ in selector.select():
            stream, talk, jobs = key.data
            reply, done = wire.read_reply(stream), done + jobs
            if jobs and time.perf_counter() - start > SECONDS:
                selector.unregister(key.fileobj)
            else:
                say(key.fileobj, stream, talk, reply)
    return done / (time.perf_counter() - start)


def faktory(session):
    os.environ["FAKTORY_PASSWORD"] = os.urandom(12).hex()
    session.load()
    [daemon] = session.contender.daemons
    rig = session.rig
    rig.start(*session.argv(daemon.replace("daemon", "faktory serve --listen 127.0.0.1:0", 1)))
    rig.wait_for_log("listening on tcp://")
    port = int(re.search(r"listening on tcp://\S+:(\d+)", (rig.dir / "log").read_text())[1])
    return {
        "push_one_per_s": rate(port, pushing, 1),
        "push_per_s": rate(port, pushing, CONNECTIONS),
        "bulk_per_s": rate(port, pushing_in_bulk, 1),
        "fetch_ack_one_per_s": rate(port, working, 1),
        "fetch_ack_per_s": rate(port, working, CONNECTIONS),
    }


def slow_faktory(session):
    return on_slow_disk(session, faktory)
