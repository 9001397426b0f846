"""Usage: daily counts that hold no content, and what the stored runs have cost."""

from typing import Annotated, Literal

from pydantic import Field

from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import Page, Paged, Params, Result
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.fields import ScopeFilter
from cairnd.workbench.paging import where

KEPT_DAYS = 90

methods = Methods()

UsageKind = Literal["agent_run", "message", "github_read", "update_check"]
Days = Annotated[int, Field(ge=1, le=36_500, description="This many UTC days, today included.")]


class UsageCount(Result):
    kind: UsageKind
    day: str
    count: int


class ModelSpend(Result):
    model: str
    runs: int
    spent_micro_usd: Annotated[int | None, Field(description="Null when no run named a cost.")]
    runs_without_cost: int
    input_tokens: int | None
    output_tokens: int | None


class PipelineSpend(Result):
    pipeline_id: str
    runs: int
    spent_micro_usd: int | None = Field(description="Null when no agent named a cost.")
    tokens: int


class UsageSummary(Result):
    since: str
    counts: Annotated[dict[str, int], Field(description="By kind, over all projects.")]
    spent_micro_usd: Annotated[int | None, Field(description="By agent runs and pipelines.")]
    models: list[ModelSpend]
    pipelines: list[PipelineSpend]


class TokenUse(Result):
    day: str
    model: str
    project: str | None
    replies: int
    input_tokens: int
    cached_tokens: Annotated[int, Field(description="The part of the input that was cached.")]
    output_tokens: int


class TokenUses(Result):
    items: list[TokenUse]


class UsageEvent(Params):
    kind: Literal["github_read", "update_check"]
    count: Annotated[int, Field(ge=1, le=1_000_000)] = 1


class UsageQuery(Paged):
    kind: UsageKind | None = None
    days: Days = KEPT_DAYS + 1


class SummaryQuery(Params):
    days: Days = 30
    root: ScopeFilter = None


@methods.write("usage.record")
def record_usage(tx: Transaction, params: UsageEvent) -> UsageCount:
    """Add to today's count of something a client did. Messages and runs count themselves."""
    [row] = tx.all(
        "INSERT INTO usage_ledger (kind, count) VALUES (?, ?)"
        " ON CONFLICT (day, kind) DO UPDATE SET count = count + excluded.count RETURNING *",
        (params.kind, params.count),
    )
    return UsageCount(**row)


@methods.read("usage.list")
def list_usage(db: Snapshot, params: UsageQuery) -> Page[UsageCount]:
    """List the daily counts, oldest first. They are kept for 90 days."""
    conditions, values = where(
        {
            "day >= ?": _first_day(db, min(params.days, KEPT_DAYS + 1)),
            "kind = ?": params.kind,
            "day || kind > ?": params.cursor,
        }
    )
    rows = db.all(f"SELECT * FROM usage_ledger WHERE {conditions} ORDER BY day, kind", values)
    return params.page([UsageCount(**row) for row in rows], lambda row: row.day + row.kind)


@methods.read("usage.summary")
def summarise_usage(db: Snapshot, params: SummaryQuery) -> UsageSummary:
    """Total the counts, and the spend and tokens of the runs that started in those days."""
    since = _first_day(db, params.days)
    counts = db.execute(
        "SELECT kind, sum(count) FROM usage_ledger WHERE day >= ? GROUP BY kind", (since,)
    )
    conditions, values = where(
        {"started_at >= ?": since, "project = ?": project_or_folder(params.root)}
    )
    rows = db.all(
        f"""SELECT model, count(*) AS runs, sum(spent_micro_usd) AS spent_micro_usd,
                count(*) - count(spent_micro_usd) AS runs_without_cost,
                sum((SELECT sum(input_tokens) FROM agent_steps WHERE run_id = run.id))
                    AS input_tokens,
                sum((SELECT sum(output_tokens) FROM agent_steps WHERE run_id = run.id))
                    AS output_tokens
            FROM visible_agent_runs AS run WHERE {conditions} AND NOT is_imported
            GROUP BY model ORDER BY 3 DESC, model""",
        values,
    )
    pipelines = _pipeline_spend(db, since, project_or_folder(params.root))
    costs = [row["spent_micro_usd"] for row in rows] + [each.spent_micro_usd for each in pipelines]
    known = [cost for cost in costs if cost is not None]
    return UsageSummary(
        since=since,
        counts=dict(counts.fetchall()),
        spent_micro_usd=sum(known) if known else None,
        models=[ModelSpend(**row) for row in rows],
        pipelines=pipelines,
    )


@methods.read("usage.tokens")
def total_tokens(db: Snapshot, params: SummaryQuery) -> TokenUses:
    """Total the tokens of imported conversations by day, model and project, each reply once.

    Those of a pipeline's run are left out, since `usage.summary` counts them with their pipeline.
    """
    since = _first_day(db, params.days)
    conditions, values = where(
        {
            "run.finished_at >= ?": since,
            "step.created_at >= ?": since,
            "run.project = ?": project_or_folder(params.root),
        }
    )
    rows = db.all(
        f"""SELECT substr(step.created_at, 1, 10) AS day, model, project, count(*) AS replies,
                ifnull(sum(input_tokens), 0) AS input_tokens,
                ifnull(sum(cached_tokens), 0) AS cached_tokens,
                ifnull(sum(output_tokens), 0) AS output_tokens
            FROM visible_agent_runs AS run CROSS JOIN agent_steps AS step ON run_id = run.id
            WHERE is_imported AND kind = 'model_turn' AND {conditions}
                AND conversation_id NOT IN (
                    SELECT id FROM conversations WHERE source_id IN run_session_ids)
            GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
        values,
    )
    return TokenUses(items=[TokenUse(**row) for row in rows])


def _pipeline_spend(db: Snapshot, since: str, project: str | None) -> list[PipelineSpend]:
    """Of the runs that started since that day. Pipelines that spent nothing are left out."""
    conditions, values = where({"started_at >= ?": since, "project = ?": project})
    rows = db.all(
        f"""SELECT pipeline_id, count(*) AS runs, sum(total_tokens) AS tokens,
                nullif(sum(total_cost_micro_usd), 0) AS spent_micro_usd
            FROM runs WHERE {conditions} AND NOT deleting
            GROUP BY pipeline_id HAVING tokens OR spent_micro_usd
            ORDER BY spent_micro_usd DESC, pipeline_id""",
        values,
    )
    return [PipelineSpend(**row) for row in rows]


def _first_day(db: Snapshot, days: int) -> str:
    return str(db.value("SELECT date('now', ?)", (f"-{days - 1} days",)))
