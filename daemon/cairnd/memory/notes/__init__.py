"""The notes that a project already has: finding them, and checking the code that they mention."""
