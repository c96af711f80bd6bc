"""Where and as whom a job's process runs: account, directory, variables and interpreter."""

import functools
import os
import pwd
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jobctl import limits
from jobctl.errors import InvalidInput
from jobctl.model.job import Job

_NOT_FOR_JOBS = re.compile(
    "NOTIFY_SOCKET|WATCHDOG_.*|LISTEN_(FDS|PID|FDNAMES)|INVOCATION_ID|JOURNAL_STREAM|MAINPID"
    "|SYSTEMD_EXEC_PID|CREDENTIALS_DIRECTORY|MEMORY_PRESSURE_.*|FAKTORY_PASSWORD|FAKTORY_URL"
    "|TRACEPARENT|JOBCTL_(?!JOBS_DIR$|STATE_DIR$|CONFIG$).*"
)
_ASSIGNMENT = re.compile(
    r"""[ \t]*(?:\#[^\n]*
        | (?:export[ \t]+)? (?P<name>[A-Za-z_][\w.]*) [ \t]*=[ \t]*
          (?: "(?P<double>(?:[^"\\]|\\.)*)" | '(?P<single>[^']*)' | (?!["'])(?P<bare>[^\n]*) )
          (?:[ \t]+\#[^\n]*)?
        )?[ \t]*(?:\n|\Z)""",
    re.VERBOSE | re.DOTALL,
)


def read_text(path: str | Path) -> str:
    """A file that a person wrote, with any byte-order mark and line ending."""
    try:
        if os.path.getsize(path) > limits.JOB_FILE:
            raise InvalidInput("the file is larger than the limit of 8 MiB")
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def read_env_file(path: str) -> dict[str, str]:
    """`NAME=value` lines. Nothing is expanded, and no error repeats what the file says."""
    try:
        text = read_text(path)
    except InvalidInput as error:
        raise InvalidInput(f"env_file {path}: {error}") from None
    variables, position = {}, 0
    while position < len(text):
        match = _ASSIGNMENT.match(text, position)
        if not match or "\0" in match[0]:
            line = text.count("\n", 0, position) + 1
            raise InvalidInput(f"env_file {path}: line {line} is not NAME=value")
        if match["double"] is not None:
            variables[match["name"]] = re.sub(r'\\(["\\$`])', r"\1", match["double"])
        elif match["single"] is not None:
            variables[match["name"]] = match["single"]
        elif match["name"]:
            variables[match["name"]] = re.split(r"[ \t]#", match["bare"])[0].rstrip()
        position = match.end()
    return variables


@functools.cache
def inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _NOT_FOR_JOBS.fullmatch(name)}


def _account(user: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except KeyError, OverflowError:
        raise InvalidInput(f"this host has no user {user!r}") from None


def _as_under_cron(account: pwd.struct_passwd, shell: str) -> dict[str, str]:
    name, home = account.pw_name, account.pw_dir
    return {"HOME": home, "LOGNAME": name, "USER": name, "SHELL": shell, "PATH": "/usr/bin:/bin"}


@dataclass(slots=True)
class Environment:
    cwd: str
    base: dict[str, str]  # the daemon's variables, or a clean set
    own: dict[str, str]  # from `env_file` and `env`
    uid: int
    switch_user: dict[str, Any]  # arguments for Popen

    @property
    def variables(self) -> dict[str, str]:
        return self.base | self.own


def environment_of(job: Job) -> Environment:
    """Raises InvalidInput if the job cannot run here."""
    base, uid, switch = inherited(), os.geteuid(), {}
    if job.user or not job.inherit_env:
        account = _account(job.user or str(uid))
        if account.pw_uid != uid:
            if uid != 0:
                raise InvalidInput(f"only a daemon that runs as root can become {job.user!r}")
            uid, group = account.pw_uid, account.pw_gid
            groups = os.getgrouplist(account.pw_name, group)
            switch = {"user": uid, "group": group, "extra_groups": groups}
        if switch or not job.inherit_env:
            base = _as_under_cron(account, job.shell)
    own = read_env_file(job.env_file) | job.env if job.env_file else job.env
    return Environment(job.cwd or os.path.dirname(job.source), base, own, uid, switch)


def interpreter_of(job: Job, environment: Environment) -> str:
    """`python` is a program, a path to one, or a virtualenv."""
    if job.python is None:
        return sys.executable
    wanted = os.path.join(job.python, "bin/python") if os.path.isdir(job.python) else job.python
    if found := shutil.which(wanted, path=environment.variables.get("PATH")):
        return found
    raise InvalidInput(f"there is no Python interpreter at {wanted}")
