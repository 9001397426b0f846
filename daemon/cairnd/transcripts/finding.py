"""Where transcripts lie in a folder, for an import by hand and for following alike."""

import os
from fnmatch import fnmatchcase
from pathlib import PurePath

from cairn_agents import AGENTS

_OWN_NAMES = [agent.transcript_name for agent in AGENTS.values() if agent.transcript_name]
_COMPANIONS = {
    os.path.basename(agent.transcripts): agent.transcript_companions
    for agent in AGENTS.values()
    if agent.transcripts and agent.transcript_companions
}


def is_transcript(path: str) -> bool:
    """By its name. Only these can be followed."""
    name = os.path.basename(path)
    return name.endswith((".jsonl", ".jsonl.zst")) or any(fnmatchcase(name, n) for n in _OWN_NAMES)


def with_companions(folder: str) -> tuple[str, list[str] | None]:
    """The folder to watch in order to follow this one, and the names in it, unless all count."""
    parent, name = os.path.split(folder)
    return (parent, [name, *_COMPANIONS[name]]) if name in _COMPANIONS else (folder, None)


def is_worth_a_look(root: str, path: str) -> bool:
    """Whether a file or a folder under `root` may be a transcript, or lead to one."""
    folder, name = os.path.split(path)
    for agent in AGENTS.values():
        if name in agent.beside_transcript and _holds(folder, agent.transcript_name or ""):
            return False
    if not os.path.islink(path):
        return True
    # A link is followed, unless it leads back to where the search has been.
    target = PurePath(os.path.realpath(path))
    passed = [each for each in PurePath(path).parents if each.is_relative_to(root)]
    return not any(PurePath(os.path.realpath(each)).is_relative_to(target) for each in passed)


def _holds(folder: str, pattern: str) -> bool:
    try:
        return any(fnmatchcase(name, pattern) for name in os.listdir(folder))
    except OSError:
        return False
