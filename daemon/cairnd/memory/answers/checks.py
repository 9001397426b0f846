"""The linter: every problem, and all evidence that is not intact."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import anyio.to_thread
from pydantic import Field

from cairn_common.wording import counted
from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Result
from cairnd.memory.answers.changes import ChangedRecord
from cairnd.memory.answers.flags import rivalry
from cairnd.memory.answers.models import Claim, DeadMention, EvidenceCheck, ForOthers, RecordProblem
from cairnd.memory.answers.notes import check_notes
from cairnd.memory.answers.survey import Survey, Surveyed, places_of, survey
from cairnd.memory.answers.touched import impacts_in_tree, narrowed
from cairnd.memory.answers.unreadable import with_markers
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.citation import BEST_TO_WORST, STALE, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.impacts import Impacts, add_impacts
from cairnd.memory.impact.verdict import Impact
from cairnd.memory.index.reads import Index, Json, StoredRecord
from cairnd.memory.index.succession import all_superseded, rival_successors, superseding_line
from cairnd.memory.layout import checkout_path, is_within
from cairnd.memory.records.front_matter import conflict_markers
from cairnd.memory.records.record import Source
from cairnd.rpc.errors import InvalidParams

SECONDS = 900.0

methods = Methods()


class CheckMemory(ForOthers, Survey):
    since: str | None = Field(
        default=None,
        description="A git revision. Only what has changed since HEAD left it is judged.",
    )
    tree: str | None = Field(
        default=None,
        description="With `since`: a commit or a git tree to judge in place of the working tree."
        " For the staged text, pass what `git write-tree` prints.",
    )


class EvidenceFinding(Result):
    record_id: str
    path: str
    file: str
    line: int
    source_id: str
    reference: str
    check: EvidenceCheck
    impact: Impact | None = Field(description="Of a stale source: the worst among its `claims`.")
    claims: list[Claim] = Field(description="Of a stale source: those that rest on it.")
    superseded: bool = Field(description="The record is history, so its evidence fails no check.")


class MemoryReport(Result):
    ok: bool = Field(
        description="No problem, nothing unchecked, and no missing evidence outside superseded"
        " records."
    )
    root: str
    records_folder: bool
    records: int
    superseded: int = Field(description="How many of those are history.")
    stale: int = Field(description="How many of the others have changed or missing evidence.")
    sources: dict[str, int] = Field(description="How many are in each state, history left out.")
    unchecked: int = Field(description="Sources for which the time ran out, or git failed.")
    problems: list[RecordProblem]
    warnings: list[RecordProblem] = Field(description="Worth mending, but no reason to fail.")
    mentions: list[DeadMention] = Field(description="In notes. They are warnings too.")
    instruction_files: int = Field(description="How many the checkout has, included or not.")
    limitations: list[str] = Field(description="What could not be told, and why.")
    evidence: list[EvidenceFinding] = Field(description="Every source that is not `unchanged`.")
    changes: list[ChangedRecord] | None = Field(
        description="With `since`: each claim that the change touches, and what was done about it."
    )


@dataclass
class _Intact:
    """The records with nothing to report. Holding 10,000 would leave the daemon 50 MB larger."""

    records: int = 0
    superseded: int = 0
    sources_in_force: int = 0

    def keep_or_count(self, each: Surveyed) -> bool:
        if any(verdict.state != "unchanged" for _, verdict in each.sources):
            return True
        self.records += 1
        if each.record.in_force:
            self.sources_in_force += len(each.sources)
        else:
            self.superseded += 1
        return False


@methods.action("memory.check", writes=False)
async def check(call: Call, params: CheckMemory) -> MemoryReport:
    """List every format problem, and all evidence that is not intact."""
    if params.tree is not None and params.since is None:
        raise InvalidParams("tree", "needs `since`, the revision to compare it with")
    view = await complete_view(call, params.root, sweep=params.paths is None)
    seconds = params.seconds or SECONDS
    intact = _Intact()
    if params.since is None:
        records = await survey(view, params.paths, seconds, is_wanted=intact.keep_or_count)
    else:
        records = await survey(view, params.paths, seconds)
    places = await view.read(partial(places_of, params.paths))
    problems = _in_files(await view.read(Index.problems), lambda path: is_within(path, places))
    warnings = _in_files(await view.read(_warnings), lambda path: is_within(path, places))
    changes = None
    if params.since is not None:
        records, problems, edited, changes = await anyio.to_thread.run_sync(
            narrowed,
            view.checkout.evidence,
            params.since,
            params.tree,
            seconds,
            records,
            problems,
            places,
        )
        warnings = _in_files(warnings, edited.__contains__)
    dead, instruction_files = await check_notes(view, places, params.since, params.tree, seconds)
    current = [each for each in records if each.record.in_force]
    if params.tree is None:
        impacts = await view.impacts(current, seconds)
    else:
        impacts = await anyio.to_thread.run_sync(
            impacts_in_tree, view.checkout.evidence, params.tree, seconds, current
        )
    verdicts = [verdict for each in current for _, verdict in each.sources]
    states = Counter(dict.fromkeys(BEST_TO_WORST, 0))
    states.update(verdict.state for verdict in verdicts)
    states["unchanged"] += intact.sources_in_force
    unchecked = Counter(each.reason for each in verdicts if isinstance(each, NotKnownYet))
    untold = [f"{counted(n, 'source')} left unchecked: {why}." for why, n in unchecked.items()]
    return MemoryReport.model_validate(
        {
            "ok": not (problems or states["missing"] or unchecked),
            "root": view.checkout.root,
            "records_folder": view.checkout.tracker.has_records_folder,
            "records": len(records) + intact.records,
            "superseded": len(records) - len(current) + intact.superseded,
            "stale": sum(each.has(*STALE) for each in current),
            "sources": states,
            "unchecked": unchecked.total(),
            "problems": problems,
            "warnings": warnings,
            "mentions": dead.found,
            "instruction_files": instruction_files,
            "changes": changes,
            "limitations": untold + dead.limitations,
            "evidence": [finding for each in records for finding in _findings(view, each, impacts)],
        }
    )


def _in_files(problems: list[Json], is_wanted: Callable[[str], bool]) -> list[Json]:
    return [problem for problem in problems if is_wanted(checkout_path(problem["path"]))]


def _findings(view: View, surveyed: Surveyed, impacts: Impacts) -> list[Json]:
    record = surveyed.record
    return [
        record.summary
        | source
        | {"record_id": record.id, "source_id": source["id"], "check": view.described(verdict)}
        | {"superseded": not record.in_force}
        | _bearing(record, source, verdict, impacts)
        for source, verdict in surveyed.sources
        if verdict.state != "unchanged"
    ]


def _bearing(
    record: StoredRecord, source: Source, verdict: CitationVerdict, impacts: Impacts
) -> Json:
    if verdict.state not in STALE or not record.in_force:
        return {"impact": None, "claims": []}
    claims = record.owned("claims")
    impact = add_impacts(claims, [(source, verdict)], impacts)
    return {"impact": impact, "claims": [claim for claim in claims if claim["impact"]]}


def _warnings(index: Index) -> list[Json]:
    """Each is a record's summary with the other fields of a RecordProblem."""
    warnings = []
    for record_id, rivals in rival_successors(index, all_superseded(index)).items():
        for rival in map(index.get, rivals):
            line = superseding_line(index, rival.file_id)
            fix = "keep one, with `cairn supersede ONE --by OTHER`"
            reason = rivalry(record_id, rivals)["reason"]
            warnings.append(rival.summary | {"line": line, "reason": reason, "fix": fix})
    known = {(each["path"], each["reason"]) for each in index.problems()}
    marked = with_markers(index, conflict_markers)
    return warnings + [each for each in marked if (each["path"], each["reason"]) not in known]
