"""Which notes bear on a file: those that mention it, and the rules that cover it."""

import os
import posixpath
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Literal

from pathspec import GitIgnoreSpec

from cairn_common.inodes import is_same_file
from cairnd.memory.index.reads import Index
from cairnd.memory.notes.agent_files import (
    IMPORTING,
    INSTRUCTION_FILES,
    INSTRUCTION_NAMES,
    RULE_FOLDERS,
    agents_loading,
)

MOST_IMPORT_HOPS = 4

FoundBy = Literal["citation", "mention", "glob"]

_POINTERS = """
    SELECT f.id, f.path, p.target, p.line
    FROM memory_pointers p CROSS JOIN memory_files f ON f.id = p.file_id
    WHERE p.checkout_id = :checkout AND {test} ORDER BY f.status = 'superseded', f.path, p.ordinal
"""
_IS_MENTION = "role IN ('code', 'link', 'import', 'past')"
_MENTIONING = _POINTERS.format(test=f"{_IS_MENTION} AND target = :path")
# A range can use the index, and '0' is the character after '/'.
_MENTIONING_INSIDE = _POINTERS.format(
    test=f"{_IS_MENTION} AND (:path = '' OR target > :path || '/' AND target < :path || '0')"
)
_GLOBS = _POINTERS.format(test="role = 'glob'")
_IMPORTING = _POINTERS.format(test="role = 'import' AND target = :path")


class Relevance:
    """For one file or folder, which may go by several names."""

    def __init__(self, index: Index, path: str, spellings: Collection[str]) -> None:
        self._index, self._path = index, path
        self._is_folder = os.path.isdir(f"{index.root}/{path}")
        # By file id, in order: why the note was found, and the line that says so.
        self.notes: dict[int, tuple[FoundBy, int]] = {}
        for sql in [_MENTIONING, _MENTIONING_INSIDE] if self._is_folder else [_MENTIONING]:
            for spelling in sorted(spellings):
                for file_id, note, _, line in self._rows(sql, spelling):
                    if note not in spellings:
                        self.notes.setdefault(file_id, ("mention", line))
        self._covering: set[str] = set()
        self._with_globs: set[str] = set()
        for file_id, note, glob, line in self._rows(_GLOBS):
            self._with_globs.add(note)
            if any(self._covers(note, glob, spelling) for spelling in spellings):
                self._covering.add(note)
                self.notes.setdefault(file_id, ("glob", line))

    def loaded_by(self, note: str) -> list[str]:
        """The agents that have read the note by themselves when they work on the file."""
        agents, names = self._loading(note), {note}
        for _ in range(MOST_IMPORT_HOPS):
            names = {row[1] for name in names for row in self._rows(_IMPORTING, name)}
            agents |= {a for name in names for a in self._loading(name) if a in IMPORTING}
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
        return {a for n in (note, *aliases) for a in agents_loading(n, self._path, applies=applies)}

    def _is_for_all(self, note: str) -> bool:
        """Claude loads a rule without `paths` always, and Cursor one that says `alwaysApply`."""
        if ".claude/rules/" in note:
            return note not in self._with_globs
        sql = (
            "SELECT 1 FROM memory_files f JOIN memory_pointers ON file_id = f.id"
            " WHERE f.checkout_id = ? AND path = ? AND role = 'always'"
        )
        return bool(self._index.db.value(sql, (self._index.checkout_id, note)))

    def _covers(self, note: str, glob: str, path: str) -> bool:
        # The globs of a rule folder in a subfolder start at that subfolder.
        tops = (f"/{note}".partition(f"/{folder}/") for folder in RULE_FOLDERS)
        top = next((before for before, found, _ in tops if found), "")
        if not f"/{path}/".startswith(f"{top}/"):
            return False
        spec = _compiled(glob)
        return spec.match_file(path[len(top) :] + "/" * self._is_folder) or spec.match_file(path)

    def _rows(self, sql: str, path: str = "") -> list[tuple[int, str, str, int]]:
        arguments = {"checkout": self._index.checkout_id, "path": path}
        return self._index.db.execute(sql, arguments).fetchall()


@lru_cache(maxsize=2048)
def _compiled(glob: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines([glob])
    except (ValueError, re.error):
        return GitIgnoreSpec.from_lines([])
