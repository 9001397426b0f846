from cairnd import limits
from cairnd.admin import database, projects, remasking, settings, status, subscriptions, upgrading
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature, Topic
from cairnd.feature.idempotency import forget_expired_keys


async def start(daemon: Daemon) -> None:
    daemon.every(limits.CHORE_SECONDS, forget_expired_keys)
    daemon.every(limits.CHORE_SECONDS, database.back_up_if_due)
    daemon.provide(upgrade := upgrading.Upgrade())
    daemon.every(upgrading.LOOK_SECONDS, upgrade.look)


FEATURE = Feature(
    "daemon",
    [
        status.methods,
        subscriptions.methods,
        settings.methods,
        database.methods,
        remasking.methods,
        projects.methods,
        upgrading.methods,
    ],
    [Topic("settings", "A setting was stored or deleted: `{key}`.")],
    start=start,
)
