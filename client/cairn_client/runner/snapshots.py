"""Sees what a step changed in the working directory, and puts paths back.

Git does the looking, with an index and an object folder of our own, so the repository gains
nothing and its staging area is not disturbed. Files that git ignores are not seen.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cairn_client.api.typed import PathChange
from cairn_client.replacing import replace_file
from cairn_client.runner import records
from cairn_client.runner.git import Git, nul_separated, sendable, with_parents

_HEAD = ".git/HEAD"
_CONFIG = ".git/config"
# The user's own pushes and fetches write these while a run goes on.
_EVERYDAY_SECTIONS = ("branch.", "remote.", "submodule.", "lfs.", "maintenance.")
_PLAIN_FILE = "100644:"
_ABSENT_MODE = "000000"
# These would write in the repository, or refuse a file over its line ends.
_SETTINGS = ("core.splitIndex=false", "core.fsmonitor=false", "core.safecrlf=false")
_OPTIONS = [word for setting in _SETTINGS for word in ("-c", setting)]


class GitInternals:
    """HEAD, hooks, settings and ignore rules at one moment. An agent must leave these alone."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._shared = git.shared_folder()
        self.branch, self.commit = git.branch(), git.head()
        self._settings: dict[str, list[str]] = {}
        for entry in git.entries("config", "--local", "--list", "-z"):
            key, has_value, value = entry.partition("\n")
            if not key.startswith(_EVERYDAY_SECTIONS):
                self._settings.setdefault(key, []).append(value if has_value else "true")
        self._files: dict[str, tuple[int, bytes]] = {}
        hooks = [f".git/hooks/{hook.name}" for hook in (self._shared / "hooks").glob("*")]
        for name in (".git", ".git/info/exclude", *hooks):
            path = self._path_of(name)
            with suppress(OSError):
                if path.is_file():
                    self._files[name] = (path.stat().st_mode, path.read_bytes())

    @property
    def fingerprints(self) -> dict[str, str]:
        states = {
            _HEAD: (self.branch, self.commit),
            _CONFIG: sorted(self._settings.items()),
            **self._files,
        }
        return {
            name: hashlib.sha256(ascii(each).encode()).hexdigest() for name, each in states.items()
        }

    @property
    def link(self) -> str | None:
        """What a worktree's `.git` file holds."""
        return os.fsdecode(self._files[".git"][1]) if ".git" in self._files else None

    def _path_of(self, name: str) -> Path:
        return self._git.directory / name if name == ".git" else self._shared / name[len(".git/") :]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


@dataclass(frozen=True)
class _State:
    tree: str
    # Fingerprints of what no tree can hold: git's own files, an unreadable file, or a nested
    # repository without a commit.
    extras: dict[str, str]
    branch: str | None = None
    commit: str | None = None
    link: str | None = None


class Snapshot:
    """The working directory as it was when this was made, or when `saved` was."""

    def __init__(
        self,
        directory: Path,
        repository: Git | None,
        scratch: Path,
        saved: Mapping[str, Any] | None = None,
    ) -> None:
        self._directory = directory
        self._repository = repository
        self._index = scratch / "index-before"
        self._changes: dict[str, tuple[str | None, str | None]] = {}
        if repository:
            objects = scratch / "objects"
            (objects / "info").mkdir(parents=True, exist_ok=True)
            (objects / "info" / "alternates").write_bytes(bytes(repository.path_of("objects")))
            self._git = repository.with_variables(GIT_OBJECT_DIRECTORY=str(objects))
        else:
            Git(scratch).run("init", "--quiet", "--bare", "stand-in.git")
            private = str(scratch / "stand-in.git")
            self._git = Git(directory, {"GIT_DIR": private, "GIT_WORK_TREE": str(directory)})
        if saved:
            self._before, self._ignored = _State(**saved["before"]), set(saved["ignored"])
            return
        self._index.unlink(missing_ok=True)
        if repository:
            # The user's index spares us reading every file.
            _copy_index(repository.path_of("index"), self._index)
        self._before = self._look(self._index)
        self._ignored = self._git.with_variables(GIT_INDEX_FILE=str(self._index)).ignored_paths()

    def saved(self) -> dict[str, Any]:
        """As JSON. With the same scratch folder, it makes this snapshot again."""
        return {"before": asdict(self._before), "ignored": sorted(self._ignored)}

    def changes(self) -> list[PathChange]:
        index = self._index.with_name("index-after")
        _copy_index(self._index, index)
        before, after = self._before, self._look(index)
        self._changes = {}
        raw = self._git.entries("diff-tree", "-r", "-z", "--no-renames", before.tree, after.tree)
        for facts, path in zip(raw[::2], raw[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = facts[1:].split()
            self._changes[path] = (_fingerprint(old_mode, old_id), _fingerprint(new_mode, new_id))
        old, new = before.extras, after.extras
        for path in {*old, *new}:
            if old.get(path) != new.get(path):
                self._changes[path] = (old.get(path), new.get(path))
        # What an ignore rule had hidden only looks new. It must be neither deleted nor committed.
        self._changes = {
            path: (was, now)
            for path, (was, now) in self._changes.items()
            if was is not None or self._ignored.isdisjoint(with_parents(path))
        }
        return [
            {"path": sendable(path), "before": was, "after": now, "record": self._record_fate(path)}
            for path, (was, now) in sorted(self._changes.items())
        ]

    def _record_fate(self, path: str) -> records.Fate | None:
        sides = self._changes[path]
        # A link or a program is no record, whatever its name.
        if not records.is_record(path) or any(s and not s.startswith(_PLAIN_FILE) for s in sides):
            return None
        blobs = [side and side.removeprefix(_PLAIN_FILE) for side in sides]
        return records.fate_of(
            *(blob and self._git.run("cat-file", "blob", blob) for blob in blobs)
        )

    def restore(self, names: list[str]) -> None:
        """Put back some of the paths that `changes` last gave. Its next call shows the rest."""
        wanted = set(names)
        tracked = []
        for path, (before, _) in self._changes.items():
            if sendable(path) not in wanted:
                continue
            if self._repository and path.split("/")[0] == ".git":
                self._restore_internal(self._repository, path)
            elif before is None:
                self._delete(self._directory / path)
            else:
                tracked.append(path)
        git = self._git.with_variables(GIT_INDEX_FILE=str(self._index))
        git.attempt("checkout-index", "--force", "-z", "--stdin", stdin=nul_separated(tracked))

    def _restore_internal(self, git: Git, name: str) -> None:
        """Restores only the worktree's own files. The user's checkout shares the others."""
        before = self._before
        if name == _HEAD and before.branch and before.commit:
            # The files stay, so what the agent committed becomes uncommitted work again.
            git.run("symbolic-ref", "HEAD", f"refs/heads/{before.branch}")
            git.run("reset", "--quiet", before.commit, "--")
        elif name == ".git" and before.link:
            _remove(git.directory / name)
            (git.directory / name).write_bytes(os.fsencode(before.link))

    def _delete(self, path: Path) -> None:
        with suppress(OSError):
            _remove(path)
            while (path := path.parent) != self._directory:
                path.rmdir()

    def _look(self, index: Path) -> _State:
        git = self._git.with_variables(GIT_INDEX_FILE=str(index))
        unrecorded = []
        added = git.attempt(*_OPTIONS, "add", "--all", "--ignore-errors")
        if added.returncode == 1:
            unrecorded = sorted(git.untracked(or_modified=True))
        elif added.returncode:
            git.run(*_OPTIONS, "add", "--all")
        tree, extras = git.run(*_OPTIONS, "write-tree"), dict.fromkeys(unrecorded, "unrecorded")
        if self._repository is None:
            return _State(tree, extras)
        own = GitInternals(self._repository)
        return _State(tree, extras | own.fingerprints, own.branch, own.commit, own.link)


class OpenTurn:
    """The snapshot of a turn that is not yet held to its boundary. It outlives its runner.

    It lies in the worktree's own part of `.git`, and so goes when the worktree does.
    """

    def __init__(self, worktree: Git) -> None:
        self._git = worktree
        self._folder = worktree.path_of("cairn-turn")
        self._file = self._folder / "turn.json"

    def begin(self, phase: str) -> Snapshot:
        self.close()
        snapshot = Snapshot(self._git.directory, self._git, self._folder)
        replace_file(self._file, [json.dumps({"phase": phase, **snapshot.saved()}).encode()])
        return snapshot

    def find(self) -> tuple[str, Snapshot] | None:
        """The phase and the snapshot of a turn that was cut short."""
        if not self._file.exists():
            return None
        saved = json.loads(self._file.read_bytes())
        return saved["phase"], Snapshot(self._git.directory, self._git, self._folder, saved)

    def close(self) -> None:
        self._file.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)


def _copy_index(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    if source.exists():
        shutil.copy2(source, target)  # Git trusts an entry only if it is older than the index.


def _fingerprint(mode: str, object_id: str) -> str | None:
    return None if mode == _ABSENT_MODE else f"{mode}:{object_id}"
