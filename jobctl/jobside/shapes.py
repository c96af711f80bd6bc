"""Reads a function's annotations, and describes them as JSON for callers."""

import collections.abc
import dataclasses
import enum
import inspect
import sys
import types
import typing
from datetime import timedelta
from typing import Any

from jobctl.jobside.context import Context

_BY_NAME = ("str", "int", "float", "bool", "datetime", "date", "time", "Decimal", "UUID")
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


def unwrapped(annotation: Any) -> tuple[Any, Any, tuple[Any, ...]]:
    while hasattr(annotation, "__supertype__") or type(annotation).__name__ == "TypeAliasType":
        annotation = getattr(annotation, "__supertype__", None) or annotation.__value__
    origin = typing.get_origin(annotation) or annotation
    if origin is types.UnionType:
        origin = typing.Union
    return annotation, origin, typing.get_args(annotation)


def is_a(origin: Any, kind: Any) -> bool:
    return isinstance(origin, type) and issubclass(origin, kind)


def is_named_tuple(origin: Any) -> bool:
    return is_a(origin, tuple) and hasattr(origin, "_fields")


def is_typed_dict(origin: Any) -> bool:
    return is_a(origin, dict) and hasattr(origin, "__required_keys__")


def is_collection(origin: Any) -> bool:
    abstract = getattr(origin, "__module__", "") == "collections.abc" and origin is not Any
    return origin in (list, tuple, set, frozenset, collections.deque) or (
        abstract and is_a(origin, (collections.abc.Iterable, collections.abc.AsyncIterable))
    )


def describe(annotation: Any, above: tuple[Any, ...] = ()) -> Any:
    if annotation in above or len(above) > 20:
        return _ANY
    above = (*above, annotation)
    annotation, origin, inner = unwrapped(annotation)
    name = getattr(origin, "__name__", "")
    if origin is None or origin is types.NoneType:
        return {"type": "None"}
    if origin is typing.Union:
        return {"type": "union", "of": [describe(one, above) for one in inner]}
    if origin is typing.Literal or (is_a(origin, enum.Enum) and not is_a(origin, enum.Flag)):
        choices = [getattr(one, "value", one) for one in inner or origin]
        plain = all(isinstance(one, str | int | float | None) for one in choices)
        return {"type": "choice", "of": choices} if plain else _ANY
    if hasattr(origin, "model_fields"):
        return _ANY if _is_root(origin) else _describe_model(origin, above) | {"name": name}
    if is_named_tuple(origin):
        fields = dict.fromkeys(origin._fields, Any) | hints(origin)
        required = [key for key in fields if key not in origin._field_defaults]
        return _record(fields, required, False, above) | {"type": "tuple", "name": name}
    if is_typed_dict(origin):
        # With postponed annotations, the class takes a NotRequired key for a required one.
        marked = hints(origin, include_extras=True).items()
        required = [
            k for k, v in marked if k in origin.__required_keys__ and "NotRequired" not in str(v)
        ]
        return _record(hints(origin), required, True, above) | {"name": name}
    if dataclasses.is_dataclass(origin):
        return _record(*parameters(origin), above) | {"name": name}
    if name in _BY_NAME and origin.__module__ in ("builtins", "datetime", "decimal", "uuid"):
        return {"type": name}
    if origin is timedelta or name.endswith("Path"):
        return {"type": "float" if origin is timedelta else "str"}
    if is_a(origin, collections.abc.Mapping):
        return {"type": "dict", "of": describe(inner[1], above) if len(inner) == 2 else _ANY}
    if is_collection(origin):
        uniform = inner and (origin is not tuple or inner[-1] is ...)
        return {"type": "list", "of": describe(inner[0], above) if uniform else _ANY}
    return _ANY


def _is_root(model: Any) -> bool:
    return bool(getattr(model, "__pydantic_root_model__", False))


def _describe_model(model: Any, above: tuple[Any, ...]) -> Any:
    """Validators may accept more than the annotations say, so what has any is left to them."""
    hooks = model.__pydantic_decorators__
    if any(each.info.mode != "after" for each in hooks.model_validators.values()):
        return _record({}, [], True, above)
    hooked = {key for each in hooks.field_validators.values() for key in each.info.fields}
    fields = {key: f for key, f in model.model_fields.items() if not f.validation_alias}
    plain = {
        key: f.annotation
        for key, f in fields.items()
        if hooked.isdisjoint((key, "*"))
        and not any(hasattr(each, "__get_pydantic_core_schema__") for each in f.metadata)
        and _is_plain(f.annotation)
    }
    return _record(plain, [key for key, f in fields.items() if f.is_required()], True, above)


def _is_plain(annotation: Any) -> bool:
    """Whether pydantic has only one way to write it in JSON."""
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (list, dict, typing.Union, types.UnionType):
        return all(map(_is_plain, inner))
    scalars = str, int, float, bool, types.NoneType
    return origin is typing.Literal or annotation in scalars or hasattr(annotation, "model_fields")


def hints(kind: type, include_extras: bool = False) -> dict[str, Any]:
    try:
        return typing.get_type_hints(kind, include_extras=include_extras)
    except NameError:
        return {}
