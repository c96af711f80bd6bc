"""Turns arguments from JSON data into the types that a function's annotations name."""

import collections.abc
import dataclasses
import enum
import inspect
import json
import types
import typing
from datetime import timedelta
from itertools import islice
from typing import Any

from jobctl.jobside.shapes import (
    hints,
    is_a,
    is_collection,
    is_named_tuple,
    is_typed_dict,
    parameters,
    unwrapped,
)

_ITERATORS = (collections.abc.Iterator, collections.abc.Generator)
_ASYNC_ITERATORS = (collections.abc.AsyncIterator, collections.abc.AsyncIterable)


def _convert_union(value: Any, choices: tuple[Any, ...]) -> Any:
    if type(value) in choices:
        return value
    failure: Exception = TypeError(f"{value!r:.80} fits none of {choices}")
    for choice in choices:
        if choice not in (types.NoneType, str, int, bool):
            try:
                return convert(value, choice)
            except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
                failure = error
    raise failure


async def _asynchronously(values: Any) -> Any:
    import asyncio

    while more := await asyncio.to_thread(lambda: [*islice(values, 1)]):
        yield more[0]


def convert(value: Any, annotation: Any) -> Any:
    """JSON data, or an iterator of it, as the annotated type."""
    annotation, origin, inner = unwrapped(annotation)
    if value is None or origin is Any or (type(value) is origin and not inner):
        return value
    if origin is typing.Union:
        return _convert_union(value, inner)
    if hasattr(origin, "model_validate"):
        validate = origin.model_validate_json
        options = {"by_name": True} if "by_name" in (validate.__kwdefaults__ or ()) else {}
        return validate(json.dumps(value), **options)
    if origin is typing.Literal:
        for choice in inner:
            if getattr(choice, "value", choice) == value:
                return choice
        raise ValueError(f"{value!r:.80} is none of {inner}")
    if is_named_tuple(origin):
        names = origin._fields[: len(value)]
        items = value.items() if type(value) is dict else zip(names, value, strict=True)
        return origin(**_convert_fields(items, hints(origin)))
    if is_typed_dict(origin):
        return _convert_fields(value.items(), hints(origin))
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return origin(**_convert_fields(value.items(), parameters(origin)[0]))
    if is_a(origin, collections.abc.Mapping):
        key_type, item_type = inner if len(inner) == 2 else (Any, Any)
        is_number = is_a(unwrapped(key_type)[1], int | float)  # JSON has made it text
        return {
            convert(json.loads(key) if is_number else key, key_type): convert(item, item_type)
            for key, item in value.items()
        }
    if is_collection(origin):
        return _convert_collection(value, origin, inner)
    if hasattr(origin, "fromisoformat"):
        return origin.fromisoformat(value)
    if origin is timedelta:
        return timedelta(seconds=value)
    name = getattr(origin, "__name__", "")
    if name == "Decimal":
        return origin(str(value))
    if origin is float and isinstance(value, str):
        raise TypeError(f"expected a number, got {value!r:.80}")
    if origin is float or is_a(origin, enum.Enum) or name == "UUID" or name.endswith("Path"):
        return origin(value)
    return value


def _convert_fields(items: Any, fields: dict[str, Any]) -> dict[str, Any]:
    return {key: convert(item, fields.get(key, Any)) for key, item in items}


def _convert_collection(value: Any, origin: Any, inner: tuple[Any, ...]) -> Any:
    if isinstance(value, str | dict):
        raise TypeError(f"expected a list, got {value!r:.80}")
    if origin is tuple and inner and inner[-1] is not ...:
        return tuple(convert(*pair) for pair in zip(value, inner, strict=True))
    items = (convert(item, inner[0] if inner else Any) for item in value)
    if origin in _ASYNC_ITERATORS:
        return _asynchronously(items)
    if origin in _ITERATORS or (origin is collections.abc.Iterable and type(value) is not list):
        return items
    return list(items) if inspect.isabstract(origin) else origin(items)
