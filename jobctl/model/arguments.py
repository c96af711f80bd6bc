"""Checks arguments against a signature, as `jobside.shapes` describes it, without the module."""

from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from jobctl.calls.payload import STREAM
from jobctl.errors import InvalidInput, suggest

type Shape = dict[str, Any]

_PLAIN: dict[str, tuple[type, ...]] = {
    "str": (str,),
    "int": (int,),
    "float": (float, int),
    "bool": (bool,),
    "None": (type(None),),
    "list": (list,),
    "dict": (dict,),
    "record": (dict,),
    "tuple": (dict, list),
}


def _uuid(text: str) -> object:
    from uuid import UUID

    return UUID(text)


_FROM_TEXT = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "Decimal": Decimal,
    "UUID": _uuid,
}


def shape_name(shape: Shape) -> str:
    match shape["type"]:
        case "union":
            return " or ".join(map(shape_name, shape["of"]))
        case "choice":
            return "one of " + ", ".join(map(repr, shape["of"]))
        case kind:
            return str(shape.get("name", kind))


def takes_text(shape: Shape) -> bool:
    """Whether `--arg name=007` means the text, not the number."""
    if shape["type"] == "union":
        return all(takes_text(one) or one["type"] == "None" for one in shape["of"])
    if shape["type"] == "choice":
        return all(isinstance(one, str) for one in shape["of"])
    return shape["type"] == "str" or shape["type"] in _FROM_TEXT


def check_fields(shape: Shape, values: dict[str, Any], path: str = "") -> None:
    """Raise InvalidInput, naming the argument, unless the values fit a signature or a record."""
    fields = shape["fields"]
    for name, value in values.items():
        if name in fields:
            _check(fields[name], value, path + name)
        elif not shape["open"]:
            hint = suggest(name, list(fields)) or f"; it takes {', '.join(fields) or 'none'}"
            raise InvalidInput(f"unknown argument {path + name!r}{hint}")
    for name in shape["required"]:
        if name not in values:
            raise InvalidInput(f"missing argument {path + name!r}")


def _check(shape: Shape, value: Any, path: str) -> None:
    kind = shape["type"]
    if type(value) is dict and STREAM in value and kind in ("list", "any", "union"):
        return
    if not _fits(shape, value, path):
        shown = f"{value!r:.80}"
        raise InvalidInput(f"argument {path!r}: expected {shape_name(shape)}, got {shown}")
    if kind == "tuple" and type(value) is list:
        names = [*shape["fields"], *map(str, range(len(shape["fields"]), len(value)))]
        value = dict(zip(names, value, strict=False))
    if kind in ("record", "tuple"):
        check_fields(shape, value, f"{path}.")
    elif kind in ("list", "dict") and shape["of"]["type"] != "any":
        for index, item in enumerate(value) if kind == "list" else value.items():
            _check(shape["of"], item, f"{path}[{index}]")


def _fits(shape: Shape, value: Any, path: str) -> bool:
    kind = shape["type"]
    if kind in _PLAIN:
        return type(value) in _PLAIN[kind]
    if kind == "choice":
        return value in shape["of"]
    if kind == "union":
        return any(_passes(_check, one, value, path) for one in shape["of"])
    if kind == "Decimal" and type(value) in (int, float):
        return True
    if kind in _FROM_TEXT:
        return isinstance(value, str) and _passes(_FROM_TEXT[kind], value)
    return True


def _passes(check: Any, *arguments: object) -> bool:
    try:
        check(*arguments)
    except ValueError, ArithmeticError:
        return False
    return True
