"""A real `jobctl faktory serve` on a port of its own, and ways to talk to it."""

import json
import re
import signal
import socket

from harness import wait_for

from jobctl.faktory import FaktoryClient, wire

PASSWORD = "correct-horse"


def start(site, *arguments, ready, password=PASSWORD):
    """Starts `jobctl faktory ...`, and returns it with the match of `ready` in its log."""
    before = len(site.log)
    env = site.env | ({"FAKTORY_PASSWORD": password} if password else {})
    with site.log_file.open("ab") as log:
        process = site.popen("faktory", *arguments, stdout=log, stderr=log, env=env)
    match = wait_for(lambda: re.search(ready, site.log[before:]) or process.poll() is not None)
    assert match is not True, site.log
    return process, match


class Server:
    def __init__(self, site, *options, password=PASSWORD):
        self.site, self._options, self._password, self.port = site, options, password, 0
        self.start()

    def start(self):
        """On the same port as before."""
        self.process, match = start(
            *(self.site, "serve", "--listen", f"127.0.0.1:{self.port}", *self._options),
            ready=r"listening on (\S+:(\d+)) ",
            password=self._password,
        )
        self.url, self.port = match[1], int(match[2])
        self.url_with_password = self.url.replace("://", f"://:{PASSWORD}@")

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def client(self, worker=None, **options):
        return FaktoryClient(self.url, password=PASSWORD, worker_id=worker, **options)

    def by_jid(self, jid):
        [run] = [run for run in self.site.runs() if run.key == jid]
        return run


class Raw:
    """A connection on which a test spells out every byte."""

    def __init__(self, server, log_in=True, **hello):
        self.socket = socket.create_connection(("127.0.0.1", server.port), 30)
        self._stream = self.socket.makefile("rb")
        self.greeting = json.loads(self.reply().removeprefix("HI "))
        if log_in:
            digest = wire.password_hash(PASSWORD, self.greeting["s"], self.greeting["i"])
            assert self.ask("HELLO", {"v": 2, "pwdhash": digest} | hello) == "OK"

    def reply(self):
        return wire.read_reply(self._stream)

    def ask(self, line, argument=None):
        line = line if isinstance(line, bytes) else line.encode()
        tail = b"" if argument is None else b" " + json.dumps(argument).encode()
        self.socket.sendall(line + tail + b"\r\n")
        return self.reply()

    def is_closed(self):
        try:
            return self._stream.read(1) == b""
        except ConnectionResetError:
            return True

    def close(self):
        self._stream.close()
        self.socket.close()


def fetch(client, *queues):
    return wait_for(lambda: client.fetch(*queues or ["default"]))
