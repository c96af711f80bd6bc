"""An iterator as a job's argument. Its values pass through the ledger, so memory stays flat."""

import json
import queue
import threading
import time
from collections.abc import Iterator
from typing import Any

from jobctl import limits
from jobctl.calls import payload
from jobctl.calls.desk import Desk
from jobctl.errors import JobctlError

_HEARTBEAT = 10.0
_BRIEF = 0.25  # a job that waits longer for input leaves its place, which the sender may need
_SILENCE = 60.0  # after this the sender is taken to be dead


def feed(desk: Desk, run: int, name: str, source: Iterator[Any]) -> None:
    """Send in the background. The process does not exit before all is sent or the run ends."""
    texts: queue.Queue[str | dict[str, str | None]] = queue.Queue(1000)
    taken, is_over = threading.Event(), threading.Event()

    def pull() -> None:
        try:
            unsent = 0
            for value in source:
                texts.put(text := payload.encode_arguments(value, f"a value of {name!r}"))
                if is_over.is_set():
                    return
                if (unsent := unsent + len(text)) > limits.MIB:
                    while not (texts.empty() or is_over.is_set()):
                        taken.wait(0.05)
                        taken.clear()
                    unsent = 0
            texts.put({"error": None})
        except BaseException as error:
            texts.put({"error": f"{type(error).__name__}: {error}"})

    def push() -> None:
        position, end = 0, None
        while end is None:
            chunk: list[str] = []
            try:
                while end is None and len(chunk) < 1000:
                    item = texts.get(not chunk, _HEARTBEAT)
                    if isinstance(item, dict):
                        end = item
                    else:
                        chunk.append(item)
            except queue.Empty:
                pass
            taken.set()
            text = f'{{"values":[{",".join(chunk)}],"end":{json.dumps(end)}}}'
            if not desk.feed(run, f"input:{name}", position, text):
                return
            position += 1

    def push_and_let_go() -> None:
        try:
            push()
        finally:
            is_over.set()
            while not texts.empty():  # `pull` may be waiting for room
                texts.get()

    threading.Thread(target=pull, daemon=True).start()
    threading.Thread(target=push_and_let_go, daemon=False).start()


def receive(desk: Desk, run: int, name: str) -> Iterator[Any]:
    cursor, heard, is_waiting = 0, time.monotonic(), False
    while True:
        mark = desk.mark()
        page = desk.read(run, f"input:{name}", cursor)
        if is_waiting != (not page and time.monotonic() - heard > _BRIEF):
            desk.set_waiting("", is_waiting := not is_waiting)
        for cursor, _, text in page:  # noqa: B007
            chunk = json.loads(text)
            yield from chunk["values"]
            if chunk["end"] and chunk["end"]["error"]:
                raise JobctlError(f"the iterator {name!r} failed: {chunk['end']['error']}")
            if chunk["end"]:
                return
            heard = time.monotonic()
        if not page:
            if time.monotonic() - heard > _SILENCE:
                raise JobctlError(f"the sender of {name!r} went away before the end")
            desk.wait(mark, 1.0)
