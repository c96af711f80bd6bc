"""A jobs directory and a state of a test's own, driven through the real command."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import tomli_w

from jobctl import AsyncClient, Client
from jobctl.api.logs import RunReader
from jobctl.api.workspace import Workspace
from jobctl.catalog.locating import locate
from jobctl.store import history

JOBCTL = [sys.executable, "-m", "jobctl"]
OWN_MOUNTS = ["unshare", "--mount"] + ["--map-root-user"] * (os.geteuid() != 0)


def wait_for(condition, timeout=30, interval=0.02):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(interval)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except FileNotFoundError, ProcessLookupError:
        return False


def processes(text, part="cmdline"):
    """The pids whose command line, or environment, holds the text."""
    pids = []
    for path in Path("/proc").glob(f"[0-9]*/{part}"):
        with contextlib.suppress(OSError):
            if text.encode() in path.read_bytes():
                pids.append(int(path.parent.name))
    return pids


class Site:
    """One node. Jobs run in `jobs_dir`, and `$OUT` is a directory for what they record."""

    def __init__(self, root, database=None):
        self.root, self.database = Path(root), database
        self.jobs_dir, self.state_dir = self.root / "jobs.d", self.root / "state"
        self.config, self.out = self.root / "jobctl.toml", self.root / "out"
        self.log_file = self.root / "daemon.log"
        self.jobs_dir.mkdir(0o755, parents=True)
        self.out.mkdir()
        self.config.touch(0o644)
        self.env = {
            **os.environ,
            "JOBCTL_JOBS_DIR": str(self.jobs_dir),
            "JOBCTL_STATE_DIR": str(self.state_dir),
            "JOBCTL_CONFIG": str(self.config),
            "JOBCTL_DATABASE": database or "",
            "OUT": str(self.out),
            "TEST_SITE": f"{self.root}/",  # marks every process that this site starts
        }
        self.daemon = None
        self._started, self._opened = [], []
        self._space = None

    def write(self, name, text):
        draft = self.jobs_dir / ".draft"
        draft.write_text(textwrap.dedent(text))
        draft.chmod(0o644)
        return draft.rename(self.jobs_dir / name)

    def job(self, job_id, **keys):
        return self.write(f"{job_id}.toml", tomli_w.dumps(keys))

    def configure(self, **settings):
        self.config.write_text(tomli_w.dumps(settings))

    def popen(self, *arguments, prefix=(), **options):
        options = {"env": self.env, "cwd": self.root, "stdin": subprocess.DEVNULL} | options
        self._started.append(subprocess.Popen([*prefix, *JOBCTL, *map(str, arguments)], **options))
        return self._started[-1]

    def cli(self, *arguments, status=0, prefix=(), **options):
        """Runs a command, and checks its exit status unless that is None."""
        options = {"env": self.env, "cwd": self.root, "text": True, "timeout": 90} | options
        done = subprocess.run(
            [*prefix, *JOBCTL, *map(str, arguments)], capture_output=True, **options
        )
        assert status in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cli(arguments[0], "--json", *arguments[1:], **options).stdout)

    def listed(self):
        return {row["id"]: row for row in self.json("list")}

    def start(self, *arguments, **options):
        """Starts a daemon, and waits until it is ready."""
        before = len(self.log)
        with self.log_file.open("ab") as log:
            self.daemon = self.popen("daemon", *arguments, stdout=log, stderr=log, **options)
        wait_for(lambda: "serving" in self.log[before:] or self.daemon.poll() is not None)
        assert self.daemon.poll() is None, self.log
        return self.daemon

    def stop(self, number=signal.SIGTERM):
        self.daemon.send_signal(number)
        return self.daemon.wait(60)

    @property
    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def lines(self, name):
        """Of a file that jobs write in `$OUT`."""
        path = self.out / name
        return path.read_text().splitlines() if path.exists() else []

    def set_clock(self, offset):
        """Shifts the time of day for jobctl's processes. Call it once before they start."""
        (draft := self.root / "draft").write_text(str(offset))
        self.env["CLOCK_OFFSET"] = str(draft.rename(self.root / "offset"))
        self.env["PYTHONPATH"] = str(Path(__file__).with_name("shifted_clock"))

    def release(self, name="go"):
        (self.out / name).touch()

    def pids(self, program):
        """Of one of jobctl's own programs, such as "runner"."""
        return processes(f"jobctl.{program}\0{self.state_dir}\0")

    @property
    def space(self):
        if self._space is None:
            self._space = Workspace(
                locate(self.jobs_dir, self.state_dir, self.config, self.database)
            )
            self._opened.append(self._space)
        return self._space

    def client(self):
        self._opened.append(self._connect(Client))
        return self._opened[-1]

    def async_client(self):
        return self._connect(AsyncClient)

    def _connect(self, kind):
        os.environ["JOBCTL_CONFIG"] = str(self.config)  # conftest restores the environment
        return kind(self.jobs_dir, self.state_dir, self.database)

    def runs(self, job=None, state=None):
        """Rows of the ledger, the oldest first."""
        return history.search(self.space.db, job=job, state=state, limit=1_000_000)[::-1]

    def run(self, run_id):
        return history.get(self.space.db, run_id)

    def ended(self, run_id, timeout=30):
        return wait_for(lambda: (run := self.run(run_id)).ended and run, timeout)

    def output(self, run_id):
        return b"".join(event.data for event in RunReader(self.space.db, run_id).more())

    def close(self):
        """Kills every process that this site started."""
        for process in self._started:
            process.kill()
            process.wait()
        while pids := processes(f"TEST_SITE={self.env['TEST_SITE']}\0", "environ"):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.01)
        for opened in self._opened:
            opened.close()


def until_released(name="go"):
    """Shell that waits for the test to create a file in `$OUT`."""
    return f'until [ -e "$OUT/{name}" ]; do sleep 0.02; done'
