"""Turns crontabs into saved, paused jobs. It never changes a crontab."""

import itertools
import os
import pwd
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jobctl import limits
from jobctl.api import checking, jobs, saved
from jobctl.api.workspace import Workspace
from jobctl.catalog import crontab
from jobctl.errors import InvalidInput, JobctlError
from jobctl.model.job import Job
from jobctl.store import listings

TAG = "imported"
SYSTEM_CRONTABS = ("/etc/crontab", "/etc/cron.d")
_READ_BY_CRON = re.compile(r"[A-Za-z0-9_-]+")  # so not `x.dpkg-old` or `.placeholder`


class Crontab(NamedTuple):
    name: str
    text: str


class Line(NamedTuple):
    """A line of a crontab, and the job that stands for it."""

    crontab: str
    entry: crontab.Entry
    job: Job
    keys: dict[str, Any] | None  # None: an earlier import saved it
    warnings: list[str]


def _decoded(name: str, data: bytes) -> Crontab:
    if len(data) > limits.JOB_FILE:
        raise InvalidInput(f"{name} is larger than the limit of 8 MiB")
    return Crontab(name, data.decode(errors="surrogateescape"))


def _installed(user: str | None) -> Crontab:
    command = ["crontab", *(["-u", user] if user else []), "-l"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise JobctlError("there is no crontab program; name a file, or - for stdin") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"
        raise JobctlError(f"`{' '.join(command)}` failed: {said}")
    return _decoded("crontab", done.stdout)


def _files(path: str, system: bool) -> Iterator[Crontab]:
    try:
        if path == "-":
            yield _decoded("stdin", sys.stdin.buffer.read(limits.JOB_FILE + 1))
        elif system and os.path.isdir(path):
            for inner in sorted(Path(path).iterdir()):
                if _READ_BY_CRON.fullmatch(inner.name) and inner.is_file():
                    yield from _files(str(inner), system)
        else:
            with open(path, "rb") as file:
                yield _decoded(path, file.read(limits.JOB_FILE + 1))
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


def read(paths: Sequence[str], system: bool, user: str | None) -> list[Crontab]:
    if system and user:
        raise InvalidInput("--user does not go with --system, whose lines name their own users")
    if not (paths or system):
        return [_installed(user)]
    paths = paths or [*filter(os.path.exists, SYSTEM_CRONTABS)]
    found = {os.path.realpath(e.name): e for path in paths for e in _files(path, system)}
    return list(found.values())


def _completed(entry: crontab.Entry, user: str | None) -> tuple[dict[str, Any], list[str]]:
    """Adds what depends on this host's accounts."""
    keys: dict[str, Any] = entry.keys | {"tags": [TAG]} | ({"user": user} if user else {})
    warnings = []
    try:
        account = pwd.getpwnam(keys["user"]) if "user" in keys else pwd.getpwuid(os.geteuid())
        name, home = account.pw_name, account.pw_dir
    except KeyError:
        name = keys.get("user", str(os.geteuid()))
        home = f"/home/{name}"
        if "cwd" not in keys:
            warnings.append(f"the home of the unknown user {name!r} is taken to be {home}")
    keys.setdefault("cwd", home)
    if entry.mails_owner:
        keys["mail_to"] = name
    return keys, warnings


def _identity(job: Job) -> str:
    """What a line runs, and when. Ids can shift, and the other keys are the user's to tune."""
    env = sorted(item for item in job.env.items() if item[0] != "MAILTO")
    return repr((job.cron, job.timezone, job.command, job.stdin, job.user, env))


def plan(space: Workspace, crontabs: list[Crontab], system: bool, user: str | None) -> list[Line]:
    """Writes nothing. Raises InvalidInput, which names every line that is at fault."""
    space.sync()
    earlier: defaultdict[str, list[Job]] = defaultdict(list)
    for _, definition in sorted(space.local.jobs.items()):
        if definition.get("inherit_env") is False:
            job = Job(**definition)
            earlier[_identity(job)].append(job)
    taken = set(listings.job_ids(space.db))
    taken |= {path.stem for path in Path(space.places.jobs_dir).glob("*.toml")}
    lines, errors = [], []
    for name, text in crontabs:
        try:
            entries = crontab.parse(text, system=system)
        except InvalidInput as error:
            errors += [f"{name}, {each}" for each in str(error).split("\n")]
            continue
        for entry in entries:
            keys, doubts = _completed(entry, user)
            ids = itertools.chain([entry.id], (f"{entry.id}-{n}" for n in itertools.count(2)))
            try:
                job = saved.vet(space, next(i for i in ids if i not in taken), keys, replace=False)
            except InvalidInput as error:
                errors.append(f"{name}, line {entry.line_number}: {error}")
                continue
            if same := earlier[_identity(job)]:
                lines.append(Line(name, entry, same.pop(0), None, []))
                continue
            taken.add(job.id)
            doubts = [*entry.warnings, *checking.warnings(job, space.places), *doubts]
            lines.append(Line(name, entry, job, keys, list(dict.fromkeys(doubts))))
    if errors:
        raise InvalidInput("\n".join(["nothing was imported:", *errors]))
    return lines


def save(space: Workspace, lines: list[Line]) -> None:
    """The pause comes first: cron is still running these lines."""
    if not (new := {line.job.id: line.keys for line in lines if line.keys}):
        return
    jobs.pause(space, list(new))
    try:
        saved.save(space, new, replace=False)
    except JobctlError:
        sources = {line.job.id: line.job.source for line in lines}
        jobs.resume(space, [job_id for job_id in new if not os.path.lexists(sources[job_id])])
        raise


def to_resume(space: Workspace, lines: list[Line]) -> list[str]:
    """Arguments for `jobctl resume` that wake these jobs and no others. Empty if all are awake."""
    paused = jobs.paused(space)
    ids = [line.job.id for line in lines if line.job.id in paused]
    tagged = {row["id"] for row in jobs.listing(space, [TAG]) if row["paused"]}
    return ["--tag", TAG] if len(ids) > 1 and tagged == set(ids) else ids
