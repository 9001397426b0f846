from cairnd.admin import database, projects, settings, status, subscriptions
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature, Topic
from cairnd.feature.idempotency import forget_expired_keys

CHORE_SECONDS = 3600


async def start(daemon: Daemon) -> None:
    daemon.every(CHORE_SECONDS, forget_expired_keys)
    daemon.every(CHORE_SECONDS, database.back_up_if_due)


FEATURE = Feature(
    "daemon",
    [status.methods, subscriptions.methods, settings.methods, database.methods, projects.methods],
    [Topic("settings", "A setting was stored or deleted: `{key}`.")],
    start=start,
)
