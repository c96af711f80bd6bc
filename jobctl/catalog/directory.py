"""Which entries of the jobs directory count, and which must not be trusted."""

import os
import stat

from jobctl.errors import InvalidInput
from jobctl.system.files import stamp_of


def why_ignored(name: str) -> str | None:
    if name.startswith((".", "_")):
        return f"its name starts with {name[0]!r}"
    return None if name.endswith((".toml", ".py")) else "its name does not end in .toml or .py"


def scan(jobs_dir: str) -> tuple[dict[str, int], list[str]]:
    """The stamp of each file that may hold jobs (0 for a dangling link), and the links' names."""
    stamps, links = {}, []
    try:
        descriptor = os.open(jobs_dir, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return {}, []
    except OSError as error:
        raise InvalidInput(f"cannot read the jobs directory {jobs_dir}: {error.strerror}") from None
    try:
        for entry in os.scandir(descriptor):
            if not why_ignored(name := entry.name):
                if entry.is_symlink():
                    links.append(name)
                try:
                    if not stat.S_ISDIR((status := entry.stat()).st_mode):
                        stamps[name] = stamp_of(status)
                except OSError:
                    if entry.is_symlink():
                        stamps[name] = 0
    finally:
        os.close(descriptor)
    return stamps, links


def access(jobs_dir: str) -> tuple[bool, int]:
    """Whether everyone can write in the directory, and who owns it."""
    try:
        status = os.stat(jobs_dir)
        is_open = bool(status.st_mode & stat.S_IWOTH) and not _is_read_only_volume(jobs_dir)
    except OSError:
        return False, 0
    return is_open, status.st_uid


def _is_read_only_volume(path: str) -> bool:
    """Such as a Kubernetes ConfigMap, whose top directory has mode 777."""
    return os.path.ismount(path) and bool(os.statvfs(path).f_flag & os.ST_RDONLY)


class Unsafe(InvalidInput):
    """Someone else could have put a command there."""


def refuse_open_directory(jobs_dir: str) -> int:
    """Returns its owner."""
    is_open, owner = access(jobs_dir)
    if is_open:
        raise Unsafe(f"everyone can write in {jobs_dir}; run chmod o-w on it")
    return owner


def refuse_if_unsafe(path: str, jobs_dir: str | None = None) -> None:
    """A job file is judged together with its directory."""
    owner = refuse_open_directory(jobs_dir) if jobs_dir else None
    try:
        status = os.stat(path)
    except OSError as error:
        dangles = isinstance(error, FileNotFoundError) and os.path.islink(path)
        why = f"it links to {os.readlink(path)}, which is missing" if dangles else error.strerror
        raise InvalidInput(f"cannot be read: {why}") from None
    if not stat.S_ISREG(status.st_mode):
        if path != os.devnull:
            raise InvalidInput("it is not a regular file")
    elif status.st_mode & stat.S_IWOTH:
        raise Unsafe("everyone can write this file; run chmod o-w on it")
    elif jobs_dir and os.geteuid() == 0 and status.st_uid not in (0, owner):
        raise Unsafe(f"it belongs to uid {status.st_uid}, not to root or the directory's owner")
