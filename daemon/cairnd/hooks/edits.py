"""The edits that hooks have seen agents make, so that no other agent is blamed for them."""

import time
from collections import deque
from dataclasses import dataclass

MOST_EDITS = 256
# An edit whose end is never reported, such as a refused one, counts for this long.
OPEN_SECONDS = 5.0


@dataclass
class Edit:
    """A tool call that names the files that it changes."""

    author: tuple[str, str]
    call: str
    root: str
    paths: list[str]
    began: float
    ended: float


class Edits:
    def __init__(self) -> None:
        self._recent: deque[Edit] = deque(maxlen=MOST_EDITS)

    def begin(self, author: tuple[str, str], call: str, root: str, paths: list[str]) -> None:
        now = time.monotonic()
        self._recent.appendleft(Edit(author, call, root, paths, now, now + OPEN_SECONDS))

    def end(self, author: tuple[str, str], call: str, at: float) -> None:
        """It may have named files in several checkouts, and the same call may have come before."""
        own = [edit for edit in self._recent if (edit.author, edit.call) == (author, call)]
        for edit in {edit.root: edit for edit in reversed(own)}.values():
            edit.ended = at

    def by_others(self, author: tuple[str, str], root: str, after: float) -> list[Edit]:
        return [
            e for e in self._recent if e.ended > after and e.root == root and e.author != author
        ]
