"""Finds what is wrong with job files, and what would go wrong when they run. It runs no job."""

import os
import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobctl.api import alerting
from jobctl.catalog import clashes, config_file, directory
from jobctl.catalog.defining import Surroundings
from jobctl.catalog.loading import load
from jobctl.errors import InvalidInput, suggest
from jobctl.model import cron_warnings, values
from jobctl.model.config import Config
from jobctl.model.job import SCHEDULES, Definition, Job
from jobctl.model.schedule import runs_at_boot, schedule_of
from jobctl.store.places import Places
from jobctl.system.environment import Environment, environment_of, inherited, interpreter_of

_NOT_PROGRAMS = (
    ". : [ [[ ! { alias break case cd command declare echo eval exec exit export false for function"
    " if kill local printf pwd read readonly return select set shift shopt source test time trap"
    " true type ulimit umask unset until wait while"
)
_SHELL_SYNTAX = {"|", "||", "&&", ">", ">>", "<", "2>&1"}
_LOST_IN_ENV = {*SCHEDULES, "timezone", "timeout", "retries", "lock", "notify", "mail_to", "cwd"}


class Finding(NamedTuple):
    level: str  # error, warning, ignored or ok
    file: str
    job: str | None
    message: str


def check(places: Places, files: Sequence[str] = ()) -> list[Finding]:
    """The named files and directories, or else the config file and the whole jobs directory."""
    findings, config = [], Config()
    try:
        config = Config(**config_file.load(places.config))
    except InvalidInput as error:
        message = str(error).removeprefix(f"{places.config}: ")
        findings.append(Finding("error", places.config, None, message))
    paths, jobs_dir = [], places.jobs_dir
    for path in [_file_meant(name, places.jobs_dir) for name in files] or [places.jobs_dir]:
        if os.path.isdir(path) or not files:
            jobs_dir, names = path, sorted(directory.scan(path)[0])
            paths += [os.path.join(path, name) for name in names]
            findings += _ignored(path, set(names))
        elif path == places.config:
            continue
        elif not os.path.lexists(path):
            findings.append(Finding("error", path, None, "there is no such file"))
        elif why := directory.why_ignored(os.path.basename(path)):
            findings.append(Finding("error", path, None, f"jobctl would ignore it: {why}"))
        else:
            paths.append(path)
    paths = list(dict.fromkeys(paths))
    around = Surroundings(jobs_dir, places.timezone, config)
    defined: dict[str, Definition] = {}

    def owner(job_id: str) -> str | None:
        return defined[job_id]["source"] if job_id in defined else None

    loaded = [each for some in load(paths, around, config.import_timeout) for each in some]
    for each in sorted(loaded, key=lambda each: each.path):
        jobs = each.jobs or {}
        error_text = each.error or clashes.second_definition(jobs, each.path, owner)
        if error_text := error_text or clashes.hook_cycle(jobs, defined.get):
            findings.append(Finding("error", each.path, None, values.redact(error_text)))
        elif not jobs:
            findings.append(Finding("ignored", each.path, None, "it defines no job"))
        else:
            defined |= jobs
    for job_id, definition in defined.items():
        job = Job(**definition)
        doubts = list(warnings(job, places))
        for hook in () if files else set(clashes.hooks_of(definition)) - defined.keys():
            doubts.append(f"its hook {hook!r} is not a job here{suggest(hook, list(defined))}")
        findings += [Finding("warning", job.source, job_id, doubt) for doubt in doubts]
        findings += [] if doubts else [Finding("ok", job.source, job_id, "")]
    return findings


def _file_meant(name: str, jobs_dir: str) -> str:
    """Every other command takes a job's id, so people type one here too."""
    candidates = name, *(os.path.join(jobs_dir, name + end) for end in ("", ".toml", ".py"))
    return os.path.abspath(next(filter(os.path.lexists, candidates), name))


def _ignored(jobs_dir: str, counted: set[str]) -> Iterator[Finding]:
    if not os.path.isdir(jobs_dir):
        yield Finding("warning", jobs_dir, None, "the jobs directory does not exist")
        return
    for name in sorted(set(os.listdir(jobs_dir)) - counted - {"__pycache__"}):
        path = os.path.join(jobs_dir, name)
        why = "it is a directory" if os.path.isdir(path) else directory.why_ignored(name) or ""
        why = "it holds an edit that was not saved" if name.startswith(".edit-") else why
        yield Finding("ignored", path, None, why)


def warnings(job: Job, places: Places) -> Iterator[str]:
    """What is allowed but is unlikely to be meant, or would fail on this host as it is now."""
    now = time.time()
    if job.cron and not runs_at_boot(job):
        yield from cron_warnings.warnings(job.cron, values.zone(job.timezone), now)
    if (schedule := schedule_of(job)) and schedule.after(now) is None:
        yield "its schedule has no time left in the future"
    for key in sorted(job.env.keys() & _LOST_IN_ENV):
        yield f"{key} is only a variable, because it stands below [env]; move it above that line"
    if isinstance(job.command, list) and (syntax := _SHELL_SYNTAX.intersection(job.command)):
        yield f"{min(syntax)} is a plain argument here; for a shell, make the command one string"
    yield from alerting.warnings(job, places.path)
    if job.remote is None:
        try:
            environment = environment_of(job)
            if environment.base is inherited():
                environment.base = environment.base | {"PATH": places.path}
            yield from _try_environment(job, environment)
        except InvalidInput as error:
            yield str(error)


def _try_environment(job: Job, environment: Environment) -> Iterator[str]:
    if not os.path.isdir(environment.cwd):
        yield f"cwd {environment.cwd} is not a directory"
    if job.nice is not None and job.nice < 0 and os.geteuid() != 0:
        yield f"nice = {job.nice} needs a daemon that runs as root"
    if job.is_python:
        interpreter_of(job, environment)
    path = environment.variables.get("PATH", os.defpath)
    for program in _programs(job):
        if "/" in program:
            if not shutil.which(full := os.path.join(environment.cwd, program)):
                what = "is not executable" if os.path.exists(full) else "does not exist"
                yield f"{program} {what}"
        elif not shutil.which(program, path=path):
            found = shutil.which(program)
            advice = f"; your shell finds it at {found}" if found else ""
            if program == "uv" and job.source.endswith(".py"):
                advice += "; a script that declares dependencies runs through it"
            yield f"{program} is not on the job's PATH ({path}){advice}"


def _programs(job: Job) -> list[str]:
    """Of a shell string only the first word is sure to be a program."""
    if not isinstance(job.command, str):
        return (job.command or [])[:1]
    words = shlex.shlex(job.command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        first = next(words, "")
    except ValueError:
        first = ""
    is_plain = first and set(first).isdisjoint("$`=~*?(){}<>|&;") and "()" not in job.command
    return [job.shell, first] if is_plain and first not in _NOT_PROGRAMS.split() else [job.shell]
