"""The workbench: what agent clients store, and the rules that make them agree."""

from functools import partial

from cairnd import limits
from cairnd.feature.checkouts import has_moved, move_rows, new_path
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature
from cairnd.feature.owners import RESTART_SECONDS, start_sweep
from cairnd.feature.tool_rules import ToolRules
from cairnd.storage.connection import Transaction
from cairnd.workbench import agent_runs, debt, deletion, prompts, providers, tasks, usage
from cairnd.workbench.events import TOPICS
from cairnd.workbench.history import (
    activity,
    attachments,
    batches,
    conversations,
    deleted,
    edited_files,
    exclusions,
    exporting,
    following,
    importing,
    messages,
    reading,
    searching,
    staging,
)
from cairnd.workbench.masked_tables import MASKED_TABLES
from cairnd.workbench.permissions import approvals, checks, hooks, preview, rules
from cairnd.workbench.search.renewal import note_empty_tables, renew_terms
from cairnd.workbench.search.word_parts import forget_names


async def _start(daemon: Daemon) -> None:
    daemon.provide(ToolRules(partial(hooks.judge, daemon)))
    daemon.provide(follower := following.Follower(daemon))
    await follower.resume()
    daemon.every(limits.CHORE_SECONDS, deleted.mend_earlier_deletions)
    start_sweep(daemon, agent_runs.owners, agent_runs.fail_orphaned_run)
    daemon.every(RESTART_SECONDS, approvals.expire_approvals)
    daemon.every(limits.CHORE_SECONDS, deletion.finish_pending)
    daemon.every(limits.CHORE_SECONDS, staging.discard_abandoned)
    daemon.every(limits.CHORE_SECONDS, approvals.forget_old_approvals)
    await note_empty_tables(daemon)
    daemon.every(limits.CHORE_SECONDS, renew_terms)
    daemon.every(limits.CHORE_SECONDS, hooks.finish_idle_runs)
    daemon.every(limits.RELEASE_SECONDS, _release_memory)


async def _release_memory(_daemon: Daemon) -> None:
    forget_names()


def _move_project(tx: Transaction, old: str, new: str) -> int:
    # Where the new place already has the same rule or finding, one is kept: the triaged one.
    tx.execute(
        f"""DELETE FROM debt_items AS item
            WHERE status = 'open' AND {has_moved("project")} AND EXISTS (
                SELECT 1 FROM debt_items WHERE audit_key = item.audit_key
                AND ifnull(project, '') = {new_path("item.project")})""",
        {"old": old, "new": new},
    )
    move = partial(move_rows, tx, old, new)
    move("approvals", "root")
    exclusions.move(tx, old, new)
    moved = (
        move("conversations", "workspace_root")
        + sum(move(table) for table in ("agent_runs", "agent_tasks", "approvals"))
        + sum(move(table, conflict="REPLACE") for table in ("permission_rules", "debt_items"))
    )
    edited_files.move(tx, old, new)
    return moved


FEATURE = Feature(
    "workbench",
    modules=[
        module.methods
        for module in (
            *(conversations, messages, attachments, searching, exporting, importing),
            *(activity, batches, following, reading),
            *(prompts, providers, agent_runs, rules, checks, hooks, preview, approvals),
            *(tasks, usage, debt),
        )
    ]
    + [following.internal],
    topics=TOPICS,
    start=_start,
    masked_tables=MASKED_TABLES,
    on_project_move=_move_project,
)
