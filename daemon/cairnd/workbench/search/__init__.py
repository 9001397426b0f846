"""What `history.search` is built from: the words that are indexed, and the ranker."""
