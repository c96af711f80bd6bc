"""An attempt's output on its way to the ledger. Past the limit, the start and the end are kept."""

import time
from collections import deque
from dataclasses import dataclass

_CHUNK = 65536
_SAME_MOMENT = 0.01
_FLOOD = 512 << 10  # more than this unwritten, past the limit, is only kept in memory for now


@dataclass(slots=True)
class Chunk:
    at: float
    kind: str
    position: int
    data: bytes


class Output:
    def __init__(self, limit: int) -> None:
        self.half = max(1, limit // 2)
        self.size = 0
        self._head: deque[Chunk] = deque()
        self._tail: deque[Chunk] = deque()
        self._tail_size = 0
        self._last_at = 0.0

    def __bool__(self) -> bool:
        """Whether anything is still to be written."""
        return bool(self._head or self._tail)

    def add(self, kind: str, data: bytes, at: float) -> None:
        self._last_at = time.monotonic()
        if (room := self.half - self.size) > 0:
            self._append(self._head, kind, data[:room], at)
            data = data[room:]
        if data:
            self._append(self._tail, kind, data, at)
            self._tail_size += len(data)
            while (excess := self._tail_size - self.half) > 0:
                oldest = self._tail[0]
                dropped = min(excess, len(oldest.data))
                oldest.position, oldest.data = oldest.position + dropped, oldest.data[dropped:]
                self._tail_size -= dropped
                if not oldest.data:
                    self._tail.popleft()

    def _append(self, chunks: deque[Chunk], kind: str, data: bytes, at: float) -> None:
        last = chunks[-1] if chunks else None
        if (
            last
            and last.kind == kind
            and at - last.at < _SAME_MOMENT
            and len(last.data) + len(data) <= _CHUNK
        ):
            last.data += data
        else:
            chunks.append(Chunk(at, kind, self.size, data))
        self.size += len(data)

    def peek(self, budget: int, ended: bool) -> list[Chunk]:
        """The next chunks to write. They stay here until `written` says that they are safe."""
        flooding = self._tail_size > _FLOOD and time.monotonic() - self._last_at < 1
        chunks = []
        for chunk in *self._head, *(self._tail if ended or not flooding else ()):
            if budget <= 0:
                break
            chunks.append(chunk)
            budget -= len(chunk.data) + 100
        return chunks

    def written(self, count: int) -> None:
        for _ in range(count):
            if self._head:
                self._head.popleft()
            else:
                self._tail_size -= len(self._tail.popleft().data)
