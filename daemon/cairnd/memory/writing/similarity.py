"""Finds records that say much the same as a new one."""

from collections.abc import Iterable

from cairnd.memory.index.reads import Index
from cairnd.memory.search.filters import Filters
from cairnd.memory.search.plan import plan_for
from cairnd.memory.search.retrieval import Corpus, Search
from cairnd.memory.search.terms import words_of
from cairnd.memory.writing.results import SimilarRecord
from cairnd.text.query import is_stop_word

COMPARED = 10
REPORTED = 3
SIMILAR_ENOUGH = 0.5


def similar_records(texts: list[str], except_id: str | None, index: Index) -> list[SimilarRecord]:
    plan = plan_for(" ".join(texts).replace('"', " "))
    hits = Search(index.db, Corpus.of(index.db, index.checkout_id), plan).hits(COMPARED, Filters())
    new, alike = _terms(texts), []
    best_passages = {hit.file_id: hit.score.best_passages()[:1] for hit in hits[:COMPARED]}
    for record in index.records(list(best_passages)):
        title = record.summary["title"]
        claims = [claim["text"] for claim in record.owned("claims")]
        passages = [record.passage(number).text for number in best_passages[record.file_id]]
        # A long record that holds the new fact among others is as much a duplicate as its twin.
        versions = map(_terms, ([title, *claims], passages, [title, *passages], [title]))
        similarity = max(2 * len(new & old) / max(len(new) + len(old), 1) for old in versions)
        if similarity >= SIMILAR_ENOUGH and record.id != except_id:
            alike.append(SimilarRecord(**record.summary, flags=[], similarity=round(similarity, 2)))
    return sorted(alike, key=lambda record: -record.similarity)[:REPORTED]


def _terms(texts: Iterable[str]) -> set[str]:
    words = (word for text in texts for word in text.split() if not is_stop_word(word))
    return set(words_of(" ".join(words)).split())
