"""Writes a job's output: unchanged into a pipe, and made harmless for a terminal."""

import codecs
import re
from typing import TextIO

from jobctl.system.text import harmless

_UNFINISHED_COLOUR = re.compile(r"\x1b(\[[0-9;]{0,30})?\Z")


class OutputWriter:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._is_terminal = stream, stream.isatty()
        self._decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
        self._held = ""
        self.is_mid_line = False

    def write(self, data: bytes, prefix: str = "") -> None:
        """The prefix goes before each line."""
        if prefix:
            start = prefix.encode(errors="backslashreplace")
            data = data[:-1].replace(b"\n", b"\n" + start) + data[-1:]
            data = data if self.is_mid_line else start + data
        self.is_mid_line = not data.endswith(b"\n")
        if self._is_terminal:
            text = self._held + self._decode(data)
            cut = match.start() if (match := _UNFINISHED_COLOUR.search(text)) else len(text)
            self._held, data = text[cut:], harmless(text[:cut]).encode()
        view = memoryview(data)
        while view:  # an unbuffered stream may take only a part
            view = view[self._stream.buffer.write(view) :]
        self._stream.buffer.flush()

    def end_line(self) -> None:
        if self.is_mid_line:
            self.write(b"\n")

    def close(self) -> None:
        """Leave a terminal at the start of a line, in its own colours."""
        if self._is_terminal:
            self.write(b"\x1b[0m\n" if self.is_mid_line else b"\x1b[0m")
            self.is_mid_line = False
