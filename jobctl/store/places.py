"""Where jobs, state and settings are, and the layout of the state directory."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from jobctl.errors import InvalidInput, StoreError
from jobctl.system.files import write_atomically

SYSTEM_STATE = "/var/lib/jobctl"


@dataclass(frozen=True, slots=True)
class Places:
    jobs_dir: str
    state_dir: str
    config: str
    database: str | None
    timezone: str  # the daemon's zone, which a shell's TZ must not change
    path: str = os.defpath  # the daemon's PATH, which its jobs inherit

    @property
    def shared(self) -> Path:
        """The ledger, which the `group` setting opens to other accounts."""
        return Path(self.state_dir, "ledger")

    @property
    def bells(self) -> Path:
        """Open to the group too, but beside the ledger, where no guest can swap it for a link."""
        return Path(self.state_dir, "bells")

    @property
    def private(self) -> Path:
        """What says which commands run, and secrets. Only the owner gets in."""
        return Path(self.state_dir, "private")

    @property
    def runners(self) -> Path:
        return self.private / "runners"

    @property
    def status(self) -> Path:
        return self.shared / "daemon.json"

    def prepare(self) -> bool:
        """Create what is missing. True if this account owns the state, False for a guest."""
        try:
            if not self.runners.is_dir() and not self._belongs_to_another():
                Path(self.state_dir).mkdir(0o700, parents=True, exist_ok=True)
                for directory in self.private, self.shared, self.bells:
                    directory.mkdir(0o700, exist_ok=True)
                self.open_to(None)
                self.runners.mkdir(0o700, exist_ok=True)
            if not self._belongs_to_another():
                self.shared.mkdir(0o700, exist_ok=True)
                self.bells.mkdir(0o700, exist_ok=True)
                return True
            os.listdir(self.shared)
        except OSError as error:
            raise StoreError(
                f"cannot use the state directory {self.state_dir}: {error.strerror}"
            ) from None
        return False

    def _belongs_to_another(self) -> bool:
        return self.private.exists() and self.private.stat().st_uid != os.geteuid()

    def open_to(self, group: str | None) -> None:
        """Make the ledger writable for one group, or for the owner alone."""
        import grp

        try:
            gid = grp.getgrnam(group).gr_gid if group else -1
        except KeyError:
            raise InvalidInput(f"group = {group!r}: this host has no such group") from None
        modes = {self.shared: 0o2770, self.bells: 0o2770}
        modes |= dict.fromkeys(self.shared.iterdir(), 0o660)
        if group or set(os.listdir(self.state_dir)) <= {"bells", "ledger", "private", "lost+found"}:
            modes[Path(self.state_dir)] = 0o750  # but not a directory of other things
        for path, mode in modes.items():
            # What a guest created is the guest's to change, and may be a link.
            with contextlib.suppress(FileNotFoundError, NotImplementedError):
                if path.lstat().st_uid == os.geteuid():
                    os.chown(path, -1, gid, follow_symlinks=False)
                    os.chmod(path, mode if group else mode & 0o700, follow_symlinks=False)

    def remember(self) -> None:
        """Record the daemon's places, which other commands then use by default."""
        if served(self.state_dir) != self:
            write_atomically(self.private / "served.json", json.dumps(asdict(self)).encode())


def served(state_dir: str) -> Places | None:
    """The places that this state's daemon last used."""
    try:
        record = Path(state_dir, "private", "served.json")
        if record.stat().st_uid != os.geteuid():
            return None
        return Places(**json.loads(record.read_bytes()) | {"state_dir": state_dir})
    except OSError, ValueError:
        return None
