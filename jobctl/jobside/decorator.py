"""`@job`."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ParamSpec, Protocol, TypeVar, overload

    P = ParamSpec("P")
    R_co = TypeVar("R_co", covariant=True)

    class Decorator(Protocol):
        def __call__(self, function: Callable[P, R_co], /) -> JobFunction[P, R_co]: ...

    class Declare(Protocol):
        @overload
        def __call__(self, function: Callable[P, R_co], /) -> JobFunction[P, R_co]: ...
        @overload
        def __call__(self, *, id: str = ..., **keys: Any) -> Decorator: ...

    class JobFunction(Protocol[P, R_co]):
        job_id: str
        on_success: Declare
        on_retry: Declare
        on_failure: Declare
        on_finish: Declare

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


REGISTRY = "__jobctl_jobs__"  # in a module's globals: a list of (id, function, keys)
MODULE_WIDE = ("python", "user", "env", "env_file", "inherit_env")


def _register(function: Any, keys: dict[str, Any]) -> Any:
    if not callable(function):
        raise TypeError('@job takes keyword arguments, as in @job(cron="0 * * * *")')
    function.job_id = keys.pop("id", None) or function.__name__
    for hook in "on_success", "on_retry", "on_failure", "on_finish":
        setattr(function, hook, _Declare(hook, keys))
    # The job belongs to the module that is being executed, even if a helper made it.
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    frame.f_globals.setdefault(REGISTRY, []).append((function.job_id, function, keys))
    return function


class _Declare:
    """Make a function a job. Takes any key of a job file, and `id`.

    The function stays callable as it was. It gains `on_success`, `on_retry`, `on_failure` and
    `on_finish`, which make another function a job that follows this one.
    """

    def __init__(self, hook: str | None = None, owner: dict[str, Any] | None = None) -> None:
        self._hook, self._owner = hook, owner

    def __call__(self, function: Any = None, /, **keys: Any) -> Any:
        if function is None:
            return lambda function: self(function, **keys)
        if self._hook is None or self._owner is None:
            return _register(function, keys)
        if not hasattr(function, "job_id"):
            inherited = {key: self._owner[key] for key in MODULE_WIDE if key in self._owner}
            _register(function, inherited | keys)
        earlier = self._owner.get(self._hook, [])
        earlier = earlier if isinstance(earlier, list | tuple) else [earlier]
        self._owner[self._hook] = [*earlier, function.job_id]
        return function


job: Declare = _Declare()
