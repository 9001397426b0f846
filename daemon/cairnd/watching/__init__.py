"""The one service that tells the daemon's features which files have changed."""
