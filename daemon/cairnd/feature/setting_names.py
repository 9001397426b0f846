"""Settings that one feature checks and another reads."""

TIMEOUT_SETTING = "pipelines.timeout_minutes"
