"""What a Python file's text says, read without running it."""

import ast
import re
import warnings
from typing import Any

from jobctl import limits
from jobctl.catalog import toml
from jobctl.errors import InvalidInput
from jobctl.jobside.decorator import MODULE_WIDE

_METADATA = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)+?)# ///[ \t]*$", re.MULTILINE)
_PLAIN_TYPES = ("str", "int", "float", "bool")


def read_source(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            source = file.read(limits.JOB_FILE + 1)
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None
    if len(source) > limits.JOB_FILE:
        raise InvalidInput("the file is larger than the limit of 8 MiB")
    return source


def parse(source: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        raise InvalidInput(f"line {error.lineno or 1}: not valid Python: {error.msg}") from None
    except ValueError, RecursionError, MemoryError:
        raise InvalidInput("not valid Python: it cannot be parsed") from None


def inline_metadata(source: bytes) -> dict[str, Any] | None:
    """A script's PEP 723 block, if that has a `[tool.jobctl]` table."""
    text = source.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if not (block := _METADATA.search(text)) or "jobctl" not in block[1]:
        return None
    above = "\n" * text.count("\n", 0, block.start(1))  # keeps the line numbers in errors true
    metadata = toml.parse(above + re.sub(r"(?m)^# ?", "", block[1]))
    tools = metadata.get("tool")
    return metadata if isinstance(tools, dict) and isinstance(tools.get("jobctl"), dict) else None


def decorator_names(tree: ast.Module) -> set[str]:
    """How the file spells `jobctl.job`. Empty if it is no job module."""
    names, packages, attributes = set(), {"jobctl"}, set()
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom("jobctl", aliases, 0):
                names |= {each.asname or "job" for each in aliases if each.name in ("job", "*")}
            case ast.Import(aliases):
                packages |= {a.asname for a in aliases if a.name == "jobctl" and a.asname}
            case ast.Attribute(ast.Name(owner), "job"):
                attributes.add(owner)
    return names | {f"{package}.job" for package in packages & attributes}


def module_wide_keys(tree: ast.Module, names: set[str]) -> dict[str, Any]:
    """The keys that decide how the module is imported."""
    keys: dict[str, Any] = {}
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func) in names:
            for keyword in call.keywords:
                if (key := keyword.arg or "") in MODULE_WIDE:
                    try:
                        value = ast.literal_eval(keyword.value)
                    except ValueError, TypeError:
                        raise InvalidInput(f"line {call.lineno}: {key} must be a literal") from None
                    if keys.setdefault(key, value) != value:
                        raise InvalidInput(f"line {call.lineno}: {same_everywhere(key)}")
    return keys


def same_everywhere(key: str) -> str:
    return f"{key} must be the same literal in every @job of a module"


def signature(tree: ast.Module, name: str) -> dict[str, Any] | None:
    """Of a plain top-level function, in the form that `jobside.shapes` gives."""
    functions = ast.FunctionDef, ast.AsyncFunctionDef
    found = [node for node in tree.body if isinstance(node, functions) and node.name == name]
    if len(found) != 1 or found[0].decorator_list:
        return None
    declared = found[0].args
    required = declared.args[: max(0, len(declared.args) - len(declared.defaults))]
    required += [a for a, d in zip(declared.kwonlyargs, declared.kw_defaults, strict=True) if not d]
    fields = {}
    for each in *declared.args, *declared.kwonlyargs:
        kind = ast.unparse(each.annotation) if each.annotation else ""
        if each.arg != "ctx" and not re.search(r"\bContext\b", kind):
            fields[each.arg] = {"type": kind if kind in _PLAIN_TYPES else "any"}
    names = [each.arg for each in required if each.arg in fields]
    return {"type": "record", "fields": fields, "required": names, "open": bool(declared.kwarg)}
