"""Debt items."""

import json
from typing import Annotated, Any, Literal

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import find_checkout, optional_project, project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Masked, Page, Paged, Params, Result, Row
from cairnd.rpc.errors import InvalidParams, Limit
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.audits import AuditFinding, Severity, read_findings
from cairnd.workbench.credentials import masked
from cairnd.workbench.events import announce
from cairnd.workbench.fields import (
    TITLE_LENGTH,
    FilePath,
    Note,
    Scope,
    ScopeFilter,
    Title,
    UpdateParams,
)
from cairnd.workbench.paging import page_by_id

# An audit is one transaction, and other writes wait for it.
FINDINGS_AT_ONCE = 20_000

methods = Methods()

DebtStatus = Literal["open", "accepted", "fixed", "wontfix"]
DebtSource = Literal["audit", "manual"]


class DebtItem(Row):
    table = "debt_items"
    noun = "debt item"

    id: int
    project: str | None
    title: str
    source: DebtSource
    severity: Severity
    status: DebtStatus
    rule: str | None
    location: str | None
    note: str | None
    audit_key: str | None
    created_at: str
    updated_at: str
    lines: Annotated[list[int], Field(description="Each line on which the last audit found it.")]


class SavedDebtItem(Masked, DebtItem):
    pass


class AuditOutcome(Result):
    added: int
    known: Annotated[int, Field(description="Findings that were there already.")]
    redactions: int


class NewDebtItem(Params):
    title: Title
    severity: Severity = "warning"
    location: FilePath | None = None
    note: Note | None = None
    root: Scope = None


class DebtChanges(UpdateParams):
    clearable = ("location", "note")

    title: Title | None = None
    severity: Severity | None = None
    status: DebtStatus | None = None
    location: FilePath | None = None
    note: Note | None = None


class DebtQuery(Paged):
    root: ScopeFilter = None
    status: DebtStatus | None = None
    severity: Severity | None = None
    source: DebtSource | None = None


class Audit(Params):
    findings: Annotated[
        list[Any] | dict[str, Any],
        Field(description="A SARIF log, or a list of `{message, rule?, path?, line?, severity?}`."),
    ]
    root: Scope = None


@methods.write("debt.create")
def create_item(tx: Transaction, params: NewDebtItem) -> SavedDebtItem:
    """Note a piece of debt by hand."""
    values, redactions = masked(params.model_dump(exclude={"root"}))
    item_id = tx.insert("debt_items", **values, project=optional_project(params.root))
    announce(tx, "debt", "created", item_id)
    return SavedDebtItem.load(tx, item_id, redactions=redactions)


@methods.read("debt.get")
def get_item(db: Snapshot, params: ById) -> DebtItem:
    """Read one item."""
    return DebtItem.load(db, params.id)


@methods.read("debt.list")
def list_items(db: Snapshot, params: DebtQuery) -> Page[DebtItem]:
    """List debt, oldest first."""
    filters = {
        "project = ?": project_or_folder(params.root),
        "status = ?": params.status,
        "severity = ?": params.severity,
        "source = ?": params.source,
    }
    return page_by_id(db, params, DebtItem, filters)


@methods.write("debt.update")
def update_item(tx: Transaction, params: DebtChanges) -> SavedDebtItem:
    """Triage or edit an item."""
    values, redactions = masked(params.changes())
    if "location" in values:
        values["lines_json"] = "[]"
    tx.update("debt_items", params.id, **values)
    announce(tx, "debt", "updated", params.id)
    return SavedDebtItem.load(tx, params.id, redactions=redactions)


@methods.write("debt.delete")
def delete_item(tx: Transaction, params: ById) -> Deleted:
    """Delete an item. The next audit brings a finding back; `wontfix` silences it."""
    DebtItem.load(tx, params.id)
    tx.execute("DELETE FROM debt_items WHERE id = ?", (params.id,))
    announce(tx, "debt", "deleted", params.id)
    return Deleted()


@methods.action("debt.import", writes=True)
async def import_audit(call: Call, params: Audit) -> AuditOutcome:
    """Add an audit's new findings in one transaction. Known ones keep their triage.

    A finding is known by its project, rule, path and message, whatever its line. Repeats of one
    are one item, with all their `lines`.
    """
    rows = await anyio.to_thread.run_sync(_rows_of, params)

    def add(tx: Transaction) -> AuditOutcome:
        added = tx.executemany(
            """INSERT INTO debt_items
                   (project, source, title, severity, rule, location, note, audit_key, lines_json)
               VALUES (:project, 'audit', :title, :severity, :rule, :location, :note, :audit_key,
                       :lines_json)
               ON CONFLICT DO NOTHING""",
            rows,
        ).rowcount
        moved = tx.executemany(
            """UPDATE debt_items SET lines_json = :lines_json
               WHERE ifnull(project, '') = ifnull(:project, '') AND audit_key = :audit_key
                 AND lines_json != :lines_json""",
            rows,
        ).rowcount
        if added > 0 or moved > 0:
            announce(tx, "debt", "created" if added > 0 else "updated", None)
        redactions = sum(row["redactions"] for row in rows)
        return AuditOutcome(added=added, known=len(rows) - added, redactions=redactions)

    return await call.commit(add)


def _rows_of(audit: Audit) -> list[dict[str, Any]]:
    project = optional_project(audit.root)
    checkout = str(find_checkout(audit.root)) if audit.root else None
    try:
        findings = read_findings(audit.findings, checkout)
    except ValueError as error:
        raise InvalidParams("findings", f"{error}; nothing was imported") from None
    if len(findings) > FINDINGS_AT_ONCE:
        raise Limit(
            f"the audit has {len(findings):,} findings, over the limit of {FINDINGS_AT_ONCE:,};"
            " audit one folder or one rule at a time"
        )
    repeats: dict[str, list[AuditFinding]] = {}
    for finding in findings:
        repeats.setdefault(finding.key, []).append(finding)
    rows = []
    for same in repeats.values():
        finding = same[0]
        text, redactions = masked(
            {"message": finding.message, "rule": finding.rule, "location": finding.location}
        )
        title = text["message"].splitlines()[0][:TITLE_LENGTH]
        rows.append(
            text
            | {
                "project": project,
                "title": title,
                "note": None if title == text["message"] else text["message"],
                "severity": finding.severity,
                "audit_key": finding.key,
                "lines_json": json.dumps(sorted({each.line for each in same if each.line})),
                "redactions": redactions,
            }
        )
    return rows
