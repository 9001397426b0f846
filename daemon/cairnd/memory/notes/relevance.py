"""Which notes bear on a file: those that mention it, and the rules that cover it."""

import os
import posixpath
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Literal

from pathspec import GitIgnoreSpec

from cairn_common.inodes import is_same_file
from cairnd.memory.index.pointers import MENTION_ROLES, pointers_to
from cairnd.memory.index.reads import Index
from cairnd.memory.notes.agent_files import (
    INSTRUCTION_FILES,
    INSTRUCTION_NAMES,
    RULE_FOLDERS,
    agent_of_rule,
    agents_loading,
    follows_imports,
)

MOST_IMPORT_HOPS = 4

FoundBy = Literal["citation", "mention", "glob"]


class Relevance:
    """For one file or folder, which may go by several names."""

    def __init__(self, index: Index, path: str, spellings: Collection[str]) -> None:
        self._index, self._path = index, path
        self._is_folder = os.path.isdir(f"{index.root}/{path}")
        # By file id, in order: the note's path, why it was found, and the line that says so.
        self.notes: dict[int, tuple[str, FoundBy, int]] = {}
        targets = [(spelling, False) for spelling in sorted(spellings)]
        if self._is_folder:
            targets += [(f"{spelling}/".lstrip("/"), True) for spelling in sorted(spellings)]
        for target, as_prefix in targets:
            rows = pointers_to(index, target, *MENTION_ROLES, as_prefix=as_prefix)
            for file_id, note, _, line in rows:
                if note not in spellings:
                    self.notes.setdefault(file_id, (note, "mention", line))
        self._covering: set[str] = set()
        self._with_globs: set[str] = set()
        for file_id, note, glob, line in pointers_to(index, "", "glob", as_prefix=True):
            self._with_globs.add(note)
            if any(
                covers(note, glob, spelling, is_folder=self._is_folder) for spelling in spellings
            ):
                self._covering.add(note)
                self.notes.setdefault(file_id, (note, "glob", line))

    def loaded_by(self, note: str) -> list[str]:
        """The agents that have read the note by themselves when they work on the file."""
        agents, names = self._loading(note), {note}
        for _ in range(MOST_IMPORT_HOPS):
            names = {row[1] for name in names for row in pointers_to(self._index, name, "import")}
            agents |= {a for name in names for a in self._loading(name) if follows_imports(a, name)}
        return sorted(agents)

    def _loading(self, note: str) -> set[str]:
        root, folder = self._index.root, posixpath.dirname(note)
        others = [posixpath.join(base, name) for base in {"", folder} for name in INSTRUCTION_NAMES]
        aliases = [
            n
            for n in (*others, *INSTRUCTION_FILES)
            if is_same_file(f"{root}/{n}", f"{root}/{note}")
        ]
        applies = note in self._covering or self._is_for_all(note)
        loading = (agents_loading(root, n, self._path, applies=applies) for n in (note, *aliases))
        return {agent for agents in loading for agent in agents}

    def _is_for_all(self, note: str) -> bool:
        """A rule is if it says `alwaysApply`, or for some agents if it has no globs."""
        if (agent := agent_of_rule(note)) and agent.loads_rules_without_globs:
            return note not in self._with_globs
        return any(row[1] == note for row in pointers_to(self._index, "", "always", as_prefix=True))


def covers(rule: str, glob: str, path: str, *, is_folder: bool = False) -> bool:
    # The globs of a rule folder in a subfolder start at that subfolder.
    tops = (f"/{rule}".partition(f"/{folder}/") for folder in RULE_FOLDERS)
    top = next((before for before, found, _ in tops if found), "")
    if not f"/{path}/".startswith(f"{top}/"):
        return False
    spec = glob_matcher(glob)
    return spec.match_file(path[len(top) :] + ("/" if is_folder else "")) or spec.match_file(path)


@lru_cache(maxsize=2048)
def glob_matcher(glob: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines([glob])
    except (ValueError, re.error):
        return GitIgnoreSpec.from_lines([])
