from cairnd import limits
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature
from cairnd.hooks import forwarding, moments, own_calls, reminder, stats, uses
from cairnd.hooks.conversations import forget_old_conversations


async def _start(daemon: Daemon) -> None:
    hooks = moments.Hooks(daemon)
    daemon.provide(hooks)
    daemon.provide(own_calls.OwnCalls())
    daemon.provide(reminder.Reminders(daemon))
    daemon.every(limits.CHORE_SECONDS, hooks.drop_unused)
    daemon.every(limits.CHORE_SECONDS, forget_old_conversations)


FEATURE = Feature(
    "hooks",
    modules=[
        *(each.methods for each in (moments, forwarding, own_calls, uses, stats)),
        stats.internal,
    ],
    start=_start,
    status=lambda daemon: {"hooks": daemon.service(moments.Hooks).counts},
    on_project_move=uses.move_uses,
)
