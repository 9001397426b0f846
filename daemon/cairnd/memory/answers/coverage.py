"""What a checkout's memory is about, for an answer that has no strong result."""

from pydantic_core import from_json

from cairnd.memory.index.reads import Index, Json
from cairnd.memory.search.retrieval import Corpus, IndexCache

MOST_TAGS = 10
MOST_TITLES = 5
TITLE_CHARACTERS = 80
SAMPLED_RECORDS = 300

_SAMPLE = """
    SELECT id, tag_keys FROM memory_files
    WHERE checkout_id = ? AND record_id IS NOT NULL AND status <> 'superseded' LIMIT ?
"""
_TAGS = f"""
    SELECT value FROM ({_SAMPLE}), json_each(tag_keys)
    GROUP BY value ORDER BY count(*) DESC, value LIMIT {MOST_TAGS}
"""
_DETAILS = f"SELECT detail FROM ({_SAMPLE}) CROSS JOIN memory_contents ON file_id = id"

_known = IndexCache[Json](most=16)


def coverage(index: Index, corpus: Corpus) -> Json:
    def read() -> Json:
        details = index.db.column(_DETAILS, (index.checkout_id, MOST_TITLES))
        return {
            "tags": index.db.column(_TAGS, (index.checkout_id, SAMPLED_RECORDS)),
            "titles": [from_json(detail)["title"][:TITLE_CHARACTERS] for detail in details],
        }

    return _known.get(corpus.generation, "", read)
