"""A checkout's instruction files as they are today, whether or not its memory includes them."""

import os
import time
import tomllib
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.git import Git, is_large, repository_state
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.index.pointers import Note
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import CONFIG, default_id, is_in_records
from cairnd.memory.notes.agent_files import (
    INSTRUCTION_FILES,
    INSTRUCTION_NAMES,
    RULE_FOLDERS,
    instruction_files_among,
    is_instruction_file,
)
from cairnd.memory.notes.discovery import ADOPTS_LATER_FILES, NOT_OURS, include_of_instructions
from cairnd.memory.notes.mentions import Mention, Place
from cairnd.memory.notes.present import Present
from cairnd.memory.notes.relevance import MOST_IMPORT_HOPS

SECONDS = 60
# A listing walks the whole tree, which in a large checkout is too slow after each git command.
REST_SECONDS = 300
MOST_CONFIG_VERSIONS = 20

_NOT_OURS = GitIgnoreSpec.from_lines(
    [*NOT_OURS, "node_modules/", "assets/", "samples/", "example/", "archive/", "archived/"]
)
_PROSE = (".md", ".mdc", ".mdx", ".markdown", ".txt")


class _PastOfConfig(NamedTuple):
    """What git has of cairn.toml."""

    includes: list[str]
    first_commit: str | None


class Instructions:
    """It blocks on files and on git, so call it on a thread."""

    def __init__(self, root: str, mentions_of: Callable[[Note, Present], list[Mention]]) -> None:
        self._root, self._mentions_of = root, mentions_of
        # Those that git does not ignore, and the repository's state when it listed them.
        self.listed: list[str] = []
        self._listed_at: object = ()
        self._rests_until = 0.0
        self._past: tuple[str | None, _PastOfConfig] = None, _PastOfConfig([], None)

    def list_files(self, *, afresh: bool) -> None:
        is_resting = time.monotonic() < self._rests_until and is_large(self._root)
        if afresh or not (is_resting or self._listed_at == repository_state(self._root)):
            with suppress(Unverifiable, NoAnswer):
                git = Git(self._root, SECONDS)
                found = instruction_files_among(git.files())
                self.listed = sorted(path for path in found if not _is_sample(path))
                self._listed_at, self._rests_until = git.state, time.monotonic() + REST_SECONDS

    def implied_includes(self, scope: Scope, adopted: Collection[str]) -> list[str]:
        """What a second `cairn init` would include, were there no cairn.toml.

        The places at the top are named even while they are empty, so that they are watched.
        Nothing is adopted where `cairn init` ran elsewhere. There git tells which files came later.
        """
        if (adopted and ADOPTS_LATER_FILES not in adopted) or scope.problems:
            return []
        git = Git(self._root, SECONDS)
        rules = (f"{folder}/any.md" for folder in RULE_FOLDERS)
        paths = [*INSTRUCTION_NAMES, *INSTRUCTION_FILES, *rules, *self.listed]
        if not adopted:
            paths = self._later_than_config(scope, git)
        includes: dict[str, bool] = {}
        for path in paths:
            if (glob := include_of_instructions(path)) and glob not in includes:
                is_decided = scope.holds_file(path) or self._is_left_out(path, scope, adopted, git)
                includes[glob] = not is_decided
        return [glob for glob, is_implied in includes.items() if is_implied]

    def find(self, adopted: Collection[str], *, is_thorough: bool) -> dict[Note, set[str]]:
        """Each with the names under which it is loaded: its own, links to it, and its importers'.

        `adopted` has the includes that `cairn init` wrote. Unless it is thorough, a new file below
        the top is found only once git has done something.
        """
        present = Present(Worktree(self._root, SECONDS))
        git = present.tree.git
        self.list_files(afresh=is_thorough)
        # Those at the top count even if git ignores them.
        paths = {*self.listed, *INSTRUCTION_FILES}
        with suppress(OSError):
            paths.update(filter(is_instruction_file, os.listdir(self._root)))
        scope = Scope(self._root)
        names: dict[str, set[str]] = {}
        level = {path: {path} for path in paths}
        for _ in range(MOST_IMPORT_HOPS + 1):
            imported: dict[str, set[str]] = {}
            for path, own in level.items():
                real = _real_file(present, path)
                if real is None or own <= names.get(real, set()):
                    continue
                if any(self._is_left_out(each, scope, adopted, git) for each in {path, real}):
                    continue
                names.setdefault(real, set()).update(own)
                for mention in self._mentions_of(Note("", real), present):
                    if mention.kind == "import" and isinstance(mention.target, Place):
                        for file in filter(_is_prose, mention.target.readings):
                            imported.setdefault(file, set()).update(own)
            level = imported
        return {
            Note(default_id(path), path, is_imported=not is_instruction_file(path)): own
            for path, own in sorted(names.items())
        }

    def _is_left_out(self, path: str, scope: Scope, adopted: Collection[str], git: Git) -> bool:
        """Whether the user has excluded it, or has removed its include."""
        if scope.excludes(path):
            return True
        if scope.holds_file(path) or not os.path.exists(f"{self._root}/{CONFIG}"):
            return False
        return _scope_of(self._root, *adopted, *self._config_in(git).includes).holds_file(path)

    def _later_than_config(self, scope: Scope, git: Git) -> list[str]:
        """Those whose include would have found nothing when cairn.toml was first committed."""
        paths = [p for p in self.listed if include_of_instructions(p) and not scope.holds_file(p)]
        with suppress(Unverifiable, NoAnswer):
            if paths and (first := self._config_in(git).first_commit):
                passed_over = _includes_of_files_at(self._root, first)
                return [path for path in paths if include_of_instructions(path) not in passed_over]
        return []

    def _config_in(self, git: Git) -> _PastOfConfig:
        with suppress(Unverifiable, NoAnswer):
            if self._past[0] != (state := str(git.state)):
                self._past = state, _past_of_config(git)
        return self._past[1]


@lru_cache(maxsize=8)
def _scope_of(root: str, *includes: str) -> Scope:
    return Scope(root, {"include": [*includes]})


def _past_of_config(git: Git) -> _PastOfConfig:
    globs: set[str] = set()
    commits = [commit for commit, _ in git.commits_to(CONFIG, MOST_CONFIG_VERSIONS)]
    try:
        for commit in commits:
            with suppress(ValueError):  # It is not TOML, or has a glob that is none.
                if found := git.read(f"{commit}:./{CONFIG}"):
                    listed = tomllib.loads(found.data.decode()).get("include", [])
                    own = [*map(str, listed if isinstance(listed, list) else [listed])]
                    GitIgnoreSpec.from_lines(f"/{glob}" for glob in own)
                    globs.update(own)
    finally:
        git.close()
    return _PastOfConfig(sorted(globs), commits[-1] if commits else None)


@lru_cache(maxsize=32)
def _includes_of_files_at(root: str, commit: str) -> set[str | None]:
    files = instruction_files_among(Git(root, SECONDS).files_at(commit))
    return {*map(include_of_instructions, files)}


def _real_file(present: Present, path: str) -> str | None:
    """None if there is none, or if a link leads out of the checkout."""
    with suppress(Unverifiable):
        real = present.tree.real_path(path)
        return (
            real if real.isprintable() and os.path.isfile(f"{present.tree.root}/{real}") else None
        )
    return None


def _is_sample(path: str) -> bool:
    """A skill may well be called `test`, so only the folders above the agent's own count."""
    above = f"/{path}".partition("/.")[0]
    return is_in_records(path) or _NOT_OURS.match_file(f"{above.lstrip('/')}/x")


def _is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE) and not is_in_records(path)
