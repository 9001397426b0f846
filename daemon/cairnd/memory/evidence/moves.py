"""Looks for cited code in other files: its own under a new name, or one that it was moved to."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from operator import ne

from cairnd.code.languages import family_of, suffix_of
from cairnd.code.source import Code, Piece
from cairnd.memory.evidence.context import Context
from cairnd.memory.evidence.errors import GitFailed, Unverifiable
from cairnd.memory.evidence.locating import code_in, line_set, shared_words, similarity
from cairnd.memory.evidence.matching import Cited, Match
from cairnd.memory.evidence.references import Reference
from cairnd.memory.evidence.worktree import Seen, Worktree
from cairnd.memory.layout import MEMORY

# The share of their text that two versions of a file, or of a definition, have in common.
LEAST_SIMILARITY = 0.5
# More is asked of a definition whose owner differs as well.
LEAST_WITHOUT_OWNER = 0.8
MOST_CANDIDATES = 500
MOST_COPIES = 16
# A file that lacks more of the cited code's words than this allows is not parsed.
LEAST_PRESENT = 0.85
# Shorter text than this turns up in unrelated files.
DISTINCTIVE_CHARACTERS = 24

_LAYOUT = b" \t\n'\",;()"
_WORD = re.compile(rb"\w{3,100}")
_LEFTOVERS = re.compile(
    r"(?i)(?<![a-z])(?:legacy|old|orig|bak|backups?|archived?|attic|deprecated|vendor|third.party)(?![a-z])"
)
_BEFORE_A_USE = re.compile(rb"(?:\w|!|\b(?:return|await|new) )\Z")


class MoveSearch:
    def __init__(
        self, tree: Worktree, path: str, revision: str | None, pinned: Context | None = None
    ) -> None:
        """`revision` is the cited commit, if git has it. It tells what is new from what is not.

        Without one, the copies that were `pinned` do.
        """
        self._tree, self._path, self._revision = tree, path, revision
        self._pinned = pinned if pinned and pinned.copies is not None and not revision else None
        self.seen: dict[str, Seen] = {}

    def like_named_file(self) -> Code | None:
        """The one new file whose path is most like the cited one, as after a folder's rename."""
        tree, path = self._tree, self._path
        added = tree.added_by_name(self._revision).most_like(path)
        if len(added) != 1 or not self._may_hold_code(added[0]) or self._had_copy(added[0]):
            return None
        # It may be another lost file's successor, and only a twin of this one.
        lost = tree.lost_by_name(self._revision).most_like(added[0]) if self._revision else []
        return self._read(added[0]) if lost in ([], [path]) else None

    def renamed_file(self, old: Code | None) -> Code | None:
        """The file that git shows as the cited one's new name."""
        path = self._tree.renamed(self._path)
        if path is None or not self._may_hold_code(path):
            return None
        # Git pairs equal files in any order.
        if self._revision and old and self._is_anothers(path):
            rivals = self._tree.lost_by_name(self._revision).most_like(path)
            was = len(rivals) == 1 and self._tree.read_at(self._revision, rivals[0])
            if was and code_in(self._path, was).text == old.text:
                return None
        return self._read(path)

    def may_be_a_leftover(self, copy: Match, own: Code | None) -> bool:
        """Without history, whether this may be an old copy of code that has a new name by now."""
        if self._revision:
            return False
        if _LEFTOVERS.search(copy.reference.path) and not _LEFTOVERS.search(self._path):
            return True
        piece = copy.piece
        if copy.reference.path != self._path and self._stood_beside_it(copy):
            return True
        was = piece.definition or (piece.code.definition_at(piece.span) or piece).definition
        if not (own and own.outline and was):
            return False
        if re.search(rb"\b%b\b" % re.escape(was.name[-1].encode()), own.text):
            return False  # Its old file still uses it.
        # If its copies are not known, any other function may be the cited one, rewritten.
        least = LEAST_SIMILARITY if self._pinned else 0
        return any(
            shared_words(piece.lines, own.piece_of(each).lines) >= least
            and not piece.code.namesakes(each.name[-1])
            for each in own.outline.definitions
            if each.is_function and each.name[:-1] == was.name[:-1]
        )

    def similar_file(self, old: Code) -> Code | None:
        """The one new file whose text is most like the cited file's."""
        before, ranked = line_set(old.lines), []
        for path in self._likeliest(self._tree.files_added_since(self._revision)):
            if path not in self._tree.line_sets:
                code = self._read(path)
                self._tree.line_sets[path] = line_set(code.lines if code else ())
            ranked.append((similarity(before, self._tree.line_sets[path]), path))
        best, second = sorted([*ranked, (0, ""), (0, "")], reverse=True)[:2]
        if best[0] < LEAST_SIMILARITY or best[0] == second[0] or self._is_anothers(best[1]):
            return None
        return self._read(best[1])

    def arrivals(self, cited: Cited, is_file_gone: bool) -> tuple[list[Match], list[Match]]:
        """Where the cited code has newly turned up: intact, and edited or under another owner."""
        intact: list[Match] = []
        edited: list[Match] = []
        adopted: list[Match] = []
        rewritten: list[Match] = []
        for code in self._candidates(cited, is_file_gone):
            before = self._as_it_was(code.path, cited)
            if before and before.text == code.text:
                continue
            copies = cited.copies_in(code)
            if copies and before:
                had = {_symbol_of(each) for each in cited.copies_in(before)}
                copies = [each for each in copies if _symbol_of(each) not in had]
            for copy in filter(self.is_distinctive, copies):
                if not cited.symbol or _symbol_of(copy) in (cited.symbol, None):
                    intact.append(copy)
                elif self._revision:  # Without history, it may always have been there.
                    adopted.append(copy)
            if cited.old and cited.symbol and not (before and cited.successors_in(before)):
                now = cited.changed_in(code) if cited.successors_in(code) else None
                if now and shared_words(cited.old.lines, now[1].lines) >= LEAST_SIMILARITY:
                    edited.append(Match(*now))
            if self._revision and not copies:
                rewritten += _edited_under_another_owner(cited, code, before)
        if len(intact) > 1 and self._pinned and is_file_gone:
            intact = [m for m in intact if _is_one_rename(self._path, m.reference.path)] or intact
        return intact, edited or adopted or rewritten

    def _had_copy(self, path: str) -> bool:
        return self._pinned is not None and self._pinned.had_copy_in(path)

    def files_with(self, cited: Cited, piece: Piece) -> Iterator[str]:
        """Writing a record waits for this, so only files with all the code's lines are parsed."""
        lines = _bare_lines(piece)
        for code in self._candidates(cited, is_file_gone=False):
            text = code.text.translate(None, _LAYOUT)
            may_have_it = code.path != self._path and all(line in text for line in lines)
            if may_have_it and any(map(cited.match, cited.successors_in(code))):
                yield code.path

    def is_distinctive(self, match: Match) -> bool:
        has_same_name = posixpath.basename(match.reference.path) == posixpath.basename(self._path)
        is_named = _symbol_of(match) if self._pinned else self._revision and match.piece.definition
        is_vouched_for = is_named or (self._revision and has_same_name)
        least = 1 if is_vouched_for else DISTINCTIVE_CHARACTERS
        sizes = accumulate(len(line.strip()) for line in match.piece.lines)
        return any(size >= least for size in sizes)

    def _candidates(self, cited: Cited, is_file_gone: bool) -> Iterator[Code]:
        """The files that are worth parsing."""
        words = _words_of(cited.old) if cited.old else set()
        named = _WORD.findall((cited.own_name or "").encode())
        if longest := max(named or sorted(words), key=len, default=b"").decode() or cited.own_name:
            paths = self._tree.files_holding(longest, self._revision, self._path)
        elif is_file_gone:
            paths = self._tree.files_added_since(self._revision)
        else:
            # Lines known only by their hash may have been edited, whatever copies there are.
            return
        if not cited.old:
            words = set(_WORD.findall((cited.symbol or "").encode()))
        for path in self._likeliest(paths):
            is_own = path == self._path
            if cited.symbol is None if is_own else self._is_anothers(path) or self._had_copy(path):
                continue
            if cited.symbol and family_of(path) != family_of(self._path):
                continue
            if (code := self._read(path)) and _may_define(code, cited.own_name):
                present = sum(word in code.text for word in words)
                if present >= LEAST_PRESENT * len(words):
                    yield code

    def _stood_beside_it(self, copy: Match) -> bool:
        """Whether both files had the code when the cited one last did, as far as git can tell."""
        tree, lines = self._tree, copy.piece.lines

        def both_have_it(commit: str) -> bool:
            files = (tree.read_at(commit, path) for path in (self._path, copy.reference.path))
            return all(file and all(line.strip() in file for line in lines) for file in files)

        with suppress(Unverifiable, GitFailed):
            if (head := tree.git.resolve("HEAD")) and both_have_it(head):
                return True
            # One of its lines is enough to find the commit, if that is the one that names it.
            name = (copy.piece.symbol or "").rpartition(".")[2].encode()
            line = next((each for each in lines if name in each), b"").strip()
            if line and (found := tree.git.last_change_of(self._path, os.fsdecode(line))):
                return both_have_it(found[1])
        return False

    def _is_anothers(self, path: str) -> bool:
        """Whether it is a new file that stands for another lost file of the cited one's name."""
        if not self._revision or posixpath.basename(path) != posixpath.basename(self._path):
            return False
        lost = self._tree.lost_by_name(self._revision).most_like(path)
        return bool(lost) and lost != [self._path]

    def _as_it_was(self, path: str, cited: Cited) -> Code | None:
        if path == self._path and cited.old:
            return cited.old.code
        with suppress(Unverifiable):
            if self._revision and (data := self._tree.read_at(self._revision, path)) is not None:
                return code_in(path, data)
        return None

    def _read(self, path: str) -> Code | None:
        self._tree.git.check_time()
        with suppress(Unverifiable):
            data, self.seen[path] = self._tree.read(path)
            return None if data is None else code_in(path, data)
        return None

    def _may_hold_code(self, path: str) -> bool:
        """A record may quote the very lines that it cites."""
        return path.startswith(MEMORY) == self._path.startswith(MEMORY)

    def _likeliest(self, paths: Iterable[str]) -> list[str]:
        (folder, name), suffix = posixpath.split(self._path), suffix_of(self._path)

        def unlikeliness(other: str) -> tuple[bool, bool, bool]:
            other_folder, _, other_name = other.rpartition("/")
            return other_name != name, not other.endswith(suffix), other_folder != folder

        return sorted(filter(self._may_hold_code, paths), key=unlikeliness)[:MOST_CANDIDATES]


def files_with_copies(tree: Worktree, cited: Cited) -> list[str] | None:
    """The other files that have this very definition now. None for other code, or too many."""
    path = cited.reference.path
    if not (cited.old and cited.old.code.language and cited.symbol):
        return None
    paths = [*MoveSearch(tree, path, None).files_with(cited, cited.old)]
    return paths if len(paths) <= MOST_COPIES else None


def _is_one_rename(old: str, new: str) -> bool:
    """Whether the paths differ in the name of one folder."""
    (*before, name), (*after, new_name) = old.split("/"), new.split("/")
    return name == new_name and len(before) == len(after) and sum(map(ne, before, after)) == 1


def _edited_under_another_owner(cited: Cited, code: Code, before: Code | None) -> list[Match]:
    """As when a method moves to a new base class, and is edited there."""
    old, symbol = cited.old, cited.reference.symbol
    if old is None or symbol is None:
        return []
    had = {piece.symbol for piece in before.namesakes(symbol)} if before else set()
    return [
        Match(Reference(code.path, symbol=piece.symbol), piece)
        for piece in code.namesakes(symbol)
        if piece.symbol not in had and shared_words(old.lines, piece.lines) >= LEAST_WITHOUT_OWNER
    ]


def _symbol_of(match: Match) -> str | None:
    piece = match.piece
    return (piece if piece.definition else piece.code.definition_at(piece.span) or piece).symbol


def _words_of(piece: Piece) -> set[bytes]:
    """Without those of its comments, which may have changed."""
    found = piece.runs
    texts = [found[0].texts[i] for run in found[1] for i in run] if found else piece.lines
    is_yaml = suffix_of(piece.code.path) in (".yml", ".yaml")  # Its tokens hold more than its text.
    return set(_WORD.findall(b" ".join(piece.lines if is_yaml else texts)))


def _bare_lines(piece: Piece) -> list[bytes]:
    """Without comments, and without what a formatter would change."""
    code, lines = piece.code, dict[int, bytes]()
    if found := piece.runs:
        tokens, runs = found
        for start, end in ((tokens.starts[i], tokens.ends[i]) for run in runs for i in run):
            number = code.line_at(start)
            lines[number] = lines.get(number, b"") + code.text[start:end].translate(None, _LAYOUT)
    return [*lines.values()]


def _may_define(code: Code, name: str | None) -> bool:
    """False when the name is there only as part of longer ones, or after `return` and the like."""
    if name is None or not name.isidentifier():
        return True
    text = code.text
    return any(
        not _BEFORE_A_USE.search(text, max(found.start() - 8, 0), found.start())
        for found in re.finditer(rb"%b\b" % name.encode(), text)
    )
