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
_SILENCE = 60.0  # after this the sender is taken to be dead


def feed(desk: Desk, run: int, name: str, source: Iterator[Any]) -> None:
    """Send in the background. The process does not exit before all is sent or the run ends."""
    texts: queue.Queue[str | dict[str, str | None]] = queue.Queue(1000)
    taken = threading.Event()

    def pull() -> None:
        try:
            unsent = 0
            for value in source:
                texts.put(text := payload.encode(value, f"a value of {name!r}"))
                if (unsent := unsent + len(text)) > limits.MIB:
                    while not texts.empty():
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

    threading.Thread(target=pull, daemon=True).start()
    threading.Thread(target=push, daemon=False).start()


def receive(desk: Desk, run: int, name: str) -> Iterator[Any]:
    cursor, heard = 0, time.monotonic()
    while True:
        mark = desk.mark()
        page = desk.read(run, f"input:{name}", cursor)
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
