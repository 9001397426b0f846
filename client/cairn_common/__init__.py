"""What both the daemon and its clients need."""
