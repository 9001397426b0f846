"""Inside other people's agents: their hook protocols, and their settings files."""
