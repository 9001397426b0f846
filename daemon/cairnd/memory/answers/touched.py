"""Narrows a check to what one change touched, so that old alarms block no commit."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from pydantic_core import to_json

from cairnd.memory.answers.changes import ChangedRecord, Version, changed_record, urgency
from cairnd.memory.answers.survey import Surveyed, files_of
from cairnd.memory.evidence.checker import judge_in
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.differences import change_of
from cairnd.memory.evidence.errors import GitFailed, NoAnswer, OutOfTime, Unverifiable
from cairnd.memory.evidence.git import Git
from cairnd.memory.evidence.impacts import Impacts, Judged, impacts_at, questions_of
from cairnd.memory.evidence.service import Evidence
from cairnd.memory.evidence.worktree import GitTree, Worktree
from cairnd.memory.index.reads import Json
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import checkout_path, default_id, is_within, packet_path
from cairnd.memory.records.parse import parse_record, read_text
from cairnd.memory.records.record import Record, Source, Unreadable, quoted
from cairnd.rpc.errors import Busy, InvalidParams


class Narrowed(NamedTuple):
    """What a change has a part in."""

    records: list[Surveyed]
    problems: list[Json]
    # The record files that it edits.
    edited: set[str]
    changes: list[ChangedRecord]


def narrowed(
    evidence: Evidence,
    since: str,
    tree: str | None,
    seconds: float,
    records: list[Surveyed],
    problems: list[Json],
    places: Collection[str],
) -> Narrowed:
    try:
        with Worktree(evidence.root, seconds) as worktree:
            if worktree.git.state is None:
                raise InvalidParams("since", f"{evidence.root} is not in a git repository")
            base = GitTree(worktree, base_of(worktree.git, since))
            target = GitTree(worktree, tree_named(worktree.git, tree)) if tree else worktree
            change = _Change(evidence, worktree, base, target)
            records = [*change.records(records)]
            changes = change.changes(records, places)
            return Narrowed(records, change.problems(problems), {*change.edited}, changes)
    except OutOfTime:
        raise Busy("the check ran out of time, so it did not pass; allow it more") from None
    except (GitFailed, Unverifiable) as reason:
        raise InvalidParams("since", str(reason)) from None
    except NoAnswer as cause:
        raise Busy(f"{cause}, so the check did not pass") from None


def impacts_in_tree(
    evidence: Evidence, name: str, seconds: float, records: list[Surveyed]
) -> Impacts:
    questions = [
        question
        for record, sources in records
        for question in questions_of(record.owned("claims"), sources)
    ]
    try:
        with Worktree(evidence.root, seconds) as worktree:
            tree = GitTree(worktree, tree_named(worktree.git, name))
            return impacts_at(tree, questions, evidence)
    except NoAnswer as cause:
        raise Busy(f"{cause}, so the check did not pass") from None


def tree_named(git: Git, name: str) -> str:
    if not (tree := git.resolve(name, "tree")):
        raise InvalidParams("tree", f"git has no tree {name[:200]!r} here")
    return tree


def base_of(git: Git, since: str) -> str:
    """Where HEAD left `since`, because what happened there later is no part of this change."""
    if commit := git.resolve(since):
        return (git.resolve("HEAD") and git.merge_base(commit)) or commit
    if since == "HEAD":  # Before the first commit.
        return git.empty_tree()
    raise InvalidParams("since", f"git has no commit {since[:200]!r} here; fetch it first")


def _record_in(tree: Worktree, path: str) -> Record | None:
    with suppress(Unverifiable, Unreadable):
        if (data := tree.read(path)[0]) is not None:
            text, problem = read_text(data)
            record = parse_record(text, default_id(path))
            record.problems += [problem] if problem else []
            return record
    return None


def _lines_in(tree: Worktree, path: str) -> list[bytes] | None:
    with suppress(Unverifiable):
        if (data := tree.read(path)[0]) is not None:
            return data.splitlines()
    return None


def _pin_of(source: Source) -> Citation:
    return Citation.of(source)._replace(said="")


class _Change:
    def __init__(
        self, evidence: Evidence, worktree: Worktree, base: GitTree, target: Worktree
    ) -> None:
        self._evidence = evidence
        self._root, self._base, self._target = worktree.root, base, target
        self.touched = {*target.changes_since(base.name)}
        # The index holds the working tree's records, and these files differ from the target's.
        unstaged = worktree.changes_since(target.name) if isinstance(target, GitTree) else {}
        scope = Scope(self._root)
        # Each record file that the change edits, as it was before.
        self.edited = {
            path: _record_in(base, path)
            for path in self.touched
            if scope.holds_file(path) and _lines_in(base, path) != _lines_in(target, path)
        }
        self._staged = {
            path: _record_in(target, path)
            for path in unstaged
            if scope.holds_file(path) and _lines_in(worktree, path) != _lines_in(target, path)
        }

    def records(self, records: list[Surveyed]) -> Iterator[Surveyed]:
        for each in records:
            path = each.record.path
            # The survey judged the working tree, so a tree of git's needs verdicts of its own.
            is_surveyed = not isinstance(self._target, GitTree)
            sources = [
                (source, verdict if is_surveyed else None)
                for source, verdict in each.sources
                if path in self.edited or self._may_be_touched(source, verdict)
            ]
            if path in self._staged:
                if (staged := self._staged[path]) is None:
                    continue
                # A successor that came with an unstaged retirement is taken to be unstaged too.
                was_retired = each.record.summary["status"] == "superseded"
                in_force = staged.status != "superseded" and (each.record.in_force or was_retired)
                claims = to_json([{**c, "impact": None, "change": None} for c in staged.claims])
                each = Surveyed(replace(each.record, in_force=in_force, claims_json=claims), [])
                sources = [(source, None) for source in staged.sources]
            judged = [(source, self._verdict(path, source, known)) for source, known in sources]
            kept = [(source, verdict) for source, verdict in judged if verdict]
            if kept or path in self.edited:
                yield each._replace(sources=kept)

    def changes(self, records: list[Surveyed], places: Collection[str]) -> list[ChangedRecord]:
        """Of what `records` gave, and of the deleted ones. The most urgent come first."""
        by_path = {each.record.path: each for each in records}
        deleted = [
            path
            for path in self.edited
            if is_within(path, places) and _lines_in(self._target, path) is None
        ]
        found = (self._changed(path, by_path.get(path)) for path in sorted({*by_path, *deleted}))
        return sorted(filter(None, found), key=lambda each: urgency(each.claims[0]))

    def _changed(self, path: str, surveyed: Surveyed | None) -> ChangedRecord | None:
        now = _record_in(self._target, path) if surveyed else None
        after = Version(now, surveyed.sources) if now and surveyed else None
        before = after
        if path in self.edited:
            was = self.edited[path]
            is_current = was and was.status != "superseded"
            before = Version(was, self._judged_after(was, now)) if was and is_current else None
        successors = None
        if surveyed and not surveyed.record.in_force:
            successors = surveyed.record.summary["superseded_by"]
            is_retired = before and now and now.status != before.record.status
            if not (is_retired or (now and self._is_newly_superseded(now.id))):
                return None
        return changed_record(self._evidence, self._target, path, before, after, successors)

    def _judged_after(self, was: Record, now: Record | None) -> Judged:
        """The sources as they were pinned, where the change edits their code or pins them anew."""
        kept, judged = {*map(_pin_of, now.sources if now else ())}, []
        for source in was.sources:
            verdict = judge_in(self._target, Citation.of(source))
            if isinstance(verdict, NotKnownYet):
                raise NoAnswer(f"{source['reference']} could not be checked ({verdict.reason})")
            if _pin_of(source) not in kept or self._if_touched(source, verdict):
                judged.append((source, verdict))
        return judged

    def _is_newly_superseded(self, record_id: str) -> bool:
        def supersedes(record: Record | None) -> bool:
            relations = record.relations if record else ()
            return any((r.predicate, r.target) == ("supersedes", record_id) for r in relations)

        return any(
            not supersedes(was) and supersedes(_record_in(self._target, path))
            for path, was in self.edited.items()
        )

    def _may_be_touched(self, source: Source, verdict: CitationVerdict) -> bool:
        """Spares git most sources: intact code in a file that the change leaves alone."""
        files = files_of(self._root, source, verdict)
        return verdict.state != "unchanged" or not files.isdisjoint(self.touched)

    def _verdict(
        self, record_path: str, source: Source, after: CitationVerdict | None
    ) -> CitationVerdict | None:
        """None when the change has no part in it. `after` is the target's verdict, if known."""
        if after is None or isinstance(after, NotKnownYet):
            after = judge_in(self._target, Citation.of(source))
        if record_path in self.edited:
            earlier = self.edited[record_path]
            is_revived = earlier is not None and earlier.status == "superseded"
            if (
                earlier is None
                or is_revived
                or _pin_of(source) not in map(_pin_of, earlier.sources)
            ):
                return after
        return self._if_touched(source, after)

    def _if_touched(self, source: Source, after: CitationVerdict) -> CitationVerdict | None:
        citation = Citation.of(source)
        before = judge_in(self._base, citation)
        if late := next((v for v in (before, after) if isinstance(v, NotKnownYet)), None):
            return late
        files = files_of(self._root, source, before) | files_of(self._root, source, after)
        if files.isdisjoint(self.touched):
            return None
        if before.state != after.state:
            return after
        if after.state in STALE:  # An old alarm, unless the change edits that code again.
            old = change_of(self._base, citation, before)
            new = change_of(self._target, citation, after)
            return after if old.old and not old.leaves_same_text(new) else None
        return None if after.state == "moved" and before.now == after.now else after

    def problems(self, problems: list[Json]) -> list[Json]:
        """Those of edited records, and those that name one: a duplicate id, a lost target."""
        versions = [*self.edited.values(), *(_record_in(self._target, p) for p in self.edited)]
        before, after = (
            {record.id for record in side if record}
            for side in (versions[: len(self.edited)], versions[len(self.edited) :])
        )
        names = [quoted(record_id) for record_id in before ^ after]
        kept = [
            problem
            for problem in problems
            if (path := checkout_path(problem["path"])) not in self._staged
            and (path in self.edited or any(name in problem["reason"] for name in names))
        ]
        for path, staged in sorted(self._staged.items()):
            place = {"path": packet_path(path), "file": f"{self._root}/{path}"}
            if staged and path in self.edited:
                kept += (place | problem._asdict() for problem in staged.problems)
        return kept
