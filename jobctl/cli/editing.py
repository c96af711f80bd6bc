"""edit."""

import os
import shutil
import signal
import subprocess
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from jobctl.api.workspace import Workspace
from jobctl.cli import output, wording
from jobctl.cli.jobs import note_if_unserved
from jobctl.cli.options import job_argument
from jobctl.errors import InvalidInput, JobctlError
from jobctl.model.job import Job

if TYPE_CHECKING:
    from jobctl.api.editing import Draft

_MOST_DESCRIBED = 10


def _run_editor(path: str) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not (editor := editor or next(filter(shutil.which, ("editor", "nano", "vi")), None)):
        raise JobctlError("no editor was found; set VISUAL or EDITOR")
    before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the editor's to answer
    try:
        status = subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", path])
    finally:
        signal.signal(signal.SIGINT, before)
    if status:
        raise JobctlError(f"the editor ({editor}) ended with status {status}")


def _edit_until_valid(draft: Draft) -> list[Job] | None:
    """None if nothing was changed."""
    while True:
        _run_editor(str(draft.path))
        if not draft.is_changed:
            return None
        try:
            return draft.save()
        except InvalidInput as error:
            output.fail(f"{draft.source.name}: {error}")
            if not (sys.stdin.isatty() and typer.confirm("Edit it again?", default=True, err=True)):
                raise typer.Exit(2) from None


def edit(space: Workspace, job_id: Annotated[str, job_argument("A job.")]) -> None:
    """Open a job's file in $VISUAL or $EDITOR, and save it only if it is valid.

    An edit that is not saved is kept, and its path is printed.
    """
    from jobctl.api import checking, schedules
    from jobctl.api.editing import Draft

    files = space.for_files()
    draft = Draft(files, job_id)
    try:
        saved = _edit_until_valid(draft)
    finally:
        if draft.is_changed:
            output.note(f"Nothing was saved. Your version is in {draft.path}")
        else:
            draft.discard()
    if saved is None:
        output.say("No changes")
        return
    output.say("Saved ", (str(draft.source), "bold"))
    for job in saved[:_MOST_DESCRIBED]:
        slot = next(schedules.coming_of(files, job, files.db.now()), None)
        coming = f", next {wording.distance(at)}" if (at := files.iso(slot)) else ""
        output.say(f"  {job.id} runs {schedules.in_english(job)}{coming}")
    for job in saved:
        for doubt in checking.warnings(job, space.places):
            output.warn(f"{job.id}: {doubt}")
    note_if_unserved(space)
