"""The daemon as a process: its log, its interpreter, its parent and its workers."""
