"""Where a trace keeps masked text. What is used again, such as a definition, is never masked."""

import json
from typing import Any

from cairnd.feature.declare import MaskedTable
from cairnd.storage.connection import Snapshot
from cairnd.text.secrets import MASK


def _of_run(_db: Snapshot, old: dict[str, Any], new: dict[str, str]) -> dict[str, str]:
    """Its checkpoint must say that the request is masked, so that resuming asks for it again."""
    checkpoint = (old | new)["checkpoint_json"]
    if "request" not in new or not checkpoint:
        return {}
    return {"checkpoint_json": json.dumps(json.loads(checkpoint) | {"request": MASK})}


_OF_A_RUN = ["request", "outcome_detail", "question", "checkpoint_json", "stale_records_json"]
MASKED_TABLES = (
    MaskedTable("runs", _OF_A_RUN, _of_run),
    MaskedTable("run_resumptions", ["outcome_detail", "note", "context_json"]),
    MaskedTable("phases", ["error"]),
    MaskedTable("events", ["name", "payload_json"]),
    MaskedTable("envelopes", ["error", "payload_json"]),
    MaskedTable("gate_results", ["checks_json"]),
    MaskedTable("processes", ["command"]),
)
