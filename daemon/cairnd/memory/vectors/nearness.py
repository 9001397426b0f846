"""How near each of a checkout's records is to one query."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Literal, NamedTuple

from cairnd.memory.index.pieces import places_of
from cairnd.storage.connection import Snapshot

# Every record has some cosine with every query. Below this one, meaning has found nothing.
LEAST_COSINE = 0.1


class NearestPassage(NamedTuple):
    cosine: float
    passage: int


class Nearness:
    """The worker's answer. It may name pieces that are gone, so they are looked up before use."""

    def __init__(self, version: int, arrays: list[bytes]) -> None:
        self.version = version
        files, cosines, pieces, in_order = (memoryview(array) for array in arrays)
        # Sorted by file, with each one's nearest piece.
        self.files, self._cosines, self._pieces = (
            files.cast("q"),
            cosines.cast("f"),
            pieces.cast("q"),
        )
        # Of those pieces, the ones that reach `LEAST_COSINE`, nearest first.
        self.nearest_pieces = in_order.cast("q")

    def of_files(self, db: Snapshot, file_ids: Iterable[int]) -> dict[int, NearestPassage]:
        places = (bisect_left(self.files, file_id) for file_id in file_ids)
        cosines = {self._pieces[at]: self._cosines[at] for at in places if at < len(self.files)}
        rows = places_of(db, [*cosines])
        return {file: NearestPassage(cosines[piece], passage) for piece, file, passage in rows}


# Or why there is none: meaning does not apply, or the worker is dead or slow.
Comparison = Nearness | Literal["off", "unavailable"]
