"""How the daemon starts git, so that it writes nothing, fetches nothing and runs no other program.

What memory asks of a checkout is in `memory/evidence/git.py`.
"""

import os
import subprocess
from pathlib import Path

SECONDS = 5

GIT = (
    *("git", "--no-optional-locks", "--no-replace-objects", "--literal-pathspecs"),
    *("-c", "core.fsmonitor=false", "-c", "protocol.allow=never"),
    # To look at the files, git would start 20 threads, and take every core from the hooks.
    *("-c", "core.preloadIndex=false"),
)
_SETTINGS = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}


def git_environment() -> dict[str, str]:
    # A daemon started from a git hook inherits that one repository's variables.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or "CONFIG" in k}
    return inherited | _SETTINGS


def has_commit(repository: Path, revision: str) -> bool | None:
    """None if git failed."""
    command = [*GIT, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}"]
    try:
        answer = subprocess.run(
            command, cwd=repository, env=git_environment(), capture_output=True, timeout=SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return {0: True, 1: False}.get(answer.returncode)
