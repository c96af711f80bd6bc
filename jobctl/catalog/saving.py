"""Writes job files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from jobctl.errors import InvalidInput, JobctlError
from jobctl.model.job import SECRETS
from jobctl.system.files import sync_directory, write_atomically

_LONGEST_NAME = 255


def path_of(jobs_dir: str, job_id: str) -> str:
    if len(os.fsencode(name := f"{job_id}.toml")) > _LONGEST_NAME:
        raise InvalidInput(f"the id {job_id!r} is too long to be a file's name")
    return os.path.join(jobs_dir, name)


def render(keys: Mapping[str, Any]) -> str:
    try:
        text = tomli_w.dumps({key: value for key, value in keys.items() if value is not None})
        text.encode()
    except UnicodeError:
        raise InvalidInput("the job holds text that is not valid UTF-8") from None
    except TypeError as error:
        raise InvalidInput(f"the job cannot be saved as TOML: {error}") from None
    return text


def write(path: str, keys: Mapping[str, Any], *, replace: bool) -> None:
    text = render(keys)
    is_secret = "://" in text or any(keys.get(key) for key in SECRETS)
    try:
        os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
        write_atomically(Path(path), text.encode(), 0o600 if is_secret else 0o644, replace=replace)
    except FileExistsError:
        raise InvalidInput(f"{path} exists already") from None
    except OSError as error:
        raise JobctlError(f"cannot write {path}: {error.strerror}") from None


def delete(path: str) -> None:
    try:
        os.unlink(path)
        sync_directory(Path(path).parent)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise JobctlError(
            f"cannot delete {path}: {error.strerror}; pause the job instead"
        ) from None
