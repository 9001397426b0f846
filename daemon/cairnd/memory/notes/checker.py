"""Finds the dead mentions: those that were true while their line stood, and are not any more.

A check has two steps, which run on threads and have a lock each, so that nobody who wants only the
first waits for the second. The look says what the checkout lacks now, and what of that went since
the last commit. The trace asks git's history about the rest. Both keep their answers: a thing is
looked for again when the file that showed it changes, and no commit is traced twice for a mention.
"""

import os
import posixpath
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.errors import GitFailed, OutOfTime, Unverifiable
from cairnd.memory.evidence.git import FileChange, Git, repository_state
from cairnd.memory.evidence.references import read_reference
from cairnd.memory.evidence.verdicts import VerdictCache
from cairnd.memory.evidence.worktree import GitTree, Worktree
from cairnd.memory.files import UNTRUSTED, path_state, read_file
from cairnd.memory.index.ignored import ignored_among
from cairnd.memory.index.pointers import Note
from cairnd.memory.index.reads import Json
from cairnd.memory.layout import is_within, packet_path
from cairnd.memory.notes.agent_files import is_instruction_file, is_procedure
from cairnd.memory.notes.fixes import fix_for
from cairnd.memory.notes.history import BEFORE_ALL, Fate, History
from cairnd.memory.notes.instructions import Instructions
from cairnd.memory.notes.mentions import Mention, Place, read_mentions
from cairnd.memory.notes.present import MOST_BYTES, Paths, Present
from cairnd.memory.notes.signs import Sign
from cairnd.memory.notes.unfounded import MISSING, is_missing, near_miss
from cairnd.memory.records.parse import read_text, with_line_feeds
from cairnd.memory.records.record import Unreadable

SECONDS = 900
SECONDS_PER_SYMBOL = 10
MOST_REMEMBERED = 100_000
TOO_SLOW = "Git's history is still being read, so dead mentions are not shown; ask again."
_SHALLOW = (
    "This clone is shallow, so Cairn cannot tell whether {count} absent {things} that notes mention"
    " ever existed; `git fetch --unshallow` brings the history."
)
_PATHS = ("path", "link", "import")
_LISTED = (*_PATHS, "task")
# A folder, or a file of data.
_MAY_BE_MADE = re.compile(r"(?:^|/)\.?[^/.]+$|\.(?:jsonl?|ya?ml|toml|txt|log|csv|db|sqlite3?)$")

Target = Place | Sign
Mentions = Mapping[Note, Sequence[Mention]]
Fates = dict[tuple[Note, Mention], Fate]


class _Key(NamedTuple):
    """A mention, wherever its line has moved to."""

    note: str
    target: Target
    row: str


@dataclass
class DeadMentions:
    # The fields of a DeadMention.
    found: list[Json] = field(default_factory=list)
    # What could not be told.
    limitations: list[str] = field(default_factory=list)


class MentionChecker:
    """One for each checkout. Its methods block on files and on git, so call them on a thread."""

    def __init__(self, root: str, verdicts: VerdictCache | None = None) -> None:
        self.root = root
        self._verdicts = verdicts
        self.instructions = Instructions(root, self.mentions_of)
        self._read: dict[str, tuple[str, list[Mention]]] = {}
        self._looking, self._tracing = threading.Lock(), threading.Lock()
        # Of the last look: the file that showed each thing, and the state of that file.
        self._witnesses: dict[Target, tuple[str, str]] = {}
        self._absent: set[Target] = set()
        self._excused: set[Target] = set()
        self._uncommitted: dict[Target, Fate] = {}
        self._near_misses: dict[tuple[str, Mention], Fate | None] = {}
        self._ignored: dict[str, bool] = {}
        self._state: object = None
        self._head: str | None = None
        self._dirty: set[str] = set()
        # The files that dead things were in. An edit there may bring them back.
        self._origins: dict[str, str] = {}
        # Of the last trace: its commit, whether the clone was shallow, and each mention's fate.
        self._traced: tuple[str | None, bool, dict[_Key, Fate | None]] = None, False, {}
        self._shallow_state: object = None
        self._ever_deleted: Paths | None = None

    def check(
        self,
        notes: Sequence[Note],
        patience: float,
        *,
        is_thorough: bool = False,
        may_trace: bool = True,
        within: Collection[str] = ("",),
    ) -> DeadMentions:
        """Waits `patience` for another caller. `within` keeps to notes and code in those places.

        Unless it is thorough, it may miss that an edit has put a dead thing into another file. Nor
        does it then search the code for the sake of a note that is no instruction file.
        """
        dead = DeadMentions()
        with _saying_why_not(dead), Worktree(self.root, SECONDS) as tree:
            present = Present(tree)
            mentions: Mentions = {note: self.mentions_of(note, present) for note in notes}
            if not is_thorough:
                mentions = {note: self._cheap(note, own) for note, own in mentions.items()}
            if tree.git.state is None:  # Only a path that is absent is worth the excuse.
                mentions = _only(mentions, {m.target for m in _all(mentions) if m.kind in _PATHS})
            with _held(self._looking, patience):
                self._look(present, {m.target for m in _all(mentions)}, is_thorough)
                absent = _only(mentions, self._absent - self._excused)
                head, uncommitted, lacking = self._head, self._uncommitted, self._absent
            older = _only(absent, {m.target for m in _all(absent)} - uncommitted.keys())
            past = self._known_past(older, head)
            if past is None and may_trace:
                with _held(self._tracing, patience):
                    past = self._trace(present, older, head)
            elif past is None:
                dead.limitations.append(TOO_SLOW)
            fates, rest = {}, []
            for note, own in absent.items():
                for m in own:
                    if fate := uncommitted.get(m.target) or (past or {}).get(_key(note, m)):
                        fates[note, m] = fate
                    elif past is not None:
                        rest.append((note, m))
            unreal = lacking - {m.target for _, m in fates}
            fates |= self._unfounded(present, mentions, rest, unreal, self._near_misses)
            fates = _without_samples(mentions, fates, lacking.intersection)
            fates = self._without_ignored(present, fates, self._ignored)
            if literals := _literals(fates):
                with _held(self._looking, patience):
                    self._look(present, {*literals.values()}, is_thorough=False)
                    used = {key for key, sign in literals.items() if sign not in self._absent}
                fates = {key: fate for key, fate in fates.items() if key not in used}
            for fate in fates.values():
                self._origins.setdefault(fate.was, path_state(f"{self.root}/{fate.was}"))
            fates |= self._past_the_end(present, mentions)
            dead.found = self._described(present, mentions, fates, within)
            untold = {m.target for m in _all(older) if m.kind in (*_PATHS, "task", "name")}
            untold -= {m.target for _, m in fates}
            if untold and self._traced[1]:
                things = "path or name" if len(untold) == 1 else "paths and names"
                dead.limitations.append(_SHALLOW.format(count=len(untold), things=things))
        return dead

    def killed(
        self, notes: Sequence[Note], base: str, target: str | None, within: Collection[str]
    ) -> DeadMentions:
        """What has died since `base`: in the working tree, or in the git tree `target`."""
        dead = DeadMentions()
        with _saying_why_not(dead), Worktree(self.root, SECONDS) as tree:
            present = Present(GitTree(tree, target) if target else tree)
            mentions = {note: self.mentions_of(note, present) for note in notes}
            head = tree.git.resolve("HEAD")
            changes = tree.git.file_changes(f"{base}..{head}") if head else []
            since_head = present.tree.changes_since(head or base)
            history = History(present, [*changes, *_as_changes(since_head, head)])
            written = history.written(mentions)
            fates = history.fates(written)
            new = [k for k, age in written.items() if age.mention != BEFORE_ALL and k not in fates]
            # Only paths and tasks are judged by their neighbours, and no code is searched for them.
            listed = {
                m.target for n in {n for n, _ in new} for m in mentions[n] if m.kind in _LISTED
            }
            unreal = present.lacks(listed)
            new = [(note, m) for note, m in new if m.kind not in _LISTED or m.target in unreal]
            unreal -= {m.target for _, m in fates}
            fates |= self._unfounded(present, mentions, new, unreal, {})
            targets = present.lacks({m.target for _, m in fates})
            targets -= {*filter(present.is_beyond, targets)}
            fates = {key: fate for key, fate in fates.items() if key[1].target in targets}
            fates = _without_samples(mentions, fates, present.lacks)
            fates = self._without_ignored(present, fates, {})
            literals = _literals(fates)
            used = present.find_signs({*literals.values()}, present.files)
            fates = {key: fate for key, fate in fates.items() if literals.get(key) not in used}
            fates |= {
                key: fate
                for key, fate in self._past_the_end(present, mentions).items()
                if history.has_changed(fate.was) or written[key].mention != BEFORE_ALL
            }
            dead.found = self._described(present, mentions, fates, within)
        return dead

    def mentions_of(self, note: Note, present: Present) -> list[Mention]:
        if note.text is not None:
            return read_mentions(with_line_feeds(note.text), "")
        is_outside, file = os.path.isabs(note.path), os.path.join(self.root, note.path)
        state = path_state(file) if present.is_on_disk else UNTRUSTED
        known = self._read.get(note.path)
        if known is None or state == UNTRUSTED or known[0] != state:
            text = ""
            with suppress(Unreadable, OSError):
                data = read_file(file, MOST_BYTES)[0] if is_outside else present.read(note.path)
                text = with_line_feeds(read_text(data)[0])
            mentions = read_mentions(text, "" if is_outside else note.path)
            known = self._read[note.path] = state, mentions
        return known[1]

    def _cheap(self, note: Note, mentions: Sequence[Mention]) -> Sequence[Mention]:
        if note.text is not None or _instructs(note):
            return mentions
        return [
            m
            for m in mentions
            if isinstance(m.target, Place) or m.target.file or m.target in self._absent
        ]

    def _look(self, present: Present, targets: set[Target], is_thorough: bool) -> None:
        if len(self._absent) + len(self._witnesses) > MOST_REMEMBERED:
            self._absent, self._witnesses = set(), {}
        states = _States(self.root)
        lost = {target for target in targets if not self._is_still_there(present, target, states)}
        is_as_before = lost <= self._absent and self._state == repository_state(self.root)
        is_as_before &= all(UNTRUSTED != was == states[p] for p, was in self._origins.items())
        if not lost or (is_as_before and not is_thorough):
            self._absent -= targets - lost
            return
        git = present.tree.git
        git.check_usable()
        head = git.resolve("HEAD")
        dirty = git.changes_since(head or git.empty_tree())
        changed: Iterable[str] = dirty.keys() | self._dirty
        if head != self._head:
            changed = present.files
            with suppress(GitFailed):  # Git may have pruned the old head.
                if head and self._head:
                    changed = {*git.changes_between(self._head, head), *dirty, *self._dirty}
        found = present.find(lost - self._absent, present.files)
        found |= present.find(self._absent, changed)
        absent = (self._absent | lost) - found.keys()
        history = History(present, _as_changes(dirty, head))
        self._uncommitted = history.ends(absent)
        self._excused = {*filter(present.is_beyond, absent)}
        # A file that was edited during the search must not pass as seen.
        self._witnesses |= {target: (path, UNTRUSTED) for target, path in found.items()}
        # Git was asked before the search, so an edit in between shows only at the next look.
        self._state = git.state if absent <= self._absent else ()
        self._absent, self._origins, self._near_misses, self._ignored = absent, {}, {}, {}
        self._head, self._dirty = head, {*dirty}

    def _is_still_there(self, present: Present, target: Target, states: "_States") -> bool:
        path, state = self._witnesses.get(target, ("", UNTRUSTED))
        if isinstance(target, Place):
            return any(map(present.has, target.readings)) or bool(path and present.has(path))
        if path and (UNTRUSTED != state == states[path] or present.shows(target, path)):
            self._witnesses[target] = path, states[path]
            return True
        self._witnesses.pop(target, None)
        return False

    def _without_ignored(self, present: Present, fates: Fates, known: dict[str, bool]) -> Fates:
        """What git now ignores is made by a build, or is each user's own."""
        paths = {
            key: [fate.was] if fate.was else key[1].target.readings
            for key, fate in fates.items()
            if isinstance(key[1].target, Place)
        }
        if new := {path for own in paths.values() for path in own} - known.keys():
            # Git cannot see whether an absent path is a folder, and `dist/` ignores only folders.
            asked = [f"{p}{end}" for p in new if not present.is_foreign(p) for end in ("", "/")]
            ignored = {*map(posixpath.normpath, ignored_among(self.root, asked))}
            known |= {path: path in ignored or present.is_foreign(path) for path in new}
        return {k: fate for k, fate in fates.items() if not any(map(known.get, paths.get(k, ())))}

    def _known_past(self, mentions: Mentions, head: str | None) -> dict[_Key, Fate | None] | None:
        traced_at, is_shallow, past = self._traced
        keys = [_key(note, m) for note, own in mentions.items() for m in own]
        if not (keys and head):
            return {}
        if is_shallow and self._shallow_state != repository_state(self.root):
            return None  # A fetch may have brought older commits.
        return past if traced_at == head and all(key in past for key in keys) else None

    def _trace(
        self, present: Present, mentions: Mentions, head: str | None
    ) -> dict[_Key, Fate | None]:
        if (known := self._known_past(mentions, head)) is not None or head is None:
            return known or {}
        git, (traced_at, was_shallow, before) = present.tree.git, self._traced
        past: dict[_Key, Fate | None] = {}
        deleted = None
        if traced_at == head and not was_shallow:
            past, deleted = dict(before), self._ever_deleted
        elif traced_at and not was_shallow and _leads_to_head(git, traced_at):
            history = History(present, git.file_changes(f"{traced_at}..{head}"))
            ends = history.ends(key.target for key, fate in before.items() if fate)
            past = {
                key: fate and ends.get(key.target, fate)
                for key, fate in before.items()
                if key.target in self._absent and not (fate and history.outdates(fate))
            }
            deleted = self._ever_deleted and Paths(self._ever_deleted.all | history.gone.all)
        new = defaultdict(list)
        for note, own in mentions.items():
            for m in (m for m in own if _key(note, m) not in past):
                past[_key(note, m)] = None
                # Most absent paths are examples, and need no walk through the history.
                if not (deleted and isinstance(m.target, Place)) or deleted.meant_by(m.target):
                    new[note].append(m)
        if new:
            history = History(present, git.file_changes(head))
            fates = history.fates(history.written(new))
            past |= {_key(*key): fate for key, fate in fates.items()}
            deleted = history.gone if len(history.gone.all) <= MOST_REMEMBERED else None
        self._ever_deleted = deleted
        self._shallow_state, self._traced = git.state, (head, git.is_shallow(), past)
        return past

    def _unfounded(
        self,
        present: Present,
        mentions: Mentions,
        rest: Iterable[tuple[Note, Mention]],
        unreal: Collection[Target],
        near_misses: dict[tuple[str, Mention], Fate | None],
    ) -> Fates:
        """For the `rest`, which git never had. Only an instruction file is held to that."""
        fates = {}
        for note, m in rest:
            is_sample = m.fence is not None and is_procedure(note.path)
            if m.is_example or is_sample or not _instructs(note):
                continue
            if (note.path, m) not in near_misses:
                near_misses[note.path, m] = near_miss(present, note.path, m)
            if fate := near_misses[note.path, m]:
                fates[note, m] = fate
            elif is_missing(present, note.path, m, mentions[note], lambda t: t not in unreal):
                fates[note, m] = Fate(MISSING)
        return fates

    def _past_the_end(self, present: Present, mentions: Mentions) -> Fates:
        fates = {}
        for note, own in mentions.items():
            for m in own:
                has_line = re.search(r"(?::|#L)\d", m.written)
                if m.is_example or not (isinstance(m.target, Place) and has_line):
                    continue
                cited = read_reference(self.root, m.written)
                path = next(filter(present.has, m.target.readings), None)
                lines = len(present.read(path).splitlines()) if path else 0
                if cited and cited.span and path and 0 < lines < cited.span.first:
                    fates[note, m] = Fate(f"is past the last line, {lines}", was=path)
        return fates

    def _described(
        self,
        present: Present,
        mentions: Mentions,
        fates: Fates,
        within: Collection[str],
    ) -> list[Json]:
        found: list[Json] = []
        by_note = defaultdict(list)
        for (note, m), fate in fates.items():
            readings = m.target.readings if isinstance(m.target, Place) else ()
            if any(is_within(path, within) for path in (note.path, fate.was, *readings)):
                by_note[note].append((m, self._with_move(present, m, fate)))
        for note, own in sorted(by_note.items(), key=lambda each: each[0].path):
            # A line that gives both the old name and the new shows that the note knows of it.
            named = {(m.line, name) for m in mentions[note] for name in _names_of(m)}
            known = {fate.now for m, fate in own if (m.line, fate.now) in named}
            last = 0, 0
            for m, fate in sorted(own, key=lambda each: (each[0].line, each[0].start)):
                # A note that was renamed or copied may keep its old name as its title.
                is_own_name = fate.now == note.path or is_instruction_file(m.written)
                is_title = is_own_name and m.row.startswith("# ")
                if fate.now in known or is_title or (m.line, m.start) < last:
                    continue
                last = m.line, m.end
                found.append(
                    {"record_id": note.record_id, "path": packet_path(note.path)}
                    | {"file": os.path.join(self.root, note.path), "line": m.line, "kind": m.kind}
                    | {"column": m.start + 1, "end_column": m.end + 1, "mention": m.written}
                    | {"reason": fate.reason, "commit": fate.commit, "now": fate.now}
                    | {"text": m.row[m.start : m.end], "fix": fix_for(m, fate, note.path)}
                )
        return found

    def _with_move(self, present: Present, mention: Mention, fate: Fate) -> Fate:
        """A symbol that is named with its file is followed as a record's source would be."""
        sign = mention.target
        if not (self._verdicts and isinstance(sign, Sign) and sign.file == fate.was != ""):
            return fate
        revision = present.tree.git.resolve(f"{fate.commit}^" if fate.commit else "HEAD")
        cited = f"{fate.was}::{mention.written.partition('::')[2]}"
        before = Citation("repository", cited, revision or "", None)
        now = self._verdicts.judge([before], SECONDS_PER_SYMBOL)[before].now
        is_elsewhere = now is not None and now.path != fate.was
        return fate._replace(reason="moved", now=str(now)) if is_elsewhere else fate


class _States(dict[str, str]):
    """Each file is asked for its state once."""

    def __init__(self, root: str) -> None:
        self._root = root

    def __missing__(self, path: str) -> str:
        return self.setdefault(path, path_state(os.path.join(self._root, path)))


@contextmanager
def _held(lock: threading.Lock, patience: float) -> Iterator[None]:
    if not lock.acquire(timeout=patience):
        raise OutOfTime
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _saying_why_not(dead: DeadMentions) -> Iterator[None]:
    try:
        yield
    except (GitFailed, Unverifiable) as reason:
        dead.limitations.append(f"Cairn cannot tell whether mentions are dead: {reason}.")
    except OutOfTime:
        dead.limitations.append(TOO_SLOW)


def _without_samples(
    mentions: Mentions, fates: Fates, lacking: Callable[[set[Target]], set[Target]]
) -> Fates:
    """A fit is chance where most of what is named beside it was never the project's.

    That goes for a shortened path in a fence. In a skill, which may have been written for any
    project, it also goes for a name, a folder, and a shortened path in prose.
    """
    dead = {m.target for _, m in fates}

    @cache
    def is_sample(note: Note, kinds: tuple[str, ...], fence: int | None) -> bool:
        own = {m.target for m in mentions[note] if m.kind in kinds and fence in (None, m.fence)}
        unreal = len(lacking(own) - dead)
        return unreal >= max(1, len(own) - unreal - 1)

    def is_chance(note: Note, m: Mention, fate: Fate) -> bool:
        if m.kind == "name":
            return is_procedure(note.path) and is_sample(note, ("name",), None)
        is_shortened = isinstance(m.target, Place) and fate.was not in ("", *m.target.readings)
        is_vague = is_shortened or (m.kind == "path" and m.written.endswith("/"))
        if is_vague and is_procedure(note.path) and is_sample(note, _PATHS, None):
            return True
        return is_shortened and m.fence is not None and is_sample(note, _PATHS, m.fence)

    return {key: fate for key, fate in fates.items() if not is_chance(*key, fate)}


def _literals(fates: Fates) -> dict[tuple[Note, Mention], Sign]:
    """For deleted folders and data files, and paths that never existed: how code names them.

    If it does, the program makes the path or looks for it, as a tool does in its users' projects.
    """
    return {
        (note, m): Sign("path", m.target.ending)
        for (note, m), fate in fates.items()
        if isinstance(m.target, Place) and m.target.ending and _instructs(note)
        if fate.reason == MISSING or (fate.reason == "deleted" and _MAY_BE_MADE.search(fate.was))
    }


def _instructs(note: Note) -> bool:
    return note.is_imported or is_instruction_file(note.path)


def _leads_to_head(git: Git, commit: str) -> bool:
    with suppress(GitFailed):  # Git may have pruned it.
        return git.merge_base(commit) == commit
    return False


def _all(mentions: Mentions) -> Iterator[Mention]:
    return (mention for own in mentions.values() for mention in own)


def _only(mentions: Mentions, targets: Collection[Target]) -> Mentions:
    return {note: [m for m in own if m.target in targets] for note, own in mentions.items()}


def _key(note: Note, mention: Mention) -> _Key:
    return _Key(note.path or note.record_id, mention.target, mention.row)


def _names_of(mention: Mention) -> Sequence[str]:
    return mention.target.readings if isinstance(mention.target, Place) else [mention.target.name]


def _as_changes(letters: Mapping[str, str], head: str | None) -> list[FileChange]:
    """What is not committed, as one more commit."""
    return [
        FileChange(None, sys.maxsize, letter, path, head and f"{head}:./{path}", None)
        for path, letter in letters.items()
    ]
