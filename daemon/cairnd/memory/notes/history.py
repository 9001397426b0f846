"""Tells from a stretch of git's history whether a mention was true once, and what ended that.

Time is a commit's position in the stretch, the oldest first. What is not committed comes last.
"""

import os
import posixpath
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from cairn_common.decoding import decode
from cairnd.memory.evidence.errors import GitFailed, Unverifiable
from cairnd.memory.evidence.git import NOT_FETCHED, FileChange
from cairnd.memory.evidence.worktree import new_name
from cairnd.memory.index.pointers import Note
from cairnd.memory.layout import with_folders
from cairnd.memory.notes.agent_files import is_instruction_file, is_loaded_at_start
from cairnd.memory.notes.mentions import Mention, Place
from cairnd.memory.notes.present import MOST_BYTES, Paths, Present, as_files
from cairnd.memory.notes.signs import Search, Sign, renamed

MOST_RENAMES = 8
# Of the files that declared a thing, so many are asked for the commit that took it out.
MOST_WITNESSES = 4
BEFORE_ALL = -1
LINKS = ("link", "import")


class Fate(NamedTuple):
    reason: str
    # None while the change is not committed.
    commit: str | None = None
    now: str | None = None
    # The path that it had, or the file that declared it.
    was: str = ""
    # Only a part of the folder went to `now`.
    is_split: bool = False


class History:
    def __init__(self, present: Present, changes: Iterable[FileChange]) -> None:
        """`changes` has the oldest first."""
        self._present, self._git = present, present.tree.git
        self._by_path: dict[str, list[tuple[int, FileChange]]] = defaultdict(list)
        # The last deletion of each file, or of a file in each folder.
        self._deleted: dict[str, tuple[int, str | None]] = {}
        self._seconds: list[int] = []
        last: str | None = ""
        for change in changes:
            if change.commit != last:
                last = change.commit
                self._seconds.append(change.seconds)
            time = len(self._seconds) - 1
            self._by_path[change.path].append((time, change))
            if change.letter == "D":
                self._deleted |= dict.fromkeys(with_folders([change.path]), (time, change.commit))

    def has_changed(self, path: str) -> bool:
        return path in self._by_path or path in self._deleted

    def outdates(self, fate: Fate) -> bool:
        """Whether the new name that it gives may be an old one by now."""
        return fate.now is not None and (fate.now in self._deleted or fate.was in self._by_path)

    def written(self, notes: Mapping[Note, Sequence[Mention]]) -> dict[tuple[Note, Mention], int]:
        """When each note first had each mention, or another note had its whole line."""
        times: dict[tuple[Note, Mention], int] = {}
        instructions: dict[str, list[tuple[int, FileChange]]] = defaultdict(list)
        for path in filter(is_instruction_file, self._by_path):
            instructions[posixpath.dirname(path)] += self._by_path[path]
        for note, mentions in notes.items():
            changes = self._by_path.get(note.path, [])
            first = changes[0][1].old if changes else f"HEAD:./{note.path}"
            if is_loaded_at_start(note.path):  # AGENTS.md was often CLAUDE.md once.
                beside = instructions[posixpath.dirname(note.path)]
                changes = sorted(beside, key=lambda each: each[0])
            versions = [(BEFORE_ALL, first), *((time, change.new) for time, change in changes)]
            left = list(mentions)
            for time, blob in (
                versions if note.text is None and not os.path.isabs(note.path) else ()
            ):
                text = self._text(blob) if left else ""
                times |= {(note, m): time for m in left if m.written in text}
                left = [m for m in left if m.written not in text]
            if left:
                times |= dict.fromkeys([(note, m) for m in left], self._time_of_saving(note))
        # A note that was moved, split or copied is as old as its lines are.
        by_row = defaultdict(list)
        for note, mention in times:
            by_row[mention.row.strip()].append((note, mention))
        names = {posixpath.basename(note.path) for note in notes}
        latest = max(times.values(), default=BEFORE_ALL)
        for path, changes in self._by_path.items():
            if posixpath.basename(path) in names or is_instruction_file(path):
                versions = [(BEFORE_ALL, changes[0][1].old), *((t, c.new) for t, c in changes)]
                for time, blob in versions:
                    rows = self._text(blob).split("\n") if time < latest else []
                    for row in by_row.keys() & map(str.strip, rows):
                        times |= {key: min(time, times[key]) for key in by_row[row]}
        return times

    def _time_of_saving(self, note: Note) -> int:
        """For lines that git does not have: the time of the first commit since they were saved."""
        saved = note.written_at
        if saved is None:
            with suppress(OSError):
                saved = os.path.getmtime(os.path.join(self._git.root, note.path))
        later = (time for time, at in enumerate(self._seconds) if at >= int(saved or 0))
        return next(later, len(self._seconds))

    def fates(
        self, written: Mapping[tuple[Note, Mention], int]
    ) -> dict[tuple[Note, Mention], Fate]:
        """For those whose thing went after they were written. It may be elsewhere now."""
        # A link is never an example, so it is dead whenever its file went.
        times = {key: BEFORE_ALL if key[1].kind in LINKS else t for key, t in written.items()}
        earliest: dict[Place | Sign, int] = {}
        for (_, mention), time in times.items():
            earliest[mention.target] = min(time, earliest.get(mention.target, time))
        ends = self._ends(earliest)
        return {
            key: end[1]
            for key, time in times.items()
            if (end := ends.get(key[1].target)) and end[0] >= time
        }

    def ends(self, written: Mapping[Place | Sign, int]) -> dict[Place | Sign, Fate]:
        return {target: fate for target, (_, fate) in self._ends(written).items()}

    def _ends(self, written: Mapping[Place | Sign, int]) -> dict[Place | Sign, tuple[int, Fate]]:
        ends: dict[Place | Sign, tuple[int, Fate]] = {}
        for target, time in written.items():
            places = [target] if isinstance(target, Place) else as_files(target)
            paths = [path for place in places for path in self.gone.meant_by(place)]
            if path := max(paths, key=lambda path: self._deleted[path][0], default=None):
                deleted, commit = self._deleted[path]
                if deleted >= time:
                    now = self._follow(path) if isinstance(target, Place) else None
                    fate = Fate("renamed" if now else "deleted", commit, now, path)
                    ends[target] = deleted, fate._replace(is_split=self._is_split(fate))
        ends.update(
            self._of_signs({s: t for s, t in written.items() if isinstance(s, Sign)}).items()
        )
        return ends

    def _of_signs(self, written: Mapping[Sign, int]) -> dict[Sign, tuple[int, Fate]]:
        """Each with the time of its end. Files are read as they were when a mention was written."""
        search = Search(written)
        moments = sorted({*written.values()})
        witnesses: dict[Sign, dict[str, None]] = defaultdict(dict)
        for path, changes in self._by_path.items() if written else ():
            seen = 0
            for time, change in changes if search.wants(path) else ():
                # One version serves all the moments since the change before it.
                if (due := bisect_left(moments, time + 1)) > seen or time in moments[:due][-1:]:
                    seen = due - (moments[due - 1] == time)
                    for sign, text in search.likely_in(path, self._data(change.old)):
                        is_open = time >= written[sign] and path not in witnesses[sign]
                        if is_open and sign.is_declared_in(path, text):
                            witnesses[sign][path] = None
        ends = {}
        for sign, paths in witnesses.items():
            latest = sorted(paths, key=lambda path: self._by_path[path][-1][0])[-MOST_WITNESSES:]
            if found := [end for path in latest if (end := self._end_of(sign, path))]:
                ends[sign] = max(found, key=lambda end: end[0])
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
                text = self._text_now(path)
                if versions := sign.versions_in(text):
                    return time, Fate("changed", change.commit, versions[0], path)
                is_named = any(name in text.lower() for name in sign.spellings())
                return None if is_named else (time, Fate("deleted", change.commit, None, path))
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
        return found.data if found and len(found.data) <= MOST_BYTES else b""

    def _text(self, blob: str | None) -> str:
        return decode(self._data(blob)).text.replace("\r\n", "\n")

    def _text_now(self, path: str) -> str:
        return decode(self._present.read(path)).text.replace("\r\n", "\n")
