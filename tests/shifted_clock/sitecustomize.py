"""Shifts `time.time` by the seconds in a file, which a test can change at any moment."""

import os
import time
from pathlib import Path

_real, _offset = time.time, Path(os.environ["CLOCK_OFFSET"])
time.time = lambda: _real() + float(_offset.read_text())
