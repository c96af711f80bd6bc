"""Executes a job's module or script, always from today's source."""

from __future__ import annotations

import functools
import os
import sys
from importlib import machinery

from jobctl.jobside.decorator import REGISTRY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any

_compiled: dict[str, tuple[object, CodeType]] = {}


def compiled(path: str) -> CodeType:
    status = os.stat(path)
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if path not in _compiled or _compiled[path][0] != stamp:
        if len(_compiled) > 200:
            del _compiled[next(iter(_compiled))]
        with open(path, "rb") as file:
            _compiled[path] = stamp, compile(file.read(), path, "exec", dont_inherit=True)
    return _compiled[path][1]


class _SourceOnly(machinery.SourceFileLoader):
    """A .pyc would hide an edit that keeps the size and falls in the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compiled(self.path)


@functools.cache
def _finder(directory: str) -> machinery.FileFinder:
    return machinery.FileFinder(
        directory,
        (_SourceOnly, machinery.SOURCE_SUFFIXES),
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    )


def get_ready(path: str) -> None:
    """The template calls this before it forks, so that a run finds its code compiled."""
    compiled(path)
    _finder(os.path.dirname(path))


def offer_helpers(directory: str) -> None:
    """Last on the path, so that a job file called redis.py does not hide the library."""
    if directory not in sys.path:
        sys.path.append(directory)
        sys.path_importer_cache[directory] = _finder(directory)


def execute(path: str, name: str) -> ModuleType:
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = sys.argv[0] = path
    del sys.argv[1:]
    exec(compiled(path), module.__dict__)
    return module


def run_script(path: str) -> None:
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    execute(path, "__main__")


def find_function(order: dict[str, Any]) -> Any:
    offer_helpers(os.path.dirname(order["source"]))
    if order["call"]:
        if os.getcwd() not in sys.path:
            sys.path.insert(0, os.getcwd())
        del sys.argv[1:]
        module, _, attributes = order["call"].partition(":")
        __import__(module)
        found = sys.modules[module]
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
        return found
    for job_id, function, _ in execute(order["source"], order["module"]).__dict__.get(REGISTRY, ()):
        if job_id == order["job"]:
            return function
    raise LookupError(f"{order['source']} no longer defines the job {order['job']!r}")


def show_logging() -> None:
    """Let `logging.info` reach the run's log, unless the job has set logging up itself."""
    if (logging := sys.modules.get("logging")) is None:
        sys.meta_path.insert(0, _OnImportOfLogging())  # importing it now would double a run's cost
    elif not logging.root.handlers and logging.root.level == logging.WARNING:
        logging.root.setLevel(logging.INFO)
        logging.lastResort.setLevel(logging.NOTSET)


class _OnImportOfLogging:
    def find_spec(self, name: str, *_: object) -> machinery.ModuleSpec | None:
        if name != "logging" or not (spec := machinery.PathFinder.find_spec(name)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_show(module: ModuleType) -> None:
            execute(module)
            show_logging()

        loader.exec_module = execute_and_show
        return spec
