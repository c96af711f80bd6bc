"""A function's annotations: described as JSON for callers, and applied to its arguments."""

import collections.abc
import dataclasses
import enum
import inspect
import json
import sys
import types
import typing
from datetime import timedelta
from itertools import islice
from typing import Any

from jobctl.jobside.context import Context

_BY_NAME = ("str", "int", "float", "bool", "datetime", "date", "time", "Decimal", "UUID")
_ITERATORS = (collections.abc.Iterator, collections.abc.Generator)
_ASYNC_ITERATORS = (collections.abc.AsyncIterator, collections.abc.AsyncIterable)
_ANY = {"type": "any"}


def _resolve(annotation: Any, owner: Any) -> Any:
    """An annotation that cannot be evaluated, as under TYPE_CHECKING, accepts anything."""
    if annotation is inspect.Parameter.empty:
        return Any
    module = sys.modules.get(getattr(owner, "__module__", ""))
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    try:
        return typing.get_type_hints(holder, {"Context": Context} | vars(module or typing))["it"]
    except Exception:
        return Any


def parameters(function: Any) -> tuple[dict[str, Any], list[str], bool]:
    """The annotation of each parameter, those without a default, and whether it takes others."""
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    try:
        declared = list(inspect.signature(function, **options).parameters.values())
    except ValueError:  # built in, with no signature
        return {}, [], True
    named = [p for p in declared if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return (
        {p.name: _resolve(p.annotation, function) for p in named},
        [p.name for p in named if p.default is p.empty],
        any(p.kind is p.VAR_KEYWORD for p in declared),
    )


def context_name(annotations: dict[str, Any]) -> str | None:
    for name, annotation in annotations.items():
        if name == "ctx" or annotation is Context or Context in typing.get_args(annotation):
            return name
    return None


def _record(fields: dict[str, Any], required: list[str], is_open: bool, above: Any) -> Any:
    shapes = {name: describe(annotation, above) for name, annotation in fields.items()}
    return {"type": "record", "fields": shapes, "required": required, "open": is_open}


def describe_function(function: Any) -> Any:
    annotations, required, is_open = parameters(function)
    context = context_name(annotations)
    annotations.pop(context or "", None)
    return _record(annotations, [name for name in required if name != context], is_open, ())


def _unwrapped(annotation: Any) -> tuple[Any, Any, tuple[Any, ...]]:
    while hasattr(annotation, "__supertype__") or type(annotation).__name__ == "TypeAliasType":
        annotation = getattr(annotation, "__supertype__", None) or annotation.__value__
    origin = typing.get_origin(annotation) or annotation
    if origin is types.UnionType:
        origin = typing.Union
    return annotation, origin, typing.get_args(annotation)


def _is(origin: Any, kind: Any) -> bool:
    return isinstance(origin, type) and issubclass(origin, kind)


def _is_collection(origin: Any) -> bool:
    abstract = getattr(origin, "__module__", "") == "collections.abc" and origin is not Any
    return origin in (list, tuple, set, frozenset, collections.deque) or (
        abstract and _is(origin, (collections.abc.Iterable, collections.abc.AsyncIterable))
    )


def describe(annotation: Any, above: tuple[Any, ...] = ()) -> Any:
    if annotation in above or len(above) > 20:
        return _ANY
    above = (*above, annotation)
    annotation, origin, inner = _unwrapped(annotation)
    name = getattr(origin, "__name__", "")
    if origin is None or origin is types.NoneType:
        return {"type": "None"}
    if origin is typing.Union:
        return {"type": "union", "of": [describe(one, above) for one in inner]}
    if origin is typing.Literal or (_is(origin, enum.Enum) and not _is(origin, enum.Flag)):
        choices = [getattr(one, "value", one) for one in inner or origin]
        plain = all(isinstance(one, str | int | float | None) for one in choices)
        return {"type": "choice", "of": choices} if plain else _ANY
    if hasattr(origin, "model_fields"):
        # Its own validators may accept more than its annotations say, so only names are checked.
        fields = origin.model_fields.items()
        required = [key for key, f in fields if f.is_required() and not f.validation_alias]
        return _record({}, required, True, above) | {"name": name} if not _is_root(origin) else _ANY
    if dataclasses.is_dataclass(origin):
        return _record(*parameters(origin), above) | {"name": name}
    if name in _BY_NAME and origin.__module__ in ("builtins", "datetime", "decimal", "uuid"):
        return {"type": name}
    if origin is timedelta or name.endswith("Path"):
        return {"type": "float" if origin is timedelta else "str"}
    if _is(origin, collections.abc.Mapping):
        return {"type": "dict", "of": describe(inner[1], above) if len(inner) == 2 else _ANY}
    if _is_collection(origin):
        uniform = inner and (origin is not tuple or inner[-1] is ...)
        return {"type": "list", "of": describe(inner[0], above) if uniform else _ANY}
    return _ANY


def _is_root(model: Any) -> bool:
    return bool(getattr(model, "__pydantic_root_model__", False))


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
    annotation, origin, inner = _unwrapped(annotation)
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
    if _is(origin, tuple) and hasattr(origin, "_fields"):
        names = origin._fields[: len(value)]
        items = value.items() if type(value) is dict else zip(names, value, strict=True)
        return origin(**_convert_fields(items, _hints(origin)))
    if _is(origin, dict) and hasattr(origin, "__required_keys__"):
        return _convert_fields(value.items(), _hints(origin))
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return origin(**_convert_fields(value.items(), parameters(origin)[0]))
    if _is(origin, collections.abc.Mapping):
        key_type, item_type = inner if len(inner) == 2 else (Any, Any)
        is_number = _is(_unwrapped(key_type)[1], int | float)  # JSON has made it text
        return {
            convert(json.loads(key) if is_number else key, key_type): convert(item, item_type)
            for key, item in value.items()
        }
    if _is_collection(origin):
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
    if origin is float or _is(origin, enum.Enum) or name == "UUID" or name.endswith("Path"):
        return origin(value)
    return value


def _hints(kind: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(kind)
    except NameError:
        return {}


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
