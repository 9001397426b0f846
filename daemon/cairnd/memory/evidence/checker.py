"""Reaches the verdict on one citation."""

import hashlib
import re
from contextlib import suppress

from cairnd.code.constants import constants_used
from cairnd.code.source import Code, Piece
from cairnd.code.surroundings import guards_of
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.context import (
    GUARDS_DIFFER,
    OWNER_DIFFERS,
    Context,
    as_cited,
    can_have_context,
    inferred,
)
from cairnd.memory.evidence.errors import GitFailed, NoAnswer, OutOfTime, Unverifiable
from cairnd.memory.evidence.git import NOT_FETCHED
from cairnd.memory.evidence.locating import (
    hash_of,
    line_set,
    lines_of,
    pieces_in,
    shared_words,
    similarity,
)
from cairnd.memory.evidence.matching import EDITED_SHARE, Cited, Match
from cairnd.memory.evidence.moves import LEAST_SIMILARITY, MoveSearch
from cairnd.memory.evidence.originals import cited_piece, committed_since, lines_pinned_for
from cairnd.memory.evidence.references import FILE_TYPES, Reference, is_url, read_reference
from cairnd.memory.evidence.worktree import Seen, Worktree
from cairnd.memory.records.record import NOT_APPLICABLE

# A pattern, a list, or words after a file's or a folder's name.
_MORE_THAN_A_PATH = re.compile(r"[*:]|\{[^{}]*,|[,;/] |\.\w+ ")


def reference_of(root: str, citation: Citation) -> Reference:
    if citation.reference == NOT_APPLICABLE:
        raise Unverifiable("the source names nothing to check")
    if citation.type == "url" or is_url(citation.reference):
        raise Unverifiable("a URL is never fetched")
    if citation.type not in FILE_TYPES:
        is_command = citation.type == "command"
        raise Unverifiable("a command is never run" if is_command else "unknown source type")
    if (reference := read_reference(root, citation.reference)) is None:
        raise Unverifiable("the reference names no file")
    return reference


def judge_in(tree: Worktree, citation: Citation) -> CitationVerdict:
    """The verdict in this tree, without the checkout's cache."""
    try:
        checker = CitationChecker(tree, citation)
    except Unverifiable as reason:
        return CitationVerdict("unverifiable", str(reason))
    first = checker.first_verdict()
    return checker.search(first) if checker.wants_search else first


class CitationChecker:
    def __init__(self, tree: Worktree, citation: Citation) -> None:
        self.tree = tree
        self.citation = citation
        self.reference = reference_of(tree.root, citation)
        # What the verdict rests on.
        self.seen: list[Seen] = []
        self.needs_git_state = False
        # Whether a search of history or of other files could better the first verdict.
        self.wants_search = False
        # Whether it rests on the code being in no other file.
        self.is_open_ended = False
        # If git fails, a hash still tells whether the code in the cited file is the same.
        self.git_failure: GitFailed | None = None
        self._code: Code | None = None
        self._is_edited = False
        self._has_asked_git = self._has_looked_for_old = False
        self._committed: bytes | None = None
        self._old_file: Code | None = None
        self._old: Cited | None = None
        self._why_no_original = ""
        self._known_revision: str | None = None
        # A commit that has the cited text, when the source's own has not.
        self._later_revision: str | None = None

    def first_verdict(self) -> CitationVerdict:
        """From the cited file and the cited revision alone, which is quick."""
        try:
            self.tree.git.check_time()
            verdict = self._in_cited_file()
        except Unverifiable as reason:
            return CitationVerdict("unverifiable", str(reason))
        except NoAnswer as cause:
            return NotKnownYet.of(cause)
        if self.git_failure and verdict.state in ("missing", "unverifiable"):
            self.wants_search = False
            return NotKnownYet.of(self.git_failure)
        return verdict

    def search(self, first: CitationVerdict) -> CitationVerdict:
        """Better the first verdict, by looking through history and in other files."""
        try:
            self.tree.git.check_time()
            return self._searched(first)
        except OutOfTime as cause:
            return NotKnownYet.of(cause, first)
        except (GitFailed, Unverifiable) as cause:
            return NotKnownYet("unverifiable", str(cause))

    def original(self) -> Piece | None:
        """The text as it was cited, if git has it anywhere."""
        if not self._cited_with_old_text():
            if not (found := committed_since(self.tree, self.citation, self.reference)):
                return None
            self._later_revision, self._old = found[0], Cited.of(self.reference, found[1])
        return self._old.old if self._old else None

    def _in_cited_file(self) -> CitationVerdict:
        data, seen = self.tree.read(self.reference.path)
        self.seen.append(seen)
        if data is None:
            return self._of_absent_file()
        if not self.citation.content_hash and self._has_same_bytes(data, seen):
            symbol, path = self.reference.symbol, self.reference.path
            pieces = pieces_in(self.tree.code_in(path, data), self.reference) if symbol else []
            span = pieces[0].span if pieces else None
            return CitationVerdict("unchanged", span=span, cited=self.reference)
        self._code = self.tree.code_in(self.reference.path, data)
        verdict = self._in(self._code)
        if verdict.state not in ("unchanged", "moved") and (cited := self._cited()):
            self.wants_search = not (cited.old and self._is_edited)
        return verdict

    def _searched(self, first: CitationVerdict) -> CitationVerdict:
        self.needs_git_state = True
        code, verdict = self._code, first
        if code is None and (untouched := self._only_renamed()):
            return untouched
        if code is None and (why := self.tree.why_left_out(self.reference.path)):
            return CitationVerdict("unverifiable", why)
        if not self._cited_with_old_text() and self.original() and code:
            verdict = self._in(code)
        cited = self._cited()
        if cited is None or self._is_edited or verdict.state not in STALE:
            return verdict
        revision = self._revision_before(cited)
        search = MoveSearch(self.tree, self.reference.path, revision, self.citation.context)
        if code is None and (renamed := self._in_renamed_file(search, cited)):
            verdict = renamed
        if verdict.state != "moved" and not self._is_edited:
            verdict = self._in_other_files(search, cited) or verdict
        place = verdict.now or verdict.cited
        if place and place.path in search.seen:
            self.seen.append(search.seen[place.path])
        self.is_open_ended = verdict.state != "moved"
        return verdict

    def _revision_before(self, cited: Cited) -> str | None:
        """A commit from before the code left its place, which tells a move from an old copy."""
        if known := self._known_revision or self._later_revision:
            return known
        with suppress(Unverifiable, GitFailed):
            path, name = self.tree.real_path(self.reference.path), cited.own_name
            commit, parent = (name and self.tree.git.last_change_of(path, name)) or (None, None)
            if name and parent and parent != commit:
                return parent if name.encode() in (self.tree.read_at(parent, path) or b"") else None
        return None

    def _recorded(self) -> Cited | None:
        citation = self.citation
        if not (wanted := citation.content_hash):
            return None
        return Cited(self.reference, wanted, citation.fingerprint, context=citation.context)

    def _cited(self) -> Cited | None:
        return self._cited_with_old_text() or self._recorded()

    def _cited_with_old_text(self) -> Cited | None:
        if not self._has_looked_for_old:
            data = self._old_data()
            file = None if data is None else self.tree.code_in(self.reference.path, data)
            self._old_file = file
            piece = cited_piece(file, self.citation, self.reference) if file else None
            self._old = piece and Cited.of(self.reference, piece)
            self._has_looked_for_old = True
        return self._old

    def _old_data(self) -> bytes | None:
        if not self._has_asked_git:
            self._committed = self._read_old_file()
            self._has_asked_git = True
        return self._committed

    def _read_old_file(self) -> bytes | None:
        citation, name = self.citation, self.citation.object_name
        try:
            if citation.is_from_dirty_tree and not citation.content_hash:
                raise Unverifiable("the revision is a dirty tree, which git does not keep")
            if name is None:
                raise Unverifiable("unknown revision: the source names no commit")
            self.needs_git_state = True
            data = self.tree.read_at(name, self.reference.path)
            self._known_revision = name
            if data is None:
                raise Unverifiable("the file did not exist at that revision")
        except Unverifiable as reason:
            self._why_no_original = str(reason)
            return None
        except GitFailed as failure:
            self.git_failure = failure
            return None
        # Only an abbreviated or full hash is sure to mean the same tomorrow.
        self.needs_git_state = name.startswith("refs/")
        return data

    def _in(self, code: Code) -> CitationVerdict:
        """The verdict, taking this for the cited file."""
        self._is_edited = False
        try:
            if match := self._untouched_in(code):
                return self._found(match)
            if (cited := self._cited()) is None:
                return self._without_cited_text(code)
            if match := cited.match_in(code):
                return self._found(match)
            return (not cited.old and self._pinned_by_other_rules(code)) or self._stale(cited, code)
        except Unverifiable as reason:
            return CitationVerdict("unverifiable", str(reason), cited=Reference(code.path))

    def _untouched_in(self, code: Code) -> Match | None:
        """Most code has not changed, and git need not be asked about it."""
        reference, recorded = self.reference, self._recorded()
        # A hash alone may cover a wrong span, or the start of a function that has grown since.
        is_part = reference.span or reference.symbol
        if recorded is None or (is_part and code.language and not recorded.fingerprint):
            return None
        if reference.span:
            pieces = recorded.successors_in(code) if recorded.symbol else pieces_in(code, reference)
        else:
            pieces = recorded.successors_in(code)
        for piece in pieces:
            is_in_place = reference.span in (None, piece.span)
            if is_in_place and hash_of(piece.lines) == recorded.content_hash:
                return recorded.match(piece)
        return None

    def _found(self, match: Match) -> CitationVerdict:
        """The verdict on intact code, which may yet mean something else in its surroundings."""
        if (reason := self._difference_around(match)) is None:
            return self._intact(match)
        # A constant is the same for every copy in the file.
        depends_on_place = reason in (GUARDS_DIFFER, OWNER_DIFFERS)
        if depends_on_place and (rightful := self._only_copy_in_same_context(match.piece.code)):
            return self._intact(rightful)
        self._is_edited = True
        now, span = match.reference, match.piece.span if match.reference.symbol else None
        return CitationVerdict("changed", reason, now, span, Reference(now.path))

    def _difference_around(self, match: Match) -> str | None:
        if not can_have_context(self.reference) or match.piece.is_key:
            return None
        pinned, said = self.citation.context, self.citation.said
        piece = as_cited(match.piece, match.reference)
        code = piece.code
        is_in_own_file = code.path == self.reference.path
        if pinned:
            if reason := pinned.difference(piece, is_in_own_file):
                return reason
            has_moved = match.reference.span != self.reference.span
            if has_moved and pinned.has_other_owner(piece) and not self._cited_with_old_text():
                return OWNER_DIFFERS
            # A claim that was written later may state other constants.
            if pinned.is_for(said) or not constants_used(piece):
                return None
        elif not (code.language or code.keys or guards_of(piece) or constants_used(piece)):
            return None
        data = self._old_data()
        if data is not None and self.tree.code_in(self.reference.path, data).lines == code.lines:
            return None
        context = self._context_of_old_text(piece)
        if context and pinned:
            context = pinned._replace(constants=context.constants)
        return context and context.difference(piece, is_in_own_file)

    def _context_of_old_text(self, piece: Piece) -> Context | None:
        old = cited.old if (cited := self._cited_with_old_text()) else None
        return old and inferred(as_cited(old, self.reference), piece, self.citation.said)

    def _only_copy_in_same_context(self, code: Code) -> Match | None:
        """After a shift or a reordering, a twin may have been taken for the cited lines."""
        if not self.reference.span or (cited := self._cited()) is None:
            return None

        def fitting(version: Code) -> list[Match]:
            return [
                each
                for each in cited.copies_in(version)
                if (context := self.citation.context or self._context_of_old_text(each.piece))
                and not context.difference(each.piece)
                and not context.has_other_owner(each.piece)
            ]

        was_alone = len(fitting(cited.old.code)) == 1 if cited.old else bool(code.keys)
        copies = fitting(code) if was_alone else []
        return copies[0] if len(copies) == 1 else None

    def _intact(self, match: Match) -> CitationVerdict:
        now, span = match.reference, match.piece.span if match.reference.symbol else None
        is_in_place = now == self.reference
        if now.path == self.reference.path and self.reference.symbol and not is_in_place:
            # A name that has become ambiguous still stands for the same definition.
            is_in_place = match.piece in pieces_in(match.piece.code, self.reference)
        elif now.span and self.reference.span and now.path == self.reference.path:
            overshoots = now.span.last == len(match.piece.code.lines) < self.reference.span.last
            is_in_place |= (
                overshoots and now.span.first == self.reference.span.first and not match.is_cosmetic
            )
        if is_in_place:
            return CitationVerdict("unchanged", None, None, span, self.reference, match.is_cosmetic)
        return CitationVerdict("moved", None, now, span, Reference(now.path), match.is_cosmetic)

    def _stale(self, cited: Cited, code: Code) -> CitationVerdict:
        file = Reference(code.path)
        if (successor := cited.changed_in(code)) is None:
            if symbol := self.reference.symbol:
                return CitationVerdict(
                    "missing", f"the file no longer defines {symbol}", cited=file
                )
            return CitationVerdict("changed", "the cited lines were deleted", cited=file)
        now, piece = successor
        old = cited.old
        if piece.definition:
            # A prototype or an `impl` block may be all that a moved definition left behind.
            was = old and (old if old.definition else old.code.definition_at(old.span))
            was_primary = was and was.definition and not was.definition.is_secondary
            self._is_edited = not (piece.definition.is_secondary and was_primary)
        elif now.span and old and not cited.symbol:
            self._is_edited = shared_words(old.lines, piece.lines) >= EDITED_SHARE
        else:
            self._is_edited = not (now.span and cited.symbol)
        is_disabled = hash_of(piece.lines) == cited.content_hash and cited.is_disabled_at(piece)
        reason = "the lines are inside a comment or a string now" if is_disabled else None
        return CitationVerdict("changed", reason, now, piece.span if now.symbol else None, file)

    def _pinned_by_other_rules(self, code: Code) -> CitationVerdict | None:
        """Without the old text, a hash that differs may only show that Cairn was upgraded."""
        recorded, wanted = self.citation.fingerprint, self.citation.content_hash
        pieces = pieces_in(code, self.reference)
        is_by_same_rules = recorded and recorded.is_by_rules_of(code)
        # A key that was found by indentation may have been given other lines.
        was_unparsed = recorded and not recorded.symbol and pieces and pieces[0].is_key
        if not wanted or (is_by_same_rules and not was_unparsed):
            return None
        if pinned := lines_pinned_for(code, self.reference, wanted):
            inside = [
                p for p in pieces if pinned.first <= p.span.first <= p.span.last <= pinned.last
            ]
            if inside := inside or (pieces if was_unparsed else []):
                return self._found(Match(self.reference._replace(path=code.path), inside[0]))
            # Python's symbols have always been parsed, so there the definition has grown.
            if not (pieces and code.language and code.language.indented):
                raise Unverifiable(
                    f"its hash covers lines {pinned}, which are not the whole definition,"
                    " and git lacks the old text; reaffirm it"
                )
        if recorded and recorded.has_tokens and pieces and not is_by_same_rules:
            raise Unverifiable(
                "the text differs, and cannot be compared further: another version of the grammar"
                " pinned it, and git lacks the old text"
            )
        return None

    def _without_cited_text(self, code: Code) -> CitationVerdict:
        symbol, old, file = self.reference.symbol, self._old_file, Reference(code.path)
        if symbol and not _mentions(code.text, symbol) and not pieces_in(code, self.reference):
            lacks = "does not mention" if old else "no longer defines"
            return CitationVerdict("missing", f"the file {lacks} {symbol}", cited=file)
        if old and not symbol:
            raise Unverifiable(f"the file had only {len(old.lines)} lines at that revision")
        if old and old.text == code.text and code.path == old.path:
            return CitationVerdict("unchanged", cited=self.reference)
        if old:
            raise Unverifiable(f"found no definition of {symbol} at that revision")
        if (file_hash := self.citation.file_hash) and (file_hash[0] or len(file_hash[1]) == 64):
            if self.reference.span or symbol:
                raise Unverifiable("the file's hash differs, and cannot tell about a part of it")
            return CitationVerdict("changed", now=file, cited=file)
        raise Unverifiable(self._why_no_original)

    def _has_same_bytes(self, data: bytes, seen: Seen) -> bool:
        """Whether the revision has these very bytes, so that no code need be compared."""
        name, (path, span, symbol) = self.citation.object_name, self.reference
        has_lines = span is None or (span.first >= 1 and span.last <= len(lines_of(data)))
        if symbol or not has_lines or name is None or self.citation.is_from_dirty_tree:
            return self._is_named_by_revision(data)
        known = self.tree.digests.get((name, self.tree.real_path(path)))
        if known == seen.digest and not name.startswith("refs/"):  # A tag can move.
            return True
        return self._is_named_by_revision(data) or self._old_data() == data

    def _is_named_by_revision(self, data: bytes) -> bool:
        if (file_hash := self.citation.file_hash) is None:
            return False
        algorithm, digest = file_hash
        algorithm = algorithm or {32: "md5", 40: "sha1"}.get(len(digest), "sha256")
        with_line_feeds = data.replace(b"\r\n", b"\n")
        as_blob = b"blob %d\0%s" % (len(with_line_feeds), with_line_feeds)
        return any(
            hashlib.new(algorithm, form, usedforsecurity=False).hexdigest().startswith(digest)
            for form in {data, with_line_feeds, as_blob}
        )

    def _of_absent_file(self) -> CitationVerdict:
        self.wants_search = self.citation.content_hash is not None or self._cited() is not None
        if not (self.wants_search or self._old_file or _looks_like_a_path(self.reference)):
            return CitationVerdict("unverifiable", "the reference names no file")
        self.needs_git_state = True
        if not self.wants_search and (why := self.tree.why_left_out(self.reference.path)):
            return CitationVerdict("unverifiable", why)
        if not self.wants_search and self._why_no_original == NOT_FETCHED:
            # With neither a hash nor the old text, a rename looks like a deletion.
            return CitationVerdict("unverifiable", f"the file is not there, and {NOT_FETCHED}")
        return CitationVerdict("missing", "the file is gone")

    def _only_renamed(self) -> CitationVerdict | None:
        """After a folder's rename most files are as they were, so their old text is not needed."""
        name = self.citation.object_name
        if not (self.citation.content_hash and name and self.tree.git.has_tree(name)):
            return None
        search = MoveSearch(self.tree, self.reference.path, name)
        if (code := search.like_named_file()) and (match := self._untouched_in(code)):
            self.seen.append(search.seen[code.path])
            return self._found(match) if search.is_distinctive(match) else None
        return None

    def _in_renamed_file(self, search: MoveSearch, cited: Cited) -> CitationVerdict | None:
        old = cited.old and cited.old.code
        code = search.like_named_file()
        match = code and (self._untouched_in(code) or cited.match_in(code))
        if match and search.is_distinctive(match) and not search.may_be_a_leftover(match, None):
            return self._found(match)
        if renamed := search.renamed_file(old):
            return self._in(renamed)
        if code and not (match and search.may_be_a_leftover(match, None)):
            if old and similarity(line_set(old.lines), line_set(code.lines)) >= LEAST_SIMILARITY:
                return self._in(code)
            if not old and cited.symbol and cited.successors_in(code):
                return self._in(code)
        return self._in(code) if old and (code := search.similar_file(old)) else None

    def _in_other_files(self, search: MoveSearch, cited: Cited) -> CitationVerdict | None:
        intact, edited = search.arrivals(cited, is_file_gone=self._code is None)
        if len(intact) == 1 and not search.may_be_a_leftover(intact[0], self._code):
            return self._found(intact[0])
        file = Reference(self._code.path) if self._code else None
        if intact:
            places = ", ".join(str(each.reference) for each in intact[:3])
            reason = f"it is gone from there, and has {len(intact)} equal copies: {places}"
            if len(intact) == 1:
                reason = f"it is gone from there, and {places} may be an old copy"
            is_deleted = self._code and self.reference.span
            return CitationVerdict("changed" if is_deleted else "missing", reason, cited=file)
        if len(edited) == 1:
            now, piece, _ = edited[0]
            span = piece.span if now.symbol else None
            is_adopted = piece.symbol not in (cited.symbol, None)
            owner = f"it is now {piece.symbol}" if is_adopted else None
            return CitationVerdict("changed", owner, now, span, Reference(now.path))
        return None


def _mentions(data: bytes, symbol: str) -> bool:
    """Whether the symbol's own name is there. Prose is no symbol, and cannot be missing."""
    name = symbol.replace("::", ".").replace("#", ".").rpartition(".")[2]
    return " " in symbol or name.encode() in data


def _looks_like_a_path(reference: Reference) -> bool:
    path = reference.path
    if " " in path.partition("/")[0] and not reference.span:
        return False  # A command line such as `pytest tests/`, or prose.
    return not _MORE_THAN_A_PATH.search(path) and bool(reference.span or "/" in path or "." in path)
