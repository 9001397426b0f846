"""What a packet says about itself: how fresh it is, and what it cannot vouch for."""

from collections.abc import Sequence

from cairnd.memory.answers.view import View
from cairnd.memory.index.reads import Json, StoredRecord
from cairnd.memory.layout import RECORDS, packet_path
from cairnd.memory.search.retrieval import Corpus

_CANDIDATES_ONLY = "Results are candidates: verify a claim at its source before relying on it."


def access_limits(view: View, records: Sequence[StoredRecord]) -> list[str]:
    limits = [f"Only the memory of {view.checkout.root} was read."]
    if masked := sum([record.redactions for record in records]):
        limits.append(f"{counted(masked, 'secret')} masked in these records, as (redacted).")
    return limits


def evidence_limitations(sources: Sequence[Json]) -> list[str]:
    states = [source["check"]["state"] for source in sources]
    sentences = []
    if stale := states.count("changed") + states.count("missing"):
        sentences.append(f"{counted(stale, 'source')} changed or missing, so claims may be stale.")
    if unverifiable := states.count("unverifiable"):
        sentences.append(f"{counted(unverifiable, 'source')} not verifiable.")
    return [*sentences, _CANDIDATES_ONLY]


def with_freshness(parts: Json, view: View, corpus: Corpus) -> Json:
    checkout, unfinished = view.checkout, view.unfinished
    lookout, running = checkout.lookout, checkout.running
    is_complete = unfinished is None and bool(corpus.complete)
    pending = running.files_left if running and not is_complete else 0
    has_folder = lookout.has_records_folder or not lookout.folders
    parts["index"] = {
        "root": checkout.root,
        "records": corpus.records,
        "complete": is_complete,
        "pending": pending,
        "method": "journal" if lookout.is_journalled else "sweep",
        "records_folder": has_folder,
        "synced_at": corpus.synced_at,
    }
    held = f"{corpus.records:,} record{'s' * (corpus.records != 1)}"
    if is_complete:
        parts["freshness"] = f"The index is current: it has every save so far, in {held}."
    else:
        cause = "indexing is still under way"
        if unfinished and unfinished.error:
            cause = "indexing failed, and `cairn sync` says why"
        parts["freshness"] = f"The index is incomplete, with {held} so far: {cause}."
        parts["omissions"] = [*parts["omissions"], f"Records may be missing or outdated: {cause}."]
    if not has_folder:
        reason = "the records folder is missing"
        parts["limitations"].insert(0, f"There is no {RECORDS}/ folder; `cairn init` creates it.")
        if not lookout.has_includes:
            place = {"path": packet_path(RECORDS), "file": f"{checkout.root}/{RECORDS}"}
            failure = place | {"line": None, "reason": reason, "fix": "run `cairn init`"}
            parts["failures"] = [failure, *parts["failures"]]
    return parts


def counted(count: int, noun: str) -> str:
    return f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
