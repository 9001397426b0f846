"""Vectors for search by meaning: the model's process, their rows, and the task that makes them."""

# The lanes to the model's process.
QUERIES, PASSAGES = 0, 1
