"""`cairn report`: one self-contained HTML page, arranged from the daemon's answers."""
