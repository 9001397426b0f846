"""Reading other tools' transcripts and Cairn's own exports, and sending them to the daemon."""
