"""What runs of pipelines have spent, for the summary of usage."""

from pydantic import Field

from cairnd.feature.models import Result
from cairnd.storage.connection import Snapshot
from cairnd.workbench.paging import where


class PipelineSpend(Result):
    pipeline_id: str
    runs: int
    spent_micro_usd: int | None = Field(description="Null when no agent named a cost.")
    tokens: int


def pipeline_spend(db: Snapshot, since: str, project: str | None) -> list[PipelineSpend]:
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
