"""Where Claude Code keeps its own memory of a project."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

# A longer name is cut to this, and given a hash that is not specified.
NAME_CHARACTERS = 200
TRANSCRIPTS_READ = 5
LINES_READ = 20


def folders(transcripts: str, project: str) -> list[str]:
    """All worktrees of a repository share one memory."""
    projects = Path(transcripts)
    if moved := _moved_folder(projects.parent / "settings.json"):
        return [moved]
    name = _name_of(project)
    is_cut = len(name) > NAME_CHARACTERS
    found = projects.glob(f"{name[:NAME_CHARACTERS]}*") if is_cut else [projects / name]
    wanted = []
    for folder in found:
        # The name is lossy: /a/b-c and /a/b/c have the same. Its transcripts tell whose it is.
        owners = {*_working_folders(folder)}
        if project in owners or not (is_cut or name in map(_name_of, owners)):
            wanted.append(f"{folder}/memory")
    return wanted


def _name_of(project: str) -> str:
    # It counts as JavaScript does, where an emoji is two characters.
    return re.sub("[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", project)


def _moved_folder(settings: Path) -> str | None:
    """Only the user's settings count: nothing in a repository makes Cairn read outside it."""
    with suppress(OSError, ValueError):
        match json.loads(settings.read_bytes()):
            case {"autoMemoryDirectory": str(folder)} if folder.startswith(("/", "~/")):
                return os.path.normpath(os.path.expanduser(folder))
    return None


def _working_folders(folder: Path) -> Iterator[str]:
    with suppress(OSError):
        for transcript in islice(folder.glob("*.jsonl"), TRANSCRIPTS_READ):
            with transcript.open("rb") as lines:
                for line in islice(lines, LINES_READ):
                    with suppress(ValueError):
                        match json.loads(line):
                            case {"cwd": str(cwd)}:
                                yield cwd
                                break
