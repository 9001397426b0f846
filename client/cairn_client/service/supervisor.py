"""What systemd and launchd have in common."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from cairn_client.errors import CairnError
from cairn_common.places import Places

COMMAND_SECONDS = 120


class Supervisor(ABC):
    name: str

    @abstractmethod
    def files(self, command: Sequence[str], places: Places) -> dict[Path, bytes]:
        """The shipped files with their paths filled in, by where they belong."""

    @abstractmethod
    def serves(self, file: Path, places: Places) -> bool:
        """Does the first of the installed files name this data folder?"""

    @abstractmethod
    def enable(self, files: Sequence[Path]) -> None:
        """Load the files, and start the daemon now and at every login."""

    @abstractmethod
    def disable(self) -> None: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def state(self) -> str:
        """The manager's own word for the service's state."""

    def forget(self) -> None:  # noqa: B027
        """Called once the files are gone."""

    def shipped(self, file_name: str) -> bytes:
        here = Path(__file__).parent
        packaged = here / self.name
        folder = packaged if packaged.is_dir() else here.parents[2] / self.name  # a checkout
        return (folder / file_name).read_bytes()


def run_tool(*command: str, defaults: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=(defaults or {}) | os.environ,
            timeout=COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CairnError(f"cannot run {command[0]}: {error}") from None
    if done.returncode:
        raise CairnError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout.strip()
