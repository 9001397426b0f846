"""Which statements of the old version became which of the new, and how each was edited."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from cairnd.memory.impact.statements import Statement, Token

# Statements that share this much of their tokens are one statement, edited.
LEAST_SIMILARITY = 0.5
# Comparing takes time in the product of two lengths. Past this, all of both counts as changed.
MOST_PAIRS = 250_000
MOST_STATEMENT_PAIRS = 5000
# As in `LIMIT =` or `const limit`.
START_TOKENS = 2

Swap = tuple[list[Token], list[Token]]
Step = tuple[bool, slice, slice]


@dataclass(eq=False)
class Edit:
    """A statement that was changed, removed or added."""

    old: Statement | None
    new: Statement | None
    # Edits with no equal statement between them share this: how many old ones come before them.
    hunk: int
    # Each run of old tokens, with the new ones in its place. Either may be empty.
    swaps: list[Swap] = field(default_factory=list)
    # The old lines that lost or gained a token.
    old_lines: set[int] = field(default_factory=set)

    @property
    def sides(self) -> list[Statement]:
        return [each for each in (self.old, self.new) if each]

    @property
    def tokens(self) -> list[Token]:
        return [token for swap in self.swaps for side in swap for token in side]


def align(
    old: list[Statement], new: list[Statement]
) -> tuple[dict[Statement, Statement], list[Edit]]:
    """Each old statement's successor, if it has one, and the edits in order."""
    successors = {each: each for each in {*old} & {*new}}
    places = [*(i for i, each in enumerate(old) if each not in successors), len(old)]
    old, new = ([each for each in side if each not in successors] for side in (old, new))
    edits: list[Edit] = []
    for is_equal, before, after in _steps([s.key for s in old], [s.key for s in new]):
        if is_equal:
            successors.update(zip(old[before], new[after], strict=True))
        else:
            edits += _paired(old[before], new[after], places[before.start])
    successors |= {edit.old: edit.new for edit in edits if edit.old and edit.new}
    return successors, edits


def _steps(old: Sequence[object], new: Sequence[object]) -> list[Step]:
    """The runs that are equal and those that are not."""
    most = min(len(old), len(new))
    head = next((i for i in range(most) if old[i] != new[i]), most)
    tail = next((i for i in range(most - head) if old[-1 - i] != new[-1 - i]), most - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    is_long = (old_end - head) * (new_end - head) > MOST_PAIRS
    # In a long run, difflib keeps its time down by not starting a match at a common item.
    middle = SequenceMatcher(None, old[head:old_end], new[head:new_end], is_long).get_opcodes()
    return [
        (True, slice(head), slice(head)),
        *(
            (tag == "equal", slice(a + head, b + head), slice(c + head, d + head))
            for tag, a, b, c, d in middle
        ),
        (True, slice(old_end, None), slice(new_end, None)),
    ]


def _paired(old: list[Statement], new: list[Statement], hunk: int) -> list[Edit]:
    """The most alike are paired first, and the rest before and after them in turn."""
    is_long = len(old) * len(new) > MOST_STATEMENT_PAIRS
    if old and new and (pair := (_middle_namesakes if is_long else _most_alike)(old, new)):
        i, j = pair
        before, after = _paired(old[:i], new[:j], hunk), _paired(old[i + 1 :], new[j + 1 :], hunk)
        return [*before, _edited(old[i], new[j], hunk), *after]
    removed = [Edit(s, None, hunk, [(s.running, [])], {t.line for t in s.tokens}) for s in old]
    return removed + [Edit(None, each, hunk, [([], each.running)]) for each in new]


def _most_alike(old: list[Statement], new: list[Statement]) -> tuple[int, int] | None:
    counts = [Counter(each.key) for each in new]
    best, i, j = max(
        (_similarity(own, other), -i, -j)
        for i, own in enumerate(Counter(each.key) for each in old)
        for j, other in enumerate(counts)
    )
    return (-i, -j) if best >= LEAST_SIMILARITY else None


def _middle_namesakes(old: list[Statement], new: list[Statement]) -> tuple[int, int] | None:
    """Cuts a long run in two, at statements that alone begin with the same tokens."""
    starts = [[each.key[:START_TOKENS] for each in side] for side in (old, new)]
    once = [{start for start, count in Counter(side).items() if count == 1} for side in starts]
    shared = [start for start in starts[0] if start in once[0] and start in once[1]]
    if not shared:
        return None
    middle = shared[len(shared) // 2]
    return starts[0].index(middle), starts[1].index(middle)


def _similarity(one: Counter[bytes], other: Counter[bytes]) -> float:
    return 2 * (one & other).total() / max(one.total() + other.total(), 1)


def _edited(old: Statement, new: Statement, hunk: int) -> Edit:
    edit = Edit(old, new, hunk)
    for is_equal, before, after in _steps(old.key, new.key):
        if not is_equal:
            gone, come = old.running[before], new.running[after]
            edit.swaps.append((gone, come))
            beside = old.running[max(before.start - 1, 0) : before.start + 1]
            # Between two lines, a whole new item changes neither.
            is_own_item = len({t.line for t in beside}) > 1 and "," in (
                beside[0].text,
                come and come[0].text,
            )
            for token in gone or ([] if is_own_item else beside):
                edit.old_lines.update(range(token.line, token.line + token.text.count("\n") + 1))
    return edit
