"""The exit statuses of `cairn` and `cairnd`. Scripts and service files depend on them."""

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_ALREADY_RUNNING = 3
EXIT_DATABASE_REFUSED = 78
EXIT_INTERRUPTED = 130
