"""Arguments, results and streamed values as JSON text, within their limits."""

from __future__ import annotations

import json
from functools import partial

from jobctl import limits
from jobctl.errors import InvalidInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

STREAM = "__jobctl_stream__"  # stands in the arguments for an iterator


def _plain(value: object, **dump: bool) -> object:
    kinds = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(value).__mro__}
    if "pydantic.BaseModel" in kinds:
        return value.model_dump(mode="json", **dump)  # type: ignore[attr-defined]
    if hasattr(type(value), "__dataclass_fields__"):
        from dataclasses import fields

        return {f.name: getattr(value, f.name) for f in fields(value) if f.init}  # type: ignore[arg-type]
    if kinds & {"datetime.date", "datetime.time"}:
        return value.isoformat()  # type: ignore[attr-defined]
    if "datetime.timedelta" in kinds:
        return value.total_seconds()  # type: ignore[attr-defined]
    if "enum.Enum" in kinds:
        return value.value  # type: ignore[attr-defined]
    if kinds & {"uuid.UUID", "decimal.Decimal", "pathlib.PurePath"}:
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def _encoder(**dump: bool) -> Callable[[object], str]:
    plain = partial(_plain, **dump)
    return json.JSONEncoder(
        separators=(",", ":"), allow_nan=False, check_circular=False, default=plain
    ).encode


_FOR_READERS = _encoder(by_alias=True)
_FOR_JOBS = _encoder(by_alias=False, round_trip=True)  # so that the same model reads it back
_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING}"


def _is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= limits.NESTING:
        return False
    level = [json.loads(text)]
    for _ in range(limits.NESTING):
        level = [
            inner
            for outer in level
            if isinstance(outer, list | dict)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, list | dict)
        ]
    return bool(level)


def _is_too_large(text: str) -> bool:
    """Measured in UTF-8. The text is ASCII, in which an escape takes up to three times as much."""
    if len(text) <= limits.PAYLOAD or len(text) > 3 * limits.PAYLOAD:
        return len(text) > limits.PAYLOAD
    unescaped = json.dumps(json.loads(text), ensure_ascii=False, separators=(",", ":"))
    return len(unescaped.encode(errors="replace")) > limits.PAYLOAD


def encode_arguments(value: object, what: str = "the arguments") -> str:
    return encode(value, what, _FOR_JOBS)


def encode(value: object, what: str, encoder: Callable[[object], str] = _FOR_READERS) -> str:
    if value is None:
        return "null"
    if type(value) is int and value.bit_length() < 64:
        return str(value)
    if type(value) is dict and not value:
        return "{}"
    try:
        text = encoder(value)
    except RecursionError:
        raise InvalidInput(f"{what}: {_TOO_DEEP}") from None
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{what} cannot be stored as JSON: {error}") from None
    if len(text) > limits.NESTING:
        if _is_too_large(text):
            raise InvalidInput(f"{what}: larger than the limit of 4 MiB")
        if _is_too_deep(text):
            raise InvalidInput(f"{what}: {_TOO_DEEP}")
    return text


def decode(text: str | bytes, what: str) -> object:
    """JSON that a person or another program wrote."""
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidInput(f"{what}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise InvalidInput(f"{what}: not valid JSON: {error}") from None
