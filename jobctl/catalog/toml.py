"""Reads TOML that a person wrote."""

import re
from typing import Any

from jobctl.errors import InvalidInput

_UNQUOTED = r"""[ \t]*(\w+) *= *(?!(?:true|false|-?[\d.]+) *(?:#|$))[^\s"'[{]"""


def parse(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InvalidInput("not valid TOML: it is nested too deeply") from None
    except ValueError as error:
        hint = _hint(text, getattr(error, "pos", len(text)))
        raise InvalidInput(f"not valid TOML: {error}{hint}") from None


def _hint(text: str, position: int) -> str:
    import unicodedata

    # Text from a web page or a word processor has curly quotes and no-break spaces.
    if not (found := text[position : position + 1]).isascii():
        return f": a {unicodedata.name(found, 'control character').lower()}"
    if unquoted := re.compile(_UNQUOTED, re.M).match(text, text.rfind("\n", 0, position) + 1):
        return f'; put text in quotes, as in {unquoted[1]} = "..."'
    return ""


def jobs_in(text: str, stem: str) -> dict[str, Any]:
    """The keys of each job in a job file, by id."""
    table = parse(text)
    if not table:
        raise InvalidInput("the file defines no job")
    if isinstance(table.get("job"), dict | list):
        raise InvalidInput("one job needs no [job] heading, and several go under [jobs.ID]")
    if "jobs" not in table:
        return {stem: table}
    jobs = table.pop("jobs")
    if table:
        raise InvalidInput(f"the key {next(iter(table))!r} stands outside any [jobs.ID] table")
    if not isinstance(jobs, dict) or not all(isinstance(keys, dict) for keys in jobs.values()):
        raise InvalidInput("expected a table for each job, under a heading such as [jobs.backup]")
    return jobs
