"""Finds the mentions of code that are dead. It stays silent unless git once had the code."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from cairnd import limits
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.errors import GitFailed, OutOfTime, Unverifiable
from cairnd.memory.evidence.references import Reference, read_reference
from cairnd.memory.evidence.verdicts import VerdictCache
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.index.pointers import Mention
from cairnd.memory.index.reads import Json
from cairnd.memory.layout import packet_path
from cairnd.memory.notes.removals import Removal, Removals

SECONDS_PER_SYMBOL = 10
TOO_SLOW = "Git's history is still being read, so dead mentions are not shown; ask again."
_SHALLOW = (
    "This clone is shallow, so Cairn cannot tell whether {count} absent {paths} that notes mention"
    " ever existed; `git fetch --unshallow` brings the history."
)


class Death(NamedTuple):
    reason: str
    commit: str | None = None
    now: str | None = None


@dataclass
class DeadMentions:
    # The fields of a DeadMention.
    found: list[Json] = field(default_factory=list)
    # What could not be told.
    limitations: list[str] = field(default_factory=list)


class MentionChecker:
    def __init__(self, root: str, verdicts: VerdictCache) -> None:
        self._root = root
        self._verdicts = verdicts
        self.removals = Removals(root)

    def check(self, mentions: Sequence[Mention], patience: float) -> DeadMentions:
        """Blocks on files and on git, so call it on a thread."""
        paths = {path for mention in mentions for path in mention.readings}
        present = {path for path in paths if os.path.lexists(f"{self._root}/{path}")}
        absent = {
            p for each in mentions if present.isdisjoint(each.readings) for p in each.readings
        }
        deaths: list[tuple[Mention, Death]] = []
        dead = DeadMentions()
        try:
            removed = self.removals.of(absent, patience) if absent else {}
            for mention in mentions:
                if mention.role == "past":
                    continue
                if path := next((each for each in mention.readings if each in present), None):
                    death = self._of_part(mention, path)
                elif path := next((each for each in mention.readings if each in removed), None):
                    death = self._of_file(mention, removed[path])
                else:
                    continue
                deaths += [(mention, death)] if death else []
        except (GitFailed, Unverifiable) as reason:
            dead.limitations.append(f"Cairn cannot tell whether mentions are dead: {reason}.")
        except OutOfTime:
            dead.limitations.append(TOO_SLOW)
        else:
            untold = {each.written for each in mentions if {*each.readings} <= absent - {*removed}}
            if untold and self.removals.is_shallow:
                noun = "path" if len(untold) == 1 else "paths"
                dead.limitations.append(_SHALLOW.format(count=len(untold), paths=noun))
        # A line that gives both the old name and the new shows that the note knows of the change.
        named = {(each.note, each.line, path) for each in mentions for path in each.readings}
        known = {(m.note, death.now) for m, death in deaths if (m.note, m.line, death.now) in named}
        dead.found = [self._described(m, d) for m, d in deaths if (m.note, d.now) not in known]
        return dead

    def _of_file(self, mention: Mention, removal: Removal) -> Death | None:
        commit, now, namesakes, removed_at = removal
        # An ADR is of its day. One that names what was gone by then means the past, or elsewhere.
        written_at = self.removals.first_written.get(mention.note.rpartition("/")[2], 0)
        if (
            mention.is_in_adr
            and mention.role == "code"
            and written_at > removed_at + limits.DAY_SECONDS
        ):
            return None
        if now and not os.path.lexists(f"{self._root}/{now}"):
            now = None
        # Notes often leave out the folders above a file. Then any that ends so may be meant.
        ending = "/" + re.split("[:#]", mention.written)[0].rstrip("/")
        if mention.role == "code" and any(other.endswith(ending) for other in namesakes):
            is_renamed = now and not now.endswith(ending) and ending.count("/") > 1
            if not is_renamed:
                return None
        return Death("renamed" if now else "deleted", commit, now)

    def _of_part(self, mention: Mention, path: str) -> Death | None:
        """For a line or a symbol of a file that is there."""
        if not re.search(r":|#L\d", mention.written):
            return None
        if (written := read_reference(self._root, mention.written)) is None:
            return None
        if written.span:
            with suppress(Unverifiable):
                data = Worktree(self._root).read(path)[0]
                if data is not None and (lines := len(data.splitlines())) < written.span.first:
                    return Death(f"is past the last line, {lines}")
        elif written.symbol and "::" in mention.written:
            return self._of_symbol(Reference(path, symbol=written.symbol))
        return None

    def _of_symbol(self, reference: Reference) -> Death | None:
        today = Citation("repository", str(reference), "", None)
        if self._verdicts.judge([today], SECONDS_PER_SYMBOL)[today].state != "missing":
            return None
        name = re.findall(r"[\w$]+", reference.symbol or "")[-1:]
        if not (name and (removal := self.removals.of_name(reference.path, name[0]))):
            return None
        commit, revision = removal
        before = today._replace(revision=revision)
        now = self._verdicts.judge([before], SECONDS_PER_SYMBOL)[before].now
        is_elsewhere = now is not None and now != reference
        return Death("moved", commit, str(now)) if is_elsewhere else Death("deleted", commit)

    def _described(self, mention: Mention, death: Death) -> Json:
        return {
            "record_id": mention.record_id,
            "path": packet_path(mention.note),
            "file": f"{self._root}/{mention.note}",
            "line": mention.line,
            "mention": mention.written,
            **death._asdict(),
        }
