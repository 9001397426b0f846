"""What a source cites, and the verdict on it."""

import re
import sys
from typing import Literal, NamedTuple

from cairnd.memory.evidence.context import Context
from cairnd.memory.evidence.errors import NoAnswer
from cairnd.memory.evidence.fingerprints import Fingerprint
from cairnd.memory.evidence.references import Reference, Span
from cairnd.memory.records.record import Source

State = Literal["unchanged", "moved", "unverifiable", "changed", "missing"]
BEST_TO_WORST: tuple[State, ...] = ("unchanged", "moved", "unverifiable", "changed", "missing")
STALE: tuple[State, ...] = ("changed", "missing")

# `9fceb02`, `commit 9fceb02` or `main@9fceb02`, with any remark, but not `9fceb02~1` or a date.
_HEX_NAME = re.compile(
    r"(?:(?:git|commit|blob|head)[ :@(]*|[\w./-]{1,100} ?@ ?)?"
    r"([0-9a-f]{7,64}|[0-9a-f]{4,6}$)(?![0-9a-z~^]|\.\.)"
)
_CONTENT_HASH = re.compile(r"sha256:[0-9a-f]{64}")
_FILE_HASH = re.compile(r"(?:(sha256|sha1|md5)[ :=-]*)?([0-9a-f]{12,64})")
_TAG = re.compile(r"\w[\w.+/-]{0,100}", re.ASCII)
_DIRTY = re.compile(r"dirty|uncommitted|unstaged|modifi|working|local|edit|change|patch|\+")
_CLEAN = re.compile(
    r"clean working \w+|working \w+ (?:is |was )?clean|unmodified|unchanged"
    r"|no (?:local |uncommitted )?(?:changes|edits|modifications)"
)


class Citation(NamedTuple):
    type: str
    reference: str
    revision: str
    content_hash: str | None
    fingerprint: Fingerprint | None = None
    context: Context | None = None
    # The claims that rest on it. The constants that they state are part of the evidence.
    said: str = ""

    @classmethod
    def of(cls, source: Source) -> "Citation":
        # Another tool's `content_hash` is of something else.
        given = source["content_hash"]
        ours = given if given and _CONTENT_HASH.fullmatch(given) else None
        fingerprint = Fingerprint.read(source.get("fingerprint"), ours) if ours else None
        context = Context.read(source.get("context"), ours) if ours else None
        # Thousands are kept, and share a few types and revisions.
        kind, revision = sys.intern(source["type"]), sys.intern(source["revision"] or "")
        place = kind, source["reference"], revision
        return cls(*place, ours, fingerprint, context, source.get("said", ""))

    @property
    def is_from_dirty_tree(self) -> bool:
        return _DIRTY.search(_CLEAN.sub("", self.revision.lower())) is not None

    @property
    def object_name(self) -> str | None:
        """The revision as git can look it up. Branches and HEAD move, so they name nothing."""
        if found := _HEX_NAME.match(self.revision.lower()):
            return found[1]
        is_tag = _TAG.fullmatch(self.revision) and ".." not in self.revision
        return f"refs/tags/{self.revision}" if is_tag and self.revision.upper() != "N/A" else None

    @property
    def file_hash(self) -> tuple[str | None, str] | None:
        """The revision as (algorithm, digest), if it could be a hash of the whole file."""
        found = _FILE_HASH.fullmatch(self.revision.lower())
        return (found[1], found[2]) if found else None


class CitationVerdict(NamedTuple):
    state: State
    reason: str | None = None
    # Where the text is now, or for changed text what stands in its place.
    now: Reference | None = None
    # The lines of a cited symbol.
    span: Span | None = None
    # The cited file, if it is there. Only for unchanged text does it have the source's lines.
    cited: Reference | None = None
    # The code is the same, and its layout, quotes or comments are not.
    is_cosmetic: bool = False


class NotKnownYet(CitationVerdict):
    """The time ran out, or git failed. The state is the best so far, and may turn out wrong."""

    __slots__ = ()

    @classmethod
    def of(cls, cause: NoAnswer, so_far: CitationVerdict | None = None) -> "NotKnownYet":
        return cls(*(so_far or CitationVerdict("unverifiable"))._replace(reason=str(cause)))


def worst(states: list[State]) -> State | None:
    return max(states, key=BEST_TO_WORST.index, default=None)
