"""Settings that one feature checks and another reads."""

TIMEOUT_SETTING = "pipelines.timeout_minutes"
# Each is true unless it is set.
HOOK_SETTINGS = [f"hooks.{name}" for name in ("brief", "prompt", "file", "stale", "stop", "rules")]
