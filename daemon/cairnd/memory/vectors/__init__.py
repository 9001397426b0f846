"""Vectors for search by meaning: the model's process, their rows, and the task that makes them."""
