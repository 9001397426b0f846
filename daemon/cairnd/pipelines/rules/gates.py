"""Gates hold an envelope's claims against facts that the runner gathered."""

import posixpath
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cairnd.pipelines.rules.definitions import GateUse
from cairnd.pipelines.rules.entries import GateCheck
from cairnd.pipelines.rules.excerpts import exit_fault, tail
from cairnd.pipelines.rules.steps import CommandExit, FileFacts, StaleEvidence


@dataclass(frozen=True)
class Evidence:
    envelope: Mapping[str, Any]
    directory: str = "/"
    files: Mapping[str, FileFacts] = field(default_factory=dict)
    exits: Mapping[tuple[str, ...], CommandExit] = field(default_factory=dict)
    changed: Collection[str] = ()
    declared_earlier: Collection[str] = ()
    # Changed before the run was resumed, so it may be claimed.
    inherited: Collection[str] = ()
    stale_records: Sequence[StaleEvidence] | None = None
    memory_error: str | None = None


def _strings(envelope: Mapping[str, Any], *keys: str) -> list[str]:
    # Only the keys of the envelope's own kind were validated. Any other may hold anything.
    values = [envelope.get(key) for key in keys]
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return list(dict.fromkeys(item for item in flat if isinstance(item, str) and item))


def _relative(paths: list[str], directory: str) -> list[str]:
    return [posixpath.normpath(path).removeprefix(f"{directory}/") for path in paths]


def artifacts(envelope: Mapping[str, Any]) -> list[str]:
    return _strings(envelope, "artifacts", "document_path")


def declared_paths(envelope: Mapping[str, Any], directory: str) -> list[str]:
    return _relative(_strings(envelope, "changed_files") + artifacts(envelope), directory)


def paths_to_inspect(uses: Sequence[GateUse], envelope: Mapping[str, Any]) -> list[str]:
    wanted = {"artifacts_exist", "files_non_empty", "json_parses"} & {use.gate for use in uses}
    return artifacts(envelope) if wanted else []


def _artifact_facts(evidence: Evidence) -> list[FileFacts]:
    return [
        evidence.files.get(path, FileFacts(path=path, state="missing"))
        for path in artifacts(evidence.envelope)
    ]


_ABSENT = {"missing": "does not exist", "outside": "lies outside the working directory"}


def _artifacts_exist(evidence: Evidence, _: GateUse) -> list[GateCheck]:
    return [
        GateCheck(
            item=file.path, ok=file.state not in _ABSENT, note=_ABSENT.get(file.state, "exists")
        )
        for file in _artifact_facts(evidence)
    ]


def _files_non_empty(evidence: Evidence, _: GateUse) -> list[GateCheck]:
    checks = []
    for file in _artifact_facts(evidence):
        size = f"{file.size} {'bytes' if file.state == 'file' else 'entries'}"
        note = _ABSENT.get(file.state, size if file.size else "is empty")
        checks.append(GateCheck(item=file.path, ok=file.size > 0, note=note))
    return checks


def _json_parses(evidence: Evidence, _: GateUse) -> list[GateCheck]:
    checks = []
    for file in _artifact_facts(evidence):
        if file.path.lower().endswith(".json"):
            fault = _ABSENT.get(file.state, file.json_error)
            checks.append(GateCheck(item=file.path, ok=fault is None, note=fault or "parses"))
    return checks


def _diff_matches_claims(evidence: Evidence, _: GateUse) -> list[GateCheck]:
    envelope, directory = evidence.envelope, evidence.directory
    claimed = _relative(_strings(envelope, "changed_files", "document_path"), directory)
    checks = [
        GateCheck(item=path, ok=True, note="claimed and changed")
        if path in evidence.changed or path in evidence.inherited
        else GateCheck(item=path, ok=False, note="claimed, but git shows no change in this phase")
        for path in dict.fromkeys(claimed)
    ]
    declared = {*declared_paths(envelope, directory), *evidence.declared_earlier}
    return checks + [
        GateCheck(item=path, ok=False, note="changed in this phase, but not claimed")
        for path in sorted(evidence.changed)
        if path not in declared
    ]


def _verdict_consistent(evidence: Evidence, _: GateUse) -> list[GateCheck]:
    envelope = evidence.envelope
    approved, findings = envelope.get("approved"), envelope.get("findings")
    if not isinstance(approved, bool):
        return [GateCheck(item="verdict", ok=False, note="the envelope has no `approved`")]
    objections = [f"blocking: {item}" for item in _strings(envelope, "blocking")] + [
        f"unmet: {finding.get('requirement', '')}"
        for finding in (findings if isinstance(findings, list) else [])
        if isinstance(finding, dict) and finding.get("met") is not True
    ]
    if approved and objections:
        return [
            GateCheck(item=each, ok=False, note="approved in spite of it") for each in objections
        ]
    if not approved and not objections:
        return [
            GateCheck(item="verdict", ok=False, note="rejected with no blocking or unmet finding")
        ]
    note = "approved with nothing against it" if approved else f"rejected; {objections[0]}"
    return [GateCheck(item="verdict", ok=True, note=note)]


def _command_passes(evidence: Evidence, use: GateUse) -> list[GateCheck]:
    argv = use.config.argv or []
    exit = evidence.exits.get(tuple(argv))
    if exit is None:
        return [GateCheck(item=shlex.join(argv), ok=False, note="was not run")]
    fault = exit_fault(exit)
    note = f"{fault}\n{tail(exit.output)}".rstrip() if fault else "exit status 0"
    return [GateCheck(item=shlex.join(argv), ok=fault is None, note=note)]


def _memory_holds(evidence: Evidence, _: GateUse) -> list[GateCheck]:
    if evidence.stale_records is None:
        reason = evidence.memory_error or "the runner did not look"
        return [GateCheck(item="memory", ok=False, note=f"could not be checked: {reason}")]
    return [
        GateCheck(
            item=each.record_id,
            ok=False,
            note=f"cites {each.reference}, which this run has"
            f" {'removed' if each.state == 'missing' else 'changed'}",
        )
        for each in evidence.stale_records
    ] or [GateCheck(item="memory", ok=True, note="the run leaves no record stale")]


MEMORY_ADVICE = (
    "Read each of those memory records (`cairn show ID`). If it is still true, reaffirm it"
    " (`cairn reaffirm ID`). If your change rightly makes it untrue, supersede it"
    " (`cairn supersede ID`). Otherwise, change your code so that it holds."
    " Cairn's MCP tools do the same."
)

GATES: dict[str, Callable[[Evidence, GateUse], list[GateCheck]]] = {
    "artifacts_exist": _artifacts_exist,
    "files_non_empty": _files_non_empty,
    "json_parses": _json_parses,
    "diff_matches_claims": _diff_matches_claims,
    "verdict_consistent": _verdict_consistent,
    "command_passes": _command_passes,
    "memory_holds": _memory_holds,
}


def run_gate(use: GateUse, evidence: Evidence) -> list[GateCheck]:
    if use.gate not in GATES:
        return [GateCheck(item=use.gate, ok=False, note="there is no such gate")]
    nothing = GateCheck(item="envelope", ok=True, note="claims nothing for this gate to check")
    return GATES[use.gate](evidence, use) or [nothing]
