"""Calls a job's function, whether it is plain, a generator or asynchronous."""

from __future__ import annotations

import json
import os
import signal
import sys
from types import AsyncGeneratorType, CoroutineType, GeneratorType

from jobctl.calls import payload
from jobctl.errors import Cancelled, InvalidInput
from jobctl.jobside import channel, loading
from jobctl.jobside.context import Context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ASYNC_FLAGS = 0x80 | 0x200  # CO_COROUTINE, CO_ASYNC_GENERATOR
_decode = json.JSONDecoder().raw_decode


class Invoker:
    def __init__(self, order: dict[str, Any]) -> None:
        self._job = order["job"]
        self._function = inner = loading.find_function(order)
        loading.show_logging()
        self._annotations: dict[str, Any] = {}
        self._context, self._converts = order["context"], order["converts"]
        if self._converts:  # otherwise the catalog has found all that `inspect` would
            from jobctl.jobside import shapes

            self._annotations = shapes.parameters(self._function)[0]
            self._context = shapes.context_name(self._annotations)
        while hasattr(inner, "__wrapped__"):
            inner = inner.__wrapped__
        self._is_async = hasattr(inner, "__code__") and bool(inner.__code__.co_flags & _ASYNC_FLAGS)
        self._runner: Any = None

    def call(self, run: int, attempt: int, arguments: str, scheduled_at: str) -> str:
        """Returns the result as JSON."""
        values = {} if arguments == "{}" else self._prepare(run, arguments)
        if self._context:
            values[self._context] = Context(self._job, run, attempt, scheduled_at, self._is_async)
        result = self._function(**values)
        if type(result) is GeneratorType:
            result = _send_values(result)
        elif type(result) in (CoroutineType, AsyncGeneratorType):
            result = self._await(result)
        return payload.encode(result, "the result")

    def _prepare(self, run: int, arguments: str) -> dict[str, Any]:
        values: dict[str, Any] = _decode(arguments)[0]
        if payload.STREAM in arguments:
            from jobctl.calls.streaming import receive
            from jobctl.jobside.remote import RunnerDesk

            for name, value in values.items():
                if value == {payload.STREAM: name}:
                    values[name] = receive(RunnerDesk(), run, name)
        for name in values.keys() & self._annotations if self._converts else ():
            from jobctl.jobside.converting import convert

            try:
                values[name] = convert(values[name], self._annotations[name])
            except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
                raise InvalidInput(f"argument {name!r}: {error}") from None
        return values

    def _await(self, started: Any) -> Any:
        import asyncio
        import atexit

        if self._runner is None:  # a worker keeps its loop, which its module's clients are tied to
            self._runner = asyncio.Runner()
            atexit.register(self._runner.close)
        loop = self._runner.get_loop()
        task = loop.create_task(started if type(started) is CoroutineType else _relay(started))
        terminated = []

        def cancel(*_: object) -> None:
            terminated.append(loop.call_soon_threadsafe(task.cancel))

        before = signal.signal(signal.SIGTERM, cancel)
        try:
            result = loop.run_until_complete(task)
        except asyncio.CancelledError:
            if not terminated:
                raise
        finally:
            signal.signal(signal.SIGTERM, before)
        if terminated:
            raise Cancelled
        return result


def _send_value(value: object) -> None:
    channel.current().send("value", payload.encode(value, "a yielded value"))


def _send_values(generator: Any) -> Any:
    try:
        while True:
            _send_value(next(generator))
    except StopIteration as end:
        return end.value
    finally:
        generator.close()


async def _relay(generator: Any) -> None:
    try:
        async for value in generator:
            _send_value(value)
    finally:
        await generator.aclose()


def report(error: BaseException) -> tuple[str, str]:
    """Print a traceback that starts in the job's own code. Returns its last line, and all of it."""
    import traceback

    frames, ours = error.__traceback__, os.path.dirname(os.path.dirname(__file__)) + os.sep
    while frames and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    if sys.stderr and not sys.stderr.closed:
        sys.stderr.write(text)
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:4000], text[-65536:]
