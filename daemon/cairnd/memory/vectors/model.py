"""The model's process. It holds neither lock nor database, and ends when the daemon hangs up.

Queries come on one lane. Passages come on another, whose thread has a low priority.
"""

import os
import sys
import threading
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

# ONNX Runtime reports to its makers unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray

from cairn_common.model import TOKENIZER, WEIGHTS
from cairnd.memory.vectors import PASSAGES, QUERIES
from cairnd.process.interpreter import lasting_objects, release_free_memory, share_among_threads
from cairnd.process.lanes import Lane
from cairnd.text.query import is_stop_word

DIMENSIONS = 384
MOST_TOKENS = 256
# Vectors are kept as bytes, and so many at a time are widened to floats for a comparison.
BLOCK_ROWS = 256
FEWEST_WORDS_JUDGED = 4


@dataclass
class _Table:
    """One checkout's vectors."""

    ids: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    files: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    vectors: NDArray[np.int8] = field(default_factory=lambda: np.empty((0, DIMENSIONS), np.int8))
    lengths: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))


class Model:
    """Its public methods are what the daemon can call."""

    def __init__(self, folder: Path) -> None:
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
        # Its file asks for exactly 128 tokens, but the model was made for up to 256.
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # An arena would keep the longest text's memory.
        self._session = onnxruntime.InferenceSession(
            str(folder / WEIGHTS), options, providers=["CPUExecutionProvider"]
        )
        self._tables: dict[int, _Table] = {}
        self._query_vector = lru_cache(maxsize=64)(self._vector)

    def embed(self, texts: list[str]) -> list[bytes]:
        """One at a time: a batch is no quicker, and its texts would change each other's vectors."""
        scaled = (vector * (127 / abs(vector).max()) for vector in map(self._vector, texts))
        return [vector.round().astype(np.int8).tobytes() for vector in scaled]

    def add(self, checkout_id: int, ids: list[int], files: list[int], data: bytes) -> None:
        old = self._tables.get(checkout_id, _Table())
        vectors = np.frombuffer(data, np.int8).reshape(-1, DIMENSIONS)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
        self._tables[checkout_id] = _Table(
            np.append(old.ids, ids),
            np.append(old.files, files),
            np.concatenate([old.vectors, vectors]),
            np.append(old.lengths, lengths),
        )

    def keep(self, checkout_id: int, ids: str, checkout_ids: list[int]) -> None:
        """Drop the checkout's other pieces, and all other checkouts. `ids` has commas between."""
        self._tables = {one: self._tables.get(one, _Table()) for one in checkout_ids}
        old = self._tables[checkout_id]
        rows = np.flatnonzero(np.isin(old.ids, np.fromstring(ids, np.int64, sep=",")))
        rows = rows[np.argsort(old.files[rows], kind="stable")]
        self._tables[checkout_id] = _Table(
            old.ids[rows], old.files[rows], old.vectors[rows], old.lengths[rows]
        )

    def compare(self, checkout_id: int, texts: list[str], least: float) -> list[bytes] | None:
        """The fields of a `Nearness`, or None if the model can read none of the texts."""
        if not (queries := [self._query_vector(text) for text in texts if self._can_read(text)]):
            return None
        table, matrix = self._tables[checkout_id], np.array(queries).T
        if not len(table.ids):
            return [b""] * 4
        blocks = (
            table.vectors[at : at + BLOCK_ROWS] for at in range(0, len(table.ids), BLOCK_ROWS)
        )
        products = np.concatenate([block.astype(np.float32) @ matrix for block in blocks])
        cosines = products.max(axis=1) / table.lengths
        starts = np.flatnonzero(np.diff(table.files, prepend=-1))
        best = np.maximum.reduceat(cosines, starts)
        rows = np.flatnonzero(cosines == np.repeat(best, np.diff(starts, append=len(cosines))))
        pieces = table.ids[rows[np.searchsorted(rows, starts)]]
        near = np.flatnonzero(best >= least)
        in_order = pieces[near[np.argsort(-best[near])]]
        return [array.tobytes() for array in (table.files[starts], best, pieces, in_order)]

    def _can_read(self, text: str) -> bool:
        """It knows English only, and finds any two texts in another language alike."""
        letters = [letter for letter in text if letter.isalpha()]
        if 2 * sum(map(str.isascii, letters)) <= len(letters):
            return False
        words = [word for word in text.lower().split()[:50] if word.isalpha()]
        if len(words) < FEWEST_WORDS_JUDGED or 4 * sum(map(is_stop_word, words)) >= len(words):
            return True
        known = sum(self._tokenizer.token_to_id(word) is not None for word in words)
        return known > 0.6 * len(words)

    def _vector(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
        mean: NDArray[np.float32] = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)


def _serve(model: Model, lane: int, niceness: int) -> None:
    try:
        os.nice(niceness)  # On Linux, only this thread's.
        Lane(lane).serve(
            model, after=lambda name: None if name == "compare" else release_free_memory()
        )
    finally:
        os._exit(0)  # The other thread too, so that the daemon never waits for half a worker.


if __name__ == "__main__":
    share_among_threads()
    with lasting_objects():
        loaded = Model(Path(sys.argv[1]))
    release_free_memory()
    threading.Thread(target=_serve, args=(loaded, PASSAGES, 10)).start()
    _serve(loaded, QUERIES, 0)
