"""Shows a run as it goes. Only the job's stdout, its values and its result reach stdout."""

import json
import sys
import time
from typing import TYPE_CHECKING

from jobctl.api import runs
from jobctl.api.logs import DROPPED
from jobctl.api.workspace import Workspace
from jobctl.cli import output, wording
from jobctl.cli.writer import OutputWriter
from jobctl.model.run import Event, Run

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_WAIT = 1.0


class LiveRun:
    def __init__(self, space: Workspace, as_json: bool) -> None:
        self._space, self._as_json = space, as_json
        self._stderr = OutputWriter(sys.stderr)
        self._stdout = self._stderr if as_json else OutputWriter(sys.stdout)
        self._bar: Progress | None = None
        self._explain_at = time.monotonic() + _QUIET_WAIT
        self._values = 0

    def note(self, text: str, style: str = "dim") -> None:
        self._hide_bar()
        self._stderr.end_line()
        output.note((text, style))

    def show(self, news: Event | Run) -> None:
        if isinstance(news, Run):
            self._show_state(news)
            return
        self._hide_bar()
        if news.kind == "attempt":
            error = json.loads(news.data)["error"]
            self.note(f"Attempt {news.attempt} failed ({error}); it will be retried.", "yellow")
        elif news.kind != "value":
            (self._stderr if news.kind in ("stderr", DROPPED) else self._stdout).write(news.data)
        elif news.position >= self._values:  # a retry yields the first values again
            self._values = news.position + 1
            self._write_line(news.data)

    def _write_line(self, data: bytes) -> None:
        self._stdout.end_line()
        self._stdout.write(data + b"\n")

    def _show_state(self, run: Run) -> None:
        if run.ended:
            self._show_ending(run)
        elif run.state == "running":
            self._explain_at = float("inf")
            self._show_progress(run)
        elif time.monotonic() > self._explain_at:
            self._explain_at = float("inf")
            due = run.due_at and wording.long_moment(self._space.iso(run.due_at) or "")
            if run.state == "held":
                self.note(f"Run {run.id} is held until `jobctl approve {run.id}`.")
            elif due:
                self.note(f"Run {run.id} is due {due}.")
            else:
                self.note(f"Run {run.id} is waiting its turn; `jobctl why {run.job}` says why.")

    def _show_ending(self, run: Run) -> None:
        self._hide_bar()
        summary = runs.summary(self._space, run)
        if self._as_json:
            output.print_json(summary)
        elif run.result is not None:
            self._write_line(run.result.encode())
        if run.state != "succeeded":
            remark = wording.remark(summary)
            self.note(f"Run {run.id} {run.state}" + f": {remark}" * bool(remark), "bold red")

    def _show_progress(self, run: Run) -> None:
        is_mid_line = self._stderr.is_mid_line or (self._stdout.is_mid_line and sys.stdout.isatty())
        if run.progress is None or is_mid_line or not sys.stderr.isatty():
            return
        if self._bar is None:
            from rich import progress

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=output.console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bar.add_task("", total=1, completed=0)
            self._bar.start()
        message = output.plain(run.progress_message or "")
        self._bar.update(self._bar.task_ids[0], completed=run.progress, description=message)
        self._bar.refresh()

    def _hide_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def close(self) -> None:
        self._hide_bar()
        self._stdout.close()
        self._stderr.close()
