"""Connects agents to Cairn through their settings files."""
