"""Validates keys with pydantic. It is slow to import, so only loading a file imports this."""

import functools
from collections.abc import Mapping
from types import NoneType
from typing import Annotated, Any, TypedDict, Union, get_args, get_origin, get_type_hints

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, ValidationError, with_config

from jobctl.errors import InvalidInput, suggest
from jobctl.model.job import INSTANTS, SECRETS
from jobctl.model.values import redact

_EXPECTED = {
    "bool_type": "expected true or false",
    "string_type": "expected text",
    "string_unicode": "expected valid Unicode text",
    "dict_type": "expected a table",
}
_OTHER_NAMES = {
    "schedule": "cron",
    "cmd": "command",
    "interval": "every",
    "tz": "timezone",
    "environment": "env",
    "directory": "cwd",
    "workdir": "cwd",
    "email": "mail_to",
}


def _validated(annotation: Any) -> Any:
    if get_origin(annotation) is Union:
        [annotation] = [each for each in get_args(annotation) if each is not NoneType]
    if get_origin(annotation) is Annotated:
        kind, parse = get_args(annotation)
        return Annotated[kind, BeforeValidator(parse)]
    return annotation


@functools.cache
def _adapter(declaration: type) -> TypeAdapter[Any]:
    hints = get_type_hints(declaration, include_extras=True)
    fields = {key: Any if key in INSTANTS else _validated(hint) for key, hint in hints.items()}
    table = TypedDict("table", fields, total=False)  # type: ignore[misc]
    strict: Any = with_config(ConfigDict(extra="forbid", strict=True))(table)
    return TypeAdapter(strict)


def validate(declaration: type, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a dataclass's fields, parsed. Those that were not given stay out."""
    try:
        return dict(_adapter(declaration).validate_python(keys))
    except ValidationError as failure:
        known = list(get_type_hints(declaration))
        problems = {str(e["loc"][0]): _explain(dict(e), keys, known) for e in failure.errors()[:5]}
        *earlier, last = problems.values()
        ended = [each if each.endswith("?") else f"{each};" for each in earlier]
        raise InvalidInput(" ".join([*ended, last])) from None


def _explain(error: dict[str, Any], keys: Mapping[str, Any], known: list[str]) -> str:
    key = error["loc"][0]
    if error["type"] == "extra_forbidden":
        return f"unknown key {key!r:.100}{suggest(_OTHER_NAMES.get(key, key[:100]), known)}"
    context = error.get("ctx", {})
    if "expected" in context:
        rule = f"expected {context['expected']}"
    else:
        rule = str(context.get("error") or _EXPECTED.get(error["type"], error["msg"]))
    if key in SECRETS or key == "database":
        return f"{key}: {rule}"
    return f"{key} = {redact(repr(keys.get(key)))[:200]}: {rule}"
