"""The records that already say what a new one is about to."""

from collections.abc import Iterable
from functools import partial

from cairnd.memory.answers.search import Question
from cairnd.memory.answers.view import View
from cairnd.memory.index.reads import Index
from cairnd.memory.instructions.alike import likeness
from cairnd.memory.instructions.standing import instructions
from cairnd.memory.vectors.nearness import Comparison
from cairnd.memory.writing.writer import SimilarRecord
from cairnd.text.query import is_stop_word
from cairnd.text.terms import words_of

COMPARED = 10
REPORTED = 3
SHARED_WORDS = 0.5
# Other facts about the same subject come to about 0.45.
LEAST_COSINE = 0.62


async def similar_records(
    view: View, texts: list[str], except_id: str | None
) -> list[SimilarRecord]:
    query = " ".join(dict.fromkeys(texts)).replace('"', " ")
    question = Question(root=view.checkout.root, query=query)
    nearness = await question.nearness(view.checkout)
    alike = await view.read(partial(_alike, question, nearness, _terms(texts)))
    others = (record for record in alike if record.id != except_id)
    return sorted(others, key=lambda record: -record.similarity)[:REPORTED]


def alike_instructions(
    text: str, except_ids: list[str | None], index: Index
) -> list[SimilarRecord]:
    """All are compared, since a search for a short rule may find only facts on its subject."""
    alike = [
        SimilarRecord(
            **record.summary, flags=[], similarity=found.similarity, opposite=found.is_opposite
        )
        for record in instructions(index)
        if record.id not in except_ids
        and (found := likeness(text, record.summary["instruction"]["text"]))
    ]
    return sorted(alike, key=lambda record: -record.similarity)[:REPORTED]


def _alike(
    question: Question, nearness: Comparison, new: set[str], index: Index
) -> list[SimilarRecord]:
    search = question.search(index, nearness)
    scores = {hit.file_id: hit.score for hit in search.hits(COMPARED, question)[:COMPARED]}
    alike = []
    for record in index.records(list(scores)):
        if not record.in_force:
            continue
        title, score = record.summary["title"], scores[record.file_id]
        claims = [claim["text"] for claim in record.owned("claims")]
        passages = [record.passage(number).text for number in score.best_passages()[:1]]
        # A long record that holds the new fact among others is as much a duplicate as its twin.
        versions = map(_terms, ([title, *claims], passages, [title, *passages], [title]))
        shared = max(2 * len(new & old) / max(len(new) + len(old), 1) for old in versions)
        cosine = min(score.cosine or 0, 1)
        if shared >= SHARED_WORDS or cosine >= LEAST_COSINE:
            similarity = round(max(shared, cosine), 2)
            alike.append(SimilarRecord(**record.summary, flags=[], similarity=similarity))
    return alike


def _terms(texts: Iterable[str]) -> set[str]:
    words = (word for text in texts for word in text.split() if not is_stop_word(word))
    return set(words_of(" ".join(words)).split())
