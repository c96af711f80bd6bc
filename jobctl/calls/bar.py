"""A progress bar for a batch."""

import contextlib
from collections.abc import Iterator

from jobctl.calls.steps import Progress


@contextlib.contextmanager
def reporting(progress: bool | Progress, job: str, total: int) -> Iterator[Progress | None]:
    """True draws a bar on stderr. A function is called with (ended, total) instead."""
    if progress is not True:
        yield progress or None
        return
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = label, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(job, total=total)
        yield lambda ended, _: bar.update(task, completed=ended)
