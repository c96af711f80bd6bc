"""Reads a crontab into jobs that do exactly what cron did."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from hashlib import sha256
from itertools import chain, count, pairwise
from typing import Any
from zoneinfo import ZoneInfo

from jobctl.errors import InvalidInput
from jobctl.model.cron import CronExpression, NeverFires
from jobctl.model.cron_fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY, FieldKind, parse_field
from jobctl.model.cron_warnings import field_warnings

_KINDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)
_ASSIGNMENT = re.compile(r"""("[^"=]+"|'[^'=]+'|[^\s=\d*@][^\s=]*)[ \t]*=[ \t]*(.*)""")
# A column heading, or a job or an assignment that was commented out.
_NOT_PROSE = re.compile(r"m\s+h\s+dom\b|([\d*][\w*/,-]*\s+){3}|@[a-z]+\s|\w+=")

_VARIABLE_WARNINGS = {
    "LOGNAME": "LOGNAME is left out: cron does not let a crontab change it",
    "MAILFROM": "MAILFROM does not change the sender of jobctl's mail",
    "RANDOM_DELAY": "RANDOM_DELAY is not applied; set jitter for a delay",
}


@dataclass(frozen=True, slots=True)
class Entry:
    line_number: int
    line: str
    id: str
    """Unique in its crontab. Lines added below it never change it."""
    keys: dict[str, Any]
    """Has `cwd` only if the crontab sets HOME, and no `cron` if the line can never fire."""
    mails_owner: bool
    """MAILTO was never set, so `mail_to` is for the caller to add. Cron mails the job's user."""
    warnings: list[str]


def parse(text: str, *, system: bool) -> list[Entry]:
    """The jobs of a crontab. A system crontab has a user between the schedule and the command."""
    entries: list[Entry] = []
    errors: list[str] = []
    variables: dict[str, str] = {}
    comments: list[str] = []
    ids: set[str] = set()
    lines = re.split(r"\r*\n|\r", text.removeprefix("\N{BYTE ORDER MARK}"))
    file_warnings = list(_line_end_warnings(text, lines[-1]))
    for number, line in enumerate(lines, 1):
        content = line.lstrip(" \t")
        if content.startswith("#"):
            comment = content.strip("#-=* \t")
            comments = [] if _NOT_PROSE.match(content.lstrip("# \t")) else [*comments, comment]
            continue
        description = " ".join(comment for comment in comments if comment and _is_text(comment))
        comments = []
        try:
            if not _is_text(content):
                raise InvalidInput("the line holds a NUL or is not UTF-8")
            if assignment := _ASSIGNMENT.fullmatch(content):
                _assign(variables, _unquote(assignment[1]), _unquote(assignment[2].rstrip(" \t")))
            elif content.strip():
                warnings = list(file_warnings)
                keys = _job(content, system, warnings) | _settings(variables, warnings)
                if description:
                    keys = {"description": description, **keys}
                job_id = _unused_id(keys, ids)
                ids.add(job_id)
                mails_owner = "MAILTO" not in variables
                entries.append(Entry(number, line, job_id, keys, mails_owner, warnings))
        except InvalidInput as error:
            errors.append(f"line {number}: {error}")
    if errors:
        raise InvalidInput("\n".join(errors))
    return entries


def _line_end_warnings(text: str, last_line: str) -> Iterator[str]:
    if "\r" in text:
        yield "the crontab has CR line ends, now removed; cron may never have run this line"
    if last_line.strip() and not last_line.lstrip().startswith("#"):
        yield "the crontab does not end with a newline; cron may never have run this line"


def _is_text(text: str) -> bool:
    return not re.search("[\0\ud800-\udfff]", text)


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _assign(variables: dict[str, str], name: str, value: str) -> None:
    if name == "CRON_TZ" and value:
        try:
            ZoneInfo(value)
        except KeyError, ValueError, OSError:
            raise InvalidInput(f"CRON_TZ {value!r} is not a zone such as Europe/Berlin") from None
    variables[name] = value


def _settings(variables: dict[str, str], warnings: list[str]) -> dict[str, Any]:
    """The keys that come from cron's habits and from the variables above a line."""
    keys: dict[str, Any] = {"overlap": "allow", "catch_up": "none", "inherit_env": False}
    for name, key in (("CRON_TZ", "timezone"), ("SHELL", "shell"), ("HOME", "cwd")):
        if variables.get(name):
            keys[key] = variables[name]
    if recipients := variables.get("MAILTO", "").replace(",", " ").split():
        keys["mail_to"] = recipients[0] if len(recipients) == 1 else recipients
    if recipients or "MAILTO" not in variables:
        keys["notify_on"] = "output"
    if env := {name: value for name, value in variables.items() if name != "LOGNAME"}:
        keys["env"] = env
    warnings += [warning for name, warning in _VARIABLE_WARNINGS.items() if name in variables]
    if "TZ" in variables and "timezone" not in keys:
        warnings.append("TZ reaches the command but not the schedule; set timezone for that")
    return keys


def _job(line: str, system: bool, warnings: list[str]) -> dict[str, Any]:
    """The keys that come from a job's own line."""
    schedule_length = 1 if line.startswith("@") else len(_KINDS)
    *columns, rest = re.split("[ \t]+", line, maxsplit=schedule_length + system)
    command, stdin = _split_at_percent(rest)
    if len(columns) < schedule_length + system or not command:
        user = ", a user" if system else ""
        raise InvalidInput(f"expected NAME=value, or five time fields{user} and a command")
    keys: dict[str, Any] = {}
    if cron := _schedule(columns[:schedule_length], warnings):
        keys["cron"] = cron
    keys["command"] = command
    if stdin:
        keys["stdin"] = stdin
    if system:
        if not re.fullmatch(r"\w[\w.@-]*\$?", columns[-1]):
            raise InvalidInput(f"expected a user before the command, not {columns[-1]!r}")
        keys["user"] = columns[-1]
    elif re.match(r"root\s", command):
        warnings.append("the command starts with root; if that is a user column, give --system")
    if stdin is not None and _looks_cut(command):
        warnings.append(
            f"cron already cut the command at its first %, and ran {command!r} "
            r"with the rest as input; a literal % is written \% in a crontab"
        )
    if re.match(r"[*?]\s", command):
        warnings.append(f"a crontab has five time fields, so the command starts with {command[0]}")
    return keys


def _split_at_percent(text: str) -> tuple[str, str | None]:
    r"""The command and its input. The first % parts them, a later one is a newline, \% is a %."""
    parts = [""]
    for token in re.findall(r"\\.|.", text):
        if token == "%":
            parts.append("")
        # Debian's cron also halves a doubled backslash, but only in the command.
        elif token == r"\%" or (token == r"\\" and len(parts) == 1):
            parts[-1] += token[1]
        else:
            parts[-1] += token
    command = re.sub(r"(?<![\\ \t])[ \t]+$", "", parts[0])  # an escaped blank stays
    if len(parts) == 1:
        return command, None
    stdin = "\n".join(parts[1:])
    return command, stdin + "\n" if stdin and not stdin.endswith("\n") else stdin


def _looks_cut(command: str) -> bool:
    """Whether the % after `command` was meant for the shell, as in `date +%F`."""
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`""", "", command)
    unclosed = unquoted.count("(") > unquoted.count(")") or unquoted.count("{") > unquoted.count(
        "}"
    )
    return unclosed or bool(re.search(r"""['"`]|[+=]$|://\S*$|\bdate\s.*\+\S*$""", unquoted))


def _schedule(columns: list[str], warnings: list[str]) -> str | None:
    """The expression, or None for a date such as 31 February that keeps a line from running."""
    if columns[0].lower() == "@reboot":
        return "@reboot"
    if len(columns) == len(_KINDS):
        columns = _without_oversized_steps(columns, warnings)
    text = " ".join(columns)
    if text.split() != columns:
        raise InvalidInput(f"only spaces and tabs may separate the time fields in {text!r}")
    try:
        CronExpression(text, UTC)
    except NeverFires as error:
        warnings.append(f"{error}; the job will run only on demand")
        return None
    for kind, column in zip(_KINDS, columns, strict=False):
        if not column.startswith("@") and _is_beyond_cron(kind, column):
            warnings.append(
                f"{kind.name} field {column!r} works in jobctl but not in Debian's cron, "
                "which may never have run this line"
            )
    warnings += field_warnings(text)
    return text


def _without_oversized_steps(columns: list[str], warnings: list[str]) -> list[str]:
    """Cron reads `*/90` as the first value alone. jobctl refuses it, so write what cron did."""
    rewritten = []
    for kind, column in zip(_KINDS, columns, strict=True):
        # A leading star also selects the rules for days and for daylight saving.
        star_matters = kind is not MONTH and not (kind is MINUTE and columns[1].startswith("*"))
        items = [_within_field(kind, item, star_matters) for item in column.split(",")]
        rewritten.append(",".join(items))
        if rewritten[-1] != column:
            warnings.append(
                f"{kind.name} field {column!r} has a step larger than the field, so cron matched "
                f"only its first value; imported as {rewritten[-1]!r}. For an interval, use every"
            )
    return rewritten


def _within_field(kind: FieldKind, item: str, keep_star: bool) -> str:
    match = re.fullmatch(r"(\*|\w+)(?:-\w+)?/([0-9]{1,9})", item)
    if not match or int(match[2]) <= kind.size:
        return item
    if match[1] != "*":
        return match[1]
    return f"*/{kind.size}" if keep_star else str(kind.low)


def _is_beyond_cron(kind: FieldKind, column: str) -> bool:
    field = parse_field(kind, column)
    if column == "?" or field.last_day or field.nearest_weekdays or field.nth_weekdays:
        return True

    def number(bound: str) -> int:
        return int(bound) if bound.isdigit() else parse_field(kind, bound).values[0]

    return any(number(first) > number(last) for first, last in re.findall(r"(\w+)-(\w+)", column))


# Commands that only prepare for the real one, and programs that only start it.
_PREPARATION = re.compile(r"cd|test|\[\[?|sleep|export|source|\.|umask|set|command|if|mkdir")
_WRAPPER = re.compile(
    r"nice|ionice|flock|timeout|env|sudo|chronic|nohup|exec|time|then|bundle|"
    r"(ba|da|z)?sh|(python|php|perl|ruby|node)[\d.]*"
)
_NOISE = re.compile(r"-.*|[\d.]+[smhd]?|.*[=*].*|.*\$[^/]*|.*(\.lock|/lock/.*)|\W*")


def _unused_id(keys: dict[str, Any], taken: set[str]) -> str:
    """A name from the command. Namesakes differ by their content, not by their position."""
    name = _name(keys["command"])
    if name not in taken:
        return name
    content = repr([keys.get(key) for key in ("cron", "user", "command", "stdin")])
    name += "-" + sha256(content.encode()).hexdigest()[:4]
    candidates = chain([name], (f"{name}-{n}" for n in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def _name(command: str) -> str:
    without_expansions = re.sub(r"\$\([^()]*\)|\$\{[^{}]*\}|`[^`]*`", "$_", command)
    for step in re.split(r"[;&|(){}]|\s#", without_expansions):
        words = [word.strip("\"'`") for word in re.split(r"\d?[<>]", step)[0].split()]
        for position, word in enumerate(words):
            program = word.rpartition("/")[2]
            if _PREPARATION.fullmatch(program):
                break
            if not (_NOISE.fullmatch(word) or _WRAPPER.fullmatch(program)):
                telling = [program, *_telling_arguments(words[position:])][:3]
                stems = [re.sub(r"\.(sh|py|php|pl|rb|js)$", "", word) for word in telling]
                name = "-".join(re.findall(r"[^\W_]+", " ".join(stems).lower()))
                return name[:40].rstrip("-") or "job"
    return "job"


def _telling_arguments(words: list[str]) -> Iterator[str]:
    """Subcommands, file names and hosts. An option's value or a URL's path could be a secret."""
    for previous, word in pairwise(words):
        if host := re.match(r"\w+://(?:[^/]*@)?([\w.-]+)", word):
            yield host[1]
        elif not _NOISE.fullmatch(word) and (word[0] == "/" or not previous.startswith("-")):
            yield word.rstrip("/").rpartition("/")[2]
