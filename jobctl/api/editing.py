"""Changes a job's file by way of a draft, which takes its place only when it loads."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from jobctl.api import jobs
from jobctl.api.workspace import Workspace
from jobctl.catalog import clashes
from jobctl.catalog.defining import Surroundings
from jobctl.catalog.loading import load
from jobctl.errors import InvalidInput, JobctlError
from jobctl.model.job import SECRETS, Definition, Job
from jobctl.store import listings
from jobctl.system.files import sync_directory


def _source(space: Workspace, job_id: str) -> Path:
    jobs.select(space, [job_id])
    listed = listings.of_job(space.db, job_id)
    for each in listed:
        if each.node == space.local.node_name:
            return Path(each.source)
    raise JobctlError(f"{job_id!r} is defined on the node {listed[0].node}; edit it there")


class Draft:
    """It lies in a hidden subdirectory, as well guarded as the file and under the same name."""

    def __init__(self, space: Workspace, job_id: str) -> None:
        space.sync()
        self._space, self.source = space, _source(space, job_id)
        if not self.source.exists():
            raise JobctlError(f"{self.source} is gone; `jobctl remove` forgets the job")
        self._original, self._status = self.source.read_bytes(), self.source.stat()
        try:
            folder = tempfile.mkdtemp(prefix=".edit-", dir=self.source.parent)
        except OSError as error:
            raise JobctlError(f"cannot write in {self.source.parent}: {error.strerror}") from None
        self.path = Path(folder, self.source.name)
        self.path.touch(0o600)
        self.path.write_bytes(self._original)

    @property
    def is_changed(self) -> bool:
        return self.path.exists() and self.path.read_bytes() != self._original

    def discard(self) -> None:
        shutil.rmtree(self.path.parent, ignore_errors=True)

    def _like_the_original(self, path: Path, mode: int) -> None:
        with contextlib.suppress(PermissionError):
            os.chown(path, self._status.st_uid, self._status.st_gid)
        path.chmod(mode & ~stat.S_IWOTH)

    def _load(self) -> dict[str, Definition]:
        """From a copy, because a module needs its helpers beside it and may run as another user."""
        places, config = self._space.places, self._space.local.config
        with tempfile.TemporaryDirectory(prefix=".check-", dir=self.source.parent) as folder:
            copy = Path(folder, self.source.name)
            copy.touch(0o600)
            copy.write_bytes(self.path.read_bytes())
            self._like_the_original(copy, stat.S_IMODE(self._status.st_mode))
            if copy.suffix == ".py":
                for sibling in self.source.parent.iterdir():
                    if sibling.name not in (copy.name, "__pycache__"):
                        Path(folder, sibling.name).symlink_to(sibling)
                os.chmod(folder, 0o755)
            around = Surroundings(places.jobs_dir, places.timezone, config)
            [loaded] = [
                e for some in load([str(copy)], around, config.import_timeout) for e in some
            ]
        if loaded.error:
            raise InvalidInput(loaded.error.replace(folder, places.jobs_dir))
        if not loaded.jobs:
            raise InvalidInput("the file defines no job; to delete a job, use `jobctl remove`")
        return loaded.jobs

    def _vet(self) -> dict[str, Definition]:
        self._space.sync()
        defined, known, source = self._load(), self._space.local.jobs, str(self.source)

        def elsewhere(job_id: str) -> Definition | None:
            definition: Definition | None = known.get(job_id)
            return definition if definition and definition["source"] != source else None

        clash = clashes.second_definition(
            defined, source, lambda job_id: (elsewhere(job_id) or {}).get("source")
        )
        if clash := clash or clashes.hook_cycle(defined, elsewhere):
            raise InvalidInput(clash)
        return defined

    def save(self) -> list[Job]:
        """Returns the file's jobs. After InvalidInput, the draft can be mended and saved again."""
        defined, mode = self._vet(), stat.S_IMODE(self._status.st_mode)
        if not self.source.exists() or self.source.read_bytes() != self._original:
            raise JobctlError(f"{self.source} was changed by someone else meanwhile")
        defaults = self._space.local.config.defaults
        if self.source.suffix == ".toml" and any(
            keys.get(key) != defaults.get(key) for keys in defined.values() for key in SECRETS
        ):
            mode &= 0o700 if mode & stat.S_IROTH else 0o770  # 0640 was someone's choice
        self._replace(self.source.resolve(), mode)
        self.discard()
        self._space.sync(whole={self.source.name})
        saved = self._space.local.jobs.select(defined)
        return [Job(**saved[job_id]) for job_id in defined if job_id in saved]

    def _replace(self, target: Path, mode: int) -> None:
        """Owner and mode are set first: the daemon may look at any moment."""
        try:
            with tempfile.NamedTemporaryFile(
                prefix=".", dir=target.parent, delete_on_close=False
            ) as file:
                file.write(self.path.read_bytes())
                file.flush()
                self._like_the_original(Path(file.name), mode)
                os.fsync(file.fileno())
                os.replace(file.name, target)
            sync_directory(target.parent)
        except OSError as error:
            raise JobctlError(f"cannot write {target}: {error.strerror}") from None
