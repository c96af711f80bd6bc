"""A real PostgreSQL of the tests' own, on loopback."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class PostgresServer:
    def __init__(self):
        debian = sorted(glob.glob("/usr/lib/postgresql/*/bin"))
        initdb = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *debian]))
        if not initdb:
            pytest.skip("PostgreSQL's initdb is not installed")
        self._bin = os.path.dirname(os.path.realpath(initdb))
        self._root, self.port = tempfile.mkdtemp(prefix="jobctl-pg-"), free_port()
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if self._as:
            shutil.chown(self._root, "nobody")
        self._numbers = itertools.count()
        self._run("initdb", "-U", "jobctl", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [f"{self._bin}/{program}", "-D", f"{self._root}/data", *arguments]
        subprocess.run(command, check=True, cwd=self._root, stdout=subprocess.DEVNULL, **self._as)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._root} -c fsync=off -c shared_buffers=32MB"
        self._run("pg_ctl", "start", "-w", "-l", f"{self._root}/log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "fast")

    def url(self, name):
        return f"postgresql://jobctl@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        import psycopg

        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        if os.path.exists(f"{self._root}/data/postmaster.pid"):
            self._run("pg_ctl", "stop", "-w", "-m", "immediate")
        shutil.rmtree(self._root)
