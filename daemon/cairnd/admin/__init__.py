"""The daemon's own state: status, settings, subscriptions and the database file."""
