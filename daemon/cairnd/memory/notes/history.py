"""Tells from a stretch of git's history whether a mention was true once, and what ended that.

Time is a commit's position in the stretch, the oldest first. What is not committed comes last.
"""

import os
import posixpath
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from cairn_common.decoding import decode
from cairnd.memory.evidence.errors import GitFailed, Unverifiable
from cairnd.memory.evidence.git import NOT_FETCHED, FileChange
from cairnd.memory.evidence.git_process import GitObject
from cairnd.memory.evidence.worktree import new_name
from cairnd.memory.index.pointers import Note
from cairnd.memory.layout import is_within, with_folders
from cairnd.memory.notes.agent_files import (
    instruction_files_among,
    is_loaded_at_start,
    is_procedure,
)
from cairnd.memory.notes.mentions import Mention, Place
from cairnd.memory.notes.present import MOST_BYTES, Paths, Present, as_files
from cairnd.memory.notes.signs import Search, Sign, renamed

MOST_RENAMES = 8
# Of the files that declared a thing, so many are asked for the commit that took it out.
MOST_WITNESSES = 4
BEFORE_ALL = -1
LINKS = ("link", "import")
_INSTALLS = re.compile(r"/(?:add|install|setup|enable)\b")


class Fate(NamedTuple):
    reason: str
    # None while the change is not committed.
    commit: str | None = None
    now: str | None = None
    # The path that it had, or the file that declared it.
    was: str = ""
    # Only a part of the folder went to `now`.
    is_split: bool = False


class Age(NamedTuple):
    """When a mention was written, and when its line took its present wording."""

    mention: int
    line: int


class _End(NamedTuple):
    time: int
    fate: Fate
    # The deleted paths that it may mean.
    paths: Sequence[str] = ()
    # For what files declare: the first and last time of each version that is known to have it.
    lives: Sequence[tuple[int, int]] = ()


class History:
    def __init__(self, present: Present, changes: Iterable[FileChange]) -> None:
        """`changes` has the oldest first."""
        self._present, self._git = present, present.tree.git
        self._by_path: dict[str, list[tuple[int, FileChange]]] = defaultdict(list)
        # The last deletion of each file, or of a file in each folder.
        self._deleted: dict[str, tuple[int, str | None]] = {}
        self._seconds: list[int] = []
        self._commits: list[str | None] = []
        last: str | None = ""
        for change in changes:
            if change.commit != last:
                last = change.commit
                self._seconds.append(change.seconds)
                self._commits.append(change.commit)
            time = len(self._seconds) - 1
            self._by_path[change.path].append((time, change))
            if change.letter == "D":
                self._deleted |= dict.fromkeys(with_folders([change.path]), (time, change.commit))

    def has_changed(self, path: str) -> bool:
        return path in self._by_path or path in self._deleted

    def outdates(self, fate: Fate) -> bool:
        """Whether the new name that it gives may be an old one by now."""
        return fate.now is not None and (fate.now in self._deleted or fate.was in self._by_path)

    def written(self, notes: Mapping[Note, Sequence[Mention]]) -> dict[tuple[Note, Mention], Age]:
        times: dict[tuple[Note, Mention], int] = {}
        instructions = instruction_files_among(self._by_path)
        for note, mentions in notes.items():
            paths = {note.path} if note.text is None and not os.path.isabs(note.path) else set()
            if is_loaded_at_start(note.path):  # AGENTS.md was often CLAUDE.md once.
                folder = posixpath.dirname(note.path)
                paths.update(p for p in instructions if posixpath.dirname(p) == folder)
            texts = {m.written for m in mentions}
            since = [self._since(texts, path) for path in paths if texts]
            for m in mentions:
                known = [each[m.written] for each in since if m.written in each]
                times[note, m] = min(known) if known else self._time_of_saving(note)
        # A note that was moved, split or copied is as old as its lines are.
        rows = {mention.row.strip() for _, mention in times}
        row_times: dict[str, int] = {}
        names = {posixpath.basename(note.path) for note in notes}
        namesakes = (path for path in self._by_path if posixpath.basename(path) in names)
        for path in {*instructions, *namesakes} if rows else ():
            for time, text in self._versions(path):
                for row in rows.intersection(map(str.strip, text.split("\n"))):
                    row_times[row] = min(time, row_times.get(row, time))
        ages = {}
        for (note, m), time in times.items():
            line = row_times.get(m.row.strip(), time)
            ages[note, m] = Age(min(time, line), line)
        return ages

    def _since(self, texts: Collection[str], path: str) -> dict[str, int]:
        """When each last came into the file. One that left and came back may mean another thing."""
        since: dict[str, int] = {}
        held: set[str] = set()
        for time, version in self._versions(path):
            before, held = held, {text for text in texts if text in version}
            since |= dict.fromkeys(held - before, time)
        return since

    def _versions(self, path: str) -> Iterator[tuple[int, str]]:
        changes = self._by_path.get(path, [])
        yield BEFORE_ALL, self._text(changes[0][1].old if changes else f"HEAD:./{path}")
        yield from ((time, self._text(change.new)) for time, change in changes if change.commit)

    def _time_of_saving(self, note: Note) -> int:
        """For lines that git does not have: the time of the first commit since they were saved."""
        saved = note.written_at
        if saved is None:
            with suppress(OSError):
                saved = os.path.getmtime(os.path.join(self._git.root, note.path))
        later = (time for time, at in enumerate(self._seconds) if at >= int(saved or 0))
        return next(later, len(self._seconds))

    def fates(self, ages: Mapping[tuple[Note, Mention], Age]) -> dict[tuple[Note, Mention], Fate]:
        """For those whose thing was there when they were written. It may be elsewhere now.

        What came only later is not what the line meant: it was an example, or a file to be made.
        """
        ends = self._ends({(m.target, age.mention) for (_, m), age in ages.items()})
        return {
            (note, m): end.fate
            for (note, m), age in ages.items()
            if (end := ends.get(m.target))
            # A link is never an example, so it is dead whenever its file went.
            and (m.kind in LINKS or self._was_meant(note, m, age, end))
        }

    def _was_meant(self, note: Note, mention: Mention, age: Age, end: _End) -> bool:
        # A skill may put in place what it names. Its own name may say so, or that it was edited
        # along with the removal and kept the mention. Then only a rename outdates it.
        # What it tells an agent to run must be there in any case.
        if is_procedure(note.path) and not end.fate.now and mention.kind not in ("task", "command"):
            edits = (time for time, change in self._by_path.get(note.path, ()) if change.commit)
            if _INSTALLS.search(note.path) or end.time in edits:
                return False
        was_there = any(self._was_there(end, time) for time in {*age})
        return was_there and not self._is_chance(note, mention, end)

    def _is_chance(self, note: Note, mention: Mention, end: _End) -> bool:
        """Whether what went only shares its name with what the line means."""
        if isinstance(target := mention.target, Sign):
            # The project may still use the service or the tool, without its package.
            return target.kind == "dependency" and bool(self._present.paths.named_like(target.name))
        # A note in an agent's folder speaks of the project that has that folder.
        home, hidden, _ = note.path.partition("/.")
        is_nested = bool(hidden) and not home.startswith(".")
        is_far = is_nested and not any(is_within(path, [home]) for path in end.paths)
        is_in_full = "/" in target.ending and end.fate.was in target.readings
        is_any_folder = is_procedure(note.path) and re.fullmatch(r"[\w-]+/", mention.written)
        return bool(is_any_folder and mention.fence is None) or (is_far and not is_in_full)

    def _was_there(self, end: _End, time: int) -> bool:
        if not end.paths or time == BEFORE_ALL:
            return bool(end.paths) or any(first <= time <= last for first, last in end.lives)
        if time == len(self._commits):
            return False
        # The commit's own tree is asked, as the path may have been gone on another branch by then.
        commit = self._commits[time]
        trees = (commit, f"{commit}^") if commit else ("HEAD",)
        try:
            return any(self._git.read(f"{tree}:./{path}") for tree in trees for path in end.paths)
        except Unverifiable:  # It is there, but too large or not fetched.
            return True

    def ends(self, targets: Iterable[Place | Sign]) -> dict[Place | Sign, Fate]:
        """For those that went in this stretch."""
        ends = self._ends({(target, BEFORE_ALL) for target in targets})
        return {target: end.fate for target, end in ends.items()}

    def _ends(self, written: Collection[tuple[Place | Sign, int]]) -> dict[Place | Sign, _End]:
        ends: dict[Place | Sign, _End] = {}
        for target in {target for target, _ in written}:
            places = [target] if isinstance(target, Place) else as_files(target)
            paths = [path for place in places for path in self.gone.meant_by(place)]
            if path := max(paths, key=lambda path: self._deleted[path][0], default=None):
                deleted, commit = self._deleted[path]
                now = self._follow(path) if isinstance(target, Place) else None
                fate = Fate("renamed" if now else "deleted", commit, now, path)
                ends[target] = _End(deleted, fate._replace(is_split=self._is_split(fate)), paths)
        signs = [(sign, time) for sign, time in written if isinstance(sign, Sign)]
        ends.update(self._of_signs(signs).items())
        return ends

    def _of_signs(self, written: Collection[tuple[Sign, int]]) -> dict[Sign, _End]:
        """Only those versions of files are read that stood when some mention was written."""
        search = Search(sign for sign, _ in written)
        moments = sorted({time for _, time in written})
        # A file that was moved or copied is read once.
        versions = defaultdict(list)
        for path in filter(search.wants, self._by_path) if written else ():
            start = BEFORE_ALL
            for time, change in self._by_path[path]:
                if change.old and bisect_left(moments, start) < bisect_right(moments, time):
                    versions[change.old].append((path, (start, time)))
                start = time
        witnesses: dict[Sign, dict[str, None]] = defaultdict(dict)
        lives = defaultdict(list)
        texts = map(_data_of, self._git.read_each([*versions]))
        for data, copies in zip(texts, versions.values(), strict=True):
            for path, life in copies:
                for sign, text in search.likely_in(path, data):
                    if sign.is_declared_in(path, text):
                        witnesses[sign][path] = None
                        lives[sign].append(life)
        ends = {}
        for sign, paths in witnesses.items():
            latest = sorted(paths, key=lambda path: self._by_path[path][-1][0])[-MOST_WITNESSES:]
            if found := [end for path in latest if (end := self._end_of(sign, path))]:
                ends[sign] = _End(*max(found, key=lambda end: end[0]), lives=lives[sign])
        return ends

    def _end_of(self, sign: Sign, path: str, hops: int = MOST_RENAMES) -> tuple[int, Fate] | None:
        for time, change in reversed(self._by_path.get(path, ())):
            if not sign.is_declared_in(path, before := self._text(change.old)):
                continue
            after = self._text(change.new) if change.commit else self._text_now(path)
            if sign.is_declared_in(path, after):
                continue
            moved = self._renames(change.commit).get(path) if change.letter == "D" else None
            if moved and hops and (end := self._end_of(sign, moved, hops - 1)) and end[0] > time:
                return end
            if sign.kind == "version":
                # A lower bound that went down, or away, says nothing of the version in use.
                newer = filter(sign.is_older_than, sign.versions_in(self._text_now(path)))
                now = next(newer, None)
                return (time, Fate("changed", change.commit, now, path)) if now else None
            now = renamed(sign.name, before, after) if sign.kind != "dependency" else None
            here = path if self._present.has(path) else self._follow(path) or path
            if now and not self._present.find_signs([sign._replace(name=now)], [here]):
                now = None
            return time, Fate("renamed" if now else "deleted", change.commit, now, path)
        return None

    @cached_property
    def gone(self) -> Paths:
        """All that were deleted at some time."""
        return Paths(self._deleted)

    def _follow(self, path: str) -> str | None:
        """Where a chain of renames has taken the path."""
        for _ in range(MOST_RENAMES):
            if path not in self._deleted:
                return None
            path = new_name(path, self._renames(self._deleted[path][1])) or ""
            if path and self._present.has(path):
                return path
        return None

    def _is_split(self, fate: Fate) -> bool:
        renames = self._renames(fate.commit) if fate.now else {}
        inside = [new for old, new in renames.items() if new and old.startswith(f"{fate.was}/")]
        return not all(new.startswith(f"{fate.now}/") for new in inside)

    def _renames(self, commit: str | None) -> dict[str, str | None]:
        with suppress(GitFailed):  # A partial clone lacks the texts by which renames are told.
            return self._git.renames(commit) | ({} if commit else self._moved_on_disk)
        return {}

    @cached_property
    def _moved_on_disk(self) -> dict[str, str | None]:
        """Git sees no rename after a plain `mv`."""
        last = [changes[-1][1] for changes in self._by_path.values()]
        pending = [change for change in last if change.commit is None]
        added = {hash(self._present.read(c.path)): c.path for c in pending if c.letter == "A"}
        lost = {c.path: self._data(c.old) for c in pending if added and c.letter == "D"}
        return {p: added[hash(data)] for p, data in lost.items() if data and hash(data) in added}

    def _data(self, blob: str | None) -> bytes:
        try:
            found = self._git.read(blob) if blob else None
        except Unverifiable as reason:
            if str(reason) == NOT_FETCHED:
                raise
            return b""
        return _data_of(found)

    def _text(self, blob: str | None) -> str:
        return decode(self._data(blob)).text.replace("\r\n", "\n")

    def _text_now(self, path: str) -> str:
        return decode(self._present.read(path)).text.replace("\r\n", "\n")


def _data_of(found: GitObject | None) -> bytes:
    return found.data if found and len(found.data) <= MOST_BYTES else b""
