"""Settings that one feature checks and another reads."""

TIMEOUT_SETTING = "pipelines.timeout_minutes"
# Each is true unless it is set.
HOOK_SETTINGS = [
    f"hooks.{name}"
    for name in (
        "brief",
        "prompt",
        "reminder",
        "file",
        "stale",
        "mentions",
        "send_back",
        "stop",
        "rules",
    )
]
# With an agent's name: the folder of its transcripts, if the user lets Cairn read its own memory.
OWN_NOTES_PREFIX = "own_notes."
