"""The workbench: what agent clients store, and the rules that make them agree."""

from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature
from cairnd.workbench import deletion, prompts, providers, usage
from cairnd.workbench.debt import items as debt
from cairnd.workbench.events import TOPICS
from cairnd.workbench.history import (
    attachments,
    conversations,
    exporting,
    importing,
    messages,
    staging,
)
from cairnd.workbench.permissions import approvals, checks, expiry, rules
from cairnd.workbench.projects import move_project
from cairnd.workbench.runs import owners, runs
from cairnd.workbench.runs import steps as run_steps
from cairnd.workbench.search import hits
from cairnd.workbench.tasks import locks, tasks
from cairnd.workbench.tasks import steps as task_steps

TIDY_SECONDS = 900
# The two watches return only by failing, as on a full disk.
RESTART_SECONDS = 5


async def start(daemon: Daemon) -> None:
    daemon.every(RESTART_SECONDS, expiry.expire_approvals)
    daemon.every(RESTART_SECONDS, owners.watch_owners)
    daemon.every(TIDY_SECONDS, deletion.finish_pending)
    daemon.every(TIDY_SECONDS, staging.discard_abandoned)
    daemon.every(TIDY_SECONDS, expiry.forget_old_approvals)


FEATURE = Feature(
    "workbench",
    modules=[
        module.methods
        for module in (
            *(conversations, messages, attachments, hits, exporting, importing),
            *(prompts, providers, runs, run_steps, rules, checks, approvals),
            *(tasks, task_steps, locks, usage, debt),
        )
    ],
    topics=TOPICS,
    start=start,
    on_project_move=move_project,
)
