"""Short forms of long output, for feedback, errors and the trace."""

from collections.abc import Sequence

from cairn_common.wording import first_few
from cairnd.pipelines.rules.steps import CommandExit
from cairnd.text.secrets import mask

EXCERPT_CHARS = 4000
LISTED = 20
_SHORT_LINE_CHARS = 200
_STEP_CHARS = 16


def tail(text: str) -> str:
    """The end of a text, from the start of a line if one is near."""
    text = text.rstrip()
    if len(text) <= EXCERPT_CHARS:
        return text
    kept, masked = text[-EXCERPT_CHARS:], mask(text)[0]
    kept = kept[kept.find("\n", 0, _SHORT_LINE_CHARS) + 1 :]
    # A credential that is cut in two would escape masking, so the cut moves past it.
    while not masked.endswith(mask(kept)[0]):
        kept = kept[_STEP_CHARS:]
    return f"[earlier output left out]\n{kept}"


def head(text: str) -> str:
    """The start of a text. As in `tail`, the cut goes through no credential."""
    if len(text) <= EXCERPT_CHARS:
        return text
    kept, masked = text[:EXCERPT_CHARS], mask(text)[0]
    while not masked.startswith(mask(kept)[0]):
        kept = kept[:-_STEP_CHARS]
    return f"{kept} [cut]"


def listing(items: Sequence[str], separator: str = ", ") -> str:
    return first_few(items, LISTED, separator)


def exit_fault(exit: CommandExit) -> str | None:
    if exit.timed_out:
        return "timed out"
    return f"exit status {exit.code}" if exit.code else None
