"""The linter: every problem, and all evidence that is not intact."""

import os
from collections import Counter
from functools import partial

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Result
from cairnd.memory.answers.models import EvidenceCheck, InCheckout, RecordProblem
from cairnd.memory.answers.view import complete_view
from cairnd.memory.evidence.citation import BEST_TO_WORST
from cairnd.memory.index.reads import Index, Json
from cairnd.memory.layout import checkout_path
from cairnd.rpc.errors import InvalidParams

RECORDS_AT_ONCE = 500
SECONDS_PER_SLICE = 300.0

methods = Methods()


class CheckMemory(InCheckout):
    paths: list[str] | None = Field(
        default=None,
        description="Only these files or folders: absolute, or relative to `.agent-memory/`.",
    )


class EvidenceFinding(Result):
    record_id: str
    path: str
    file: str
    line: int
    source_id: str
    reference: str
    check: EvidenceCheck
    superseded: bool = Field(description="The record is history, so its evidence fails no check.")


class MemoryReport(Result):
    ok: bool = Field(description="No problem, and no missing evidence outside superseded records.")
    root: str
    records_folder: bool
    records: int
    sources: dict[str, int] = Field(description="How many are in each state.")
    problems: list[RecordProblem]
    evidence: list[EvidenceFinding] = Field(description="Every source that is not `unchanged`.")


@methods.action("memory.check", writes=False)
async def check(call: Call, params: CheckMemory) -> MemoryReport:
    """List every format problem, and all evidence that is not intact."""
    view = await complete_view(call, params.root, sweep=params.paths is None)
    file_ids, problems = await view.read(partial(_files_and_problems, params.paths))
    states = Counter(dict.fromkeys(BEST_TO_WORST, 0))
    findings: list[Json] = []
    for start in range(0, len(file_ids), RECORDS_AT_ONCE):
        some = file_ids[start : start + RECORDS_AT_ONCE]
        records = await view.read(partial(Index.records, file_ids=some))
        checked = await view.checked_sources(records, SECONDS_PER_SLICE, thoroughly=True)
        for record, sources in zip(records, checked, strict=True):
            states.update(source["check"]["state"] for source in sources)
            is_superseded = record.summary["status"] == "superseded"
            findings += (
                record.summary | source | {"source_id": source["id"], "superseded": is_superseded}
                for source in sources
                if source["check"]["state"] != "unchanged"
            )
    missing = (f for f in findings if f["check"]["state"] == "missing" and not f["superseded"])
    return MemoryReport.model_validate(
        {
            "ok": not (problems or any(missing)),
            "root": view.checkout.root,
            "records_folder": view.checkout.tracker.has_records_folder,
            "records": len(file_ids),
            "sources": states,
            "problems": problems,
            "evidence": findings,
        }
    )


def _files_and_problems(paths: list[str] | None, index: Index) -> tuple[list[int], list[Json]]:
    sql = "SELECT id, record_id, path FROM memory_files WHERE checkout_id = ? ORDER BY path"
    files = index.db.execute(sql, (index.checkout_id,)).fetchall()
    if paths is not None:
        wanted = tuple(_as_prefix(index, path) for path in paths)
        files = [file for file in files if f"{file[2]}/".startswith(wanted)]
    problems = index.problems_of([file[0] for file in files])
    return [file_id for file_id, record_id, _ in files if record_id is not None], problems


def _as_prefix(index: Index, path: str) -> str:
    inside = index.relative_path(path) if os.path.isabs(path) else checkout_path(path)
    if inside is None:
        raise InvalidParams("paths", f"{path[:200]} is not inside the checkout {index.root}")
    return "" if inside in ("", ".") else inside.rstrip("/") + "/"
