"""Reads TOML that a person wrote."""

import unicodedata
from typing import Any

from jobctl.errors import InvalidInput


def parse(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InvalidInput("not valid TOML: it is nested too deeply") from None
    except ValueError as error:
        # Text from a web page or a word processor has curly quotes and no-break spaces.
        found = text[getattr(error, "pos", len(text)) :][:1]
        hint = "" if found.isascii() else f": a {unicodedata.name(found, 'control character')}"
        raise InvalidInput(f"not valid TOML: {error}{hint.lower()}") from None


def jobs_in(text: str, stem: str) -> dict[str, Any]:
    """The keys of each job in a job file, by id."""
    table = parse(text)
    if not table:
        raise InvalidInput("the file defines no job")
    if "jobs" not in table:
        return {stem: table}
    jobs = table.pop("jobs")
    if table:
        raise InvalidInput(f"the key {next(iter(table))!r} stands outside any [jobs.ID] table")
    if not isinstance(jobs, dict) or not all(isinstance(keys, dict) for keys in jobs.values()):
        raise InvalidInput("expected a table for each job, under a heading such as [jobs.backup]")
    return jobs
